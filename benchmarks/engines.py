from loaderbench.runner import suite
from loaderbench.runner.grid import Comparison, Spec, cases, several, strategies_of, vary


def grid(quick: bool) -> list[Spec]:
    everything = strategies_of("engines")
    specs = cases(everything, variant="images", workers=several())
    arrays = cases([s for s in everything if s != "spdl-io"], variant="arrays", workers=several())
    if quick:
        return specs + arrays
    specs += cases("dataloader", variant="images", workers=2 * several())
    arrays += cases("dataloader", variant="arrays", workers=0)
    return specs + arrays + vary(arrays, {"cache": "cold"})


class Engines(suite.Benchmark):
    comparison = Comparison(
        name="engines",
        question="Which engine should run the same decoding?",
        workload="engines",
        baseline={"strategy": "dataloader"},
        grid=grid,
        in_quick=False,
    )

    def setup_cache(self) -> suite.Trials:
        return self.measure()

from loaderbench.runner import suite
from loaderbench.runner.grid import Comparison, Spec, cases, several, strategies_of


def grid(quick: bool) -> list[Spec]:
    everything = strategies_of("images")
    specs = cases(everything, variant="small", workers=several())
    if quick:
        return specs + cases(["pillow", "pillow-draft"], variant="large", workers=several())
    specs += cases(everything, variant="large", workers=several())
    specs += cases("pillow", variant=["small", "large"], workers=2 * several())
    cold = ["pillow", "threaded", "bare-decode"]
    return specs + cases(cold, variant="small", workers=several(), cache="cold")


class Images(suite.Benchmark):
    comparison = Comparison(
        name="images",
        question="How should a folder of JPEGs be decoded and resized?",
        workload="images",
        baseline={"strategy": "pillow"},
        grid=grid,
    )

    def setup_cache(self) -> suite.Trials:
        return self.measure()

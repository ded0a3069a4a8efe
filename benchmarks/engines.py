from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, strategies_of, vary


def grid(quick: bool) -> list[Spec]:
    everything = strategies_of("engines")
    specs = cases(everything, variant="images", workers=default_workers())
    arrays = cases(
        [s for s in everything if s != "spdl-io"], variant="arrays", workers=default_workers()
    )
    fresh = cases(["dataloader", "spdl"], variant="arrays", workers=default_workers(), reuse=False)
    if quick:
        return specs + arrays + fresh
    specs += cases("dataloader", variant="images", workers=2 * default_workers())
    arrays += cases("dataloader", variant="arrays", workers=0)
    return specs + arrays + fresh + vary(arrays, {"cache": "cold"})


class Engines(benchmark.Benchmark):
    comparison = Comparison(
        name="engines",
        question="Which engine should run the same decoding?",
        reason=(
            "Every engine here runs the same decoding. Threads send nothing between processes but "
            "share the GIL, and any engine gains from batches whose memory is reused."
        ),
        guide="comparisons.md#engines",
        workload="engines",
        baseline={"strategy": "dataloader"},
        grid=grid,
        likely_winner={"strategy": "threaded"},
        in_quick=False,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, strategies_of


def grid(quick: bool) -> list[Spec]:
    everything = strategies_of("multimodal")
    specs = cases(everything, workers=default_workers(), cv_threads=False)
    specs += cases("npz-compressed", workers=default_workers())
    if quick:
        return specs
    specs += cases("packed-threaded", workers=default_workers())
    specs += cases("packed", workers=0, cv_threads=False)
    specs += cases("npz-compressed", workers=2 * default_workers())
    specs += cases(
        "npz-compressed", workers=default_workers(), epochs=4, persistent=False, freeze=False
    )
    return specs + cases(everything, workers=default_workers(), cv_threads=False, cache="cold")


class Multimodal(benchmark.Benchmark):
    comparison = Comparison(
        name="multimodal",
        question="How should aligned images, depth and labels be stored and augmented?",
        reason=(
            "The usual code inflates and resizes every picture of a sample in every epoch, "
            "although only the crop and the jitter are random."
        ),
        guide="comparisons.md#multimodal",
        kind_of_data="Images with masks",
        workload="multimodal",
        baseline={"strategy": "npz-compressed"},
        grid=grid,
        likely_winner={"strategy": "packed-threaded"},
        in_quick=False,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

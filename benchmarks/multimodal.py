from loaderbench.runner import suite
from loaderbench.runner.grid import Comparison, Spec, cases, several, strategies_of


def grid(quick: bool) -> list[Spec]:
    everything = strategies_of("multimodal")
    specs = cases(everything, workers=several(), epochs=10, cv_threads=False)
    specs += cases("npz-compressed", workers=several(), epochs=10)
    if quick:
        return specs
    specs += cases("packed-threaded", workers=several(), epochs=10)
    specs += cases("npz-compressed", workers=2 * several(), epochs=10)
    specs += cases("npz-compressed", workers=several(), epochs=10, persistent=False, freeze=False)
    return specs + cases(everything, workers=several(), cv_threads=False, cache="cold")


class Multimodal(suite.Benchmark):
    comparison = Comparison(
        name="multimodal",
        question="How should aligned images, depth and labels be stored and augmented?",
        workload="multimodal",
        baseline={"strategy": "npz-compressed"},
        grid=grid,
        in_quick=False,
    )

    def setup_cache(self) -> suite.Trials:
        return self.measure()

from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, strategies_of


def grid(quick: bool) -> list[Spec]:
    everything = strategies_of("images")
    specs = cases(everything, variant="small", workers=default_workers())
    if quick:
        return specs
    large = ["pillow", "pillow-draft", "dali-cpu", "threaded", "bare-decode"]
    specs += cases(large, variant="large", workers=default_workers())
    specs += cases("pillow", variant="small", workers=2 * default_workers())
    cold = ["pillow", "threaded", "bare-decode"]
    return specs + cases(cold, variant="small", workers=default_workers(), cache="cold")


class Images(benchmark.Benchmark):
    comparison = Comparison(
        name="images",
        question="How should a folder of JPEGs be decoded and resized?",
        reason=(
            "The usual code makes several float32 copies of each picture, stacks them, and sends "
            "the batch from a worker. Decoding is only part of its time."
        ),
        guide="gpu-waits.md",
        workload="images",
        baseline={"strategy": "pillow"},
        grid=grid,
        likely_winner={"strategy": "threaded"},
        not_in_quick=("dali-cpu", "opencv", "pillow-draft", "torchvision"),
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

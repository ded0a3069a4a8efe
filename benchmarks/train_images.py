from loaderbench.suite import benchmark
from loaderbench.suite.grid import (
    ALLOCATORS,
    Comparison,
    Spec,
    cases,
    default_workers,
    strategies_of,
)
from loaderbench.system import nvml


def grid(quick: bool) -> list[Spec]:
    specs = cases(strategies_of("train-images"), workers=default_workers())
    if not quick:
        specs += cases("pillow", workers=2 * default_workers())
        specs += cases("pillow", workers=default_workers(), allocator=ALLOCATORS)
    on_the_device = ["pillow", "torchvision", "kit"] if nvml.present() else []
    specs += cases(on_the_device, workers=default_workers(), device="cuda", pin=True)
    return specs + cases("dali-gpu", workers=default_workers(), device="cuda")


class TrainImages(benchmark.Benchmark):
    comparison = Comparison(
        name="train-images",
        question="How should JPEGs be loaded for training, with a random crop and flip?",
        reason=(
            "The usual code decodes the whole photo to keep a crop of it, makes several float32 "
            "copies, and sends the batch from a worker."
        ),
        guide="comparisons.md#train-images",
        kind_of_data="JPEGs",
        workload="train-images",
        baseline={"strategy": "pillow"},
        grid=grid,
        likely_winner={"strategy": "kit"},
        in_quick=False,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

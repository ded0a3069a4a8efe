from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers

STEPS = ["kit", "join", "cache", "cache-tensors", "tensors", "crop"]


def grid(quick: bool) -> list[Spec]:
    specs = cases(["composed", *(f"composed-{step}" for step in STEPS)], workers=default_workers())
    return specs if quick else specs + cases("composed", workers=2 * default_workers())


class TuneTraining(benchmark.Benchmark):
    comparison = Comparison(
        name="tune-training",
        question="What does each change of tune gain on the usual training Dataset?",
        reason=(
            "The steps before the first random one give the same result in every epoch, so they "
            "can be cached. `loaderbench tune` tries these changes on your own Dataset."
        ),
        guide="tune.md#the-changes",
        workload="train-images",
        baseline={"strategy": "composed"},
        grid=grid,
        likely_winner={"strategy": "composed-cache-tensors"},
        by_default=False,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

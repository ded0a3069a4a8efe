from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers


def grid(quick: bool) -> list[Spec]:
    names = ["composed", "composed-kit", "composed-join", "composed-cache"]
    specs = cases(names, variant="small", workers=default_workers())
    more_workers = cases("composed", variant="small", workers=2 * default_workers())
    return specs if quick else specs + more_workers


class TuneValidation(benchmark.Benchmark):
    comparison = Comparison(
        name="tune-validation",
        question="What does each change of tune gain on a Dataset with no random step?",
        reason=(
            "No step is random, so all the costly ones can be cached. `loaderbench tune` tries "
            "these changes on your own Dataset."
        ),
        guide="tune.md#the-changes",
        workload="images",
        baseline={"strategy": "composed"},
        grid=grid,
        likely_winner={"strategy": "composed-cache"},
        by_default=False,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

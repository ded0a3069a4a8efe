from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, strategies_of


def grid(quick: bool) -> list[Spec]:
    everything = strategies_of("metadata")
    without_workers = ["list", "batched"] if quick else everything
    return cases(everything, workers=default_workers()) + cases(without_workers, workers=0)


class Metadata(benchmark.Benchmark):
    comparison = Comparison(
        name="metadata",
        question="How should a dataset hold a long list of paths or captions?",
        reason=(
            "Reading a Python object writes its reference count, so each forked worker ends up "
            "with its own copy of a list. One buffer without Python objects stays shared."
        ),
        guide="ram-and-workers.md",
        symptom="RAM grows with num_workers",
        workload="metadata",
        baseline={"strategy": "list"},
        grid=grid,
        likely_winner={"strategy": "batched"},
        not_in_quick=(
            "arrow",
            "list-batched",
            "list-of-dicts",
            "numpy-object",
            "pandas-iloc",
            "shared-batched",
        ),
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, strategies_of


def grid(quick: bool) -> list[Spec]:
    return cases(strategies_of("ranks"), ranks=2, workers=default_workers() // 2)


class Ranks(benchmark.Benchmark):
    comparison = Comparison(
        name="ranks",
        question="How should the ranks of a torchrun job hold their metadata?",
        reason=(
            "Every rank builds its own Dataset, so a node holds the list once for each GPU, and "
            "again for each of its workers."
        ),
        guide="comparisons.md#ranks",
        symptom="RAM grows with each GPU",
        workload="ranks",
        baseline={"strategy": "list"},
        grid=grid,
        likely_winner={"strategy": "shared-per-node"},
        in_quick=False,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers


def grid(quick: bool) -> list[Spec]:
    # The worst case: every core is busy, and each worker has a large private heap to walk.
    return cases("list", workers=default_workers(), meter=[False, True])


class Meter(benchmark.Benchmark):
    comparison = Comparison(
        name="meter",
        question="What does polling memory cost in throughput?",
        reason="The meter reads the memory of every process while a trial runs, on the same cores.",
        guide="method-details.md#what-the-tools-cost",
        workload="metadata",
        baseline={"meter": False},
        grid=grid,
        by_default=False,
        repeats=12,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

from loaderbench.runner import suite
from loaderbench.runner.grid import Comparison, Spec, cases, several


def grid(quick: bool) -> list[Spec]:
    # The worst case: every core is busy, and each worker has a large private heap to walk.
    return cases("list", workers=several(), meter=[False, True])


class Meter(suite.Benchmark):
    comparison = Comparison(
        name="meter",
        question="What does polling memory cost in throughput?",
        workload="metadata",
        baseline={"meter": False},
        grid=grid,
        by_default=False,
        repeats=12,
    )

    def setup_cache(self) -> suite.Trials:
        return self.measure()

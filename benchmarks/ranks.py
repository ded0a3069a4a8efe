from loaderbench.runner import suite
from loaderbench.runner.grid import Comparison, Spec, cases, several, strategies_of


def grid(quick: bool) -> list[Spec]:
    everything, workers = strategies_of("ranks"), several() // 2
    specs = cases(everything, ranks=2, workers=workers)
    if quick:
        return specs
    return specs + cases(["list", "shared-per-node"], ranks=2, workers=workers, cache="cold")


class Ranks(suite.Benchmark):
    comparison = Comparison(
        name="ranks",
        question="How should the ranks of a torchrun job hold their metadata?",
        workload="ranks",
        baseline={"strategy": "list"},
        grid=grid,
        in_quick=False,
    )

    def setup_cache(self) -> suite.Trials:
        return self.measure()

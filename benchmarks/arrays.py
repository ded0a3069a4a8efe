from loaderbench.runner import suite
from loaderbench.runner.grid import Comparison, Spec, cases, several, strategies_of


def grid(quick: bool) -> list[Spec]:
    specs = cases(strategies_of("arrays"), workers=several())
    if not quick:
        specs += cases(strategies_of("arrays", without=["CAUTIONARY", "BARE"]), workers=0)
        specs += cases(
            ["np-load", "threaded", "threaded-mmap", "bare-read"], workers=several(), cache="cold"
        )
        specs += cases(["np-load", "packed-mmap"], workers=0, cache="cold")
    return specs


class Arrays(suite.Benchmark):
    comparison = Comparison(
        name="arrays",
        question="How should a float16 npy file per sample be loaded?",
        workload="arrays",
        baseline={"strategy": "np-load"},
        grid=grid,
    )

    def setup_cache(self) -> suite.Trials:
        return self.measure()

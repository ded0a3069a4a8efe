from loaderbench.limits import usable_cores
from loaderbench.runner import suite
from loaderbench.runner.grid import Comparison, Spec, cases, doublings, several


def grid(quick: bool) -> list[Spec]:
    counts = [0, *doublings(2 * usable_cores())]
    specs = cases("pillow-uint8", variant="small", workers=counts)
    if not quick:
        specs += cases("pillow-uint8", variant="small", workers=several(), prefetch=[1, 4, 8])
        specs += cases("bare-decode", variant="small", workers=several())
    return specs


class Workers(suite.Benchmark):
    comparison = Comparison(
        name="workers",
        question="How many workers, and how deep a prefetch queue?",
        workload="images",
        baseline={"workers": 0},
        grid=grid,
    )

    def setup_cache(self) -> suite.Trials:
        return self.measure()

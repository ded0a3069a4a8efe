from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, doublings
from loaderbench.system.limits import usable_cores


def grid(quick: bool) -> list[Spec]:
    counts = [0, *doublings(2 * usable_cores())]
    specs = cases("pillow-uint8", variant="small", workers=counts)
    if not quick:
        specs += cases(
            "pillow-uint8", variant="small", workers=default_workers(), prefetch=[1, 4, 8]
        )
        specs += cases("bare-decode", variant="small", workers=default_workers())
    return specs


class Workers(benchmark.Benchmark):
    comparison = Comparison(
        name="workers",
        question="How many workers, and how deep a prefetch queue?",
        reason=(
            "A worker that decodes needs a core of its own, so more workers than cores only take "
            "more RAM."
        ),
        guide="how-many-workers.md",
        symptom="How many workers?",
        workload="images",
        baseline={"workers": 0},
        grid=grid,
        likely_winner={"workers": [2, 4, 8, 16]},
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

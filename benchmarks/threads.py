from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers


def grid(quick: bool) -> list[Spec]:
    variants, workers = ["python", "jpegs"], default_workers()
    processes = cases("dataloader", variant=variants, workers=[0, workers])
    processes += cases("kit", variant=variants, workers=workers)
    return processes + cases("threaded", variant=variants, workers=workers, gil=["on", "off"])


class Threads(benchmark.Benchmark):
    comparison = Comparison(
        name="threads",
        question="On free-threaded Python, do threads replace worker processes?",
        reason=(
            "Threads need no copy of the Dataset and send no batches, but with the GIL only one "
            "of them runs Python at a time."
        ),
        guide="comparisons.md#threads",
        workload="drop-in",
        baseline={"strategy": "dataloader"},
        grid=grid,
        in_quick=False,
        likely_winner={"strategy": "threaded"},
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

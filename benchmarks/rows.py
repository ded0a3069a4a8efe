from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, strategies_of


def grid(quick: bool) -> list[Spec]:
    everything = strategies_of("rows")
    in_workers = ["tensor-dataset"] if quick else everything
    return cases(everything, workers=0) + cases(in_workers, workers=default_workers())


class Rows(benchmark.Benchmark):
    comparison = Comparison(
        name="rows",
        question="How should the rows of one big table or array be loaded?",
        reason=(
            "A row is so cheap that the Python call for each one is most of the cost. "
            "`__getitems__` fetches a whole batch in one call."
        ),
        guide="your-data.md#one-table-or-array",
        kind_of_data="One big table",
        workload="rows",
        baseline={"strategy": "tensor-dataset"},
        grid=grid,
        in_quick=False,
        likely_winner={"strategy": "gathered"},
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, strategies_of


def grid(quick: bool) -> list[Spec]:
    everything = strategies_of("text")
    on_all_cores = ["threaded", "bare-read"]
    alone = [name for name in everything if name not in on_all_cores]
    specs = cases(alone, variant="large", workers=0)
    if quick:
        return specs + cases(on_all_cores, variant="large", workers=default_workers())
    narrow_only = ["pandas", "arrow-csv"]  # they take minutes over the small files' 1,000 columns
    for_small = [name for name in [*alone, "bare-read"] if name not in narrow_only]
    specs = cases(for_small, variant="small", workers=0) + specs
    specs += cases(everything, variant="large", workers=default_workers())
    specs += cases(
        ["loadtxt", "threaded"], variant="large", workers=default_workers(), cache="cold"
    )
    return specs + cases("binary-cache", variant="large", workers=0, cache="cold")


class Text(benchmark.Benchmark):
    comparison = Comparison(
        name="text",
        question="How should a CSV file per sample be parsed?",
        reason=(
            "The usual code parses the same text again in every epoch, which costs far more than "
            "reading numbers that are stored as such."
        ),
        guide="your-data.md#text",
        kind_of_data="CSV files",
        workload="text",
        baseline={"strategy": "loadtxt"},
        grid=grid,
        likely_winner={"strategy": "binary-cache"},
        not_in_quick=("arrow-csv", "bare-read", "fromstring", "pandas", "vectorised"),
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

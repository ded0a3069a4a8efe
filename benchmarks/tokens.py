from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, strategies_of


def grid(quick: bool) -> list[Spec]:
    everything = strategies_of("tokens")
    for_windows = [name for name in everything if name != "by-length"]
    specs = cases(for_windows, variant="windows", workers=0)
    specs += cases(everything, variant="ragged", workers=0)
    slow = ["datasets"] if quick else ["datasets", "datasets-streaming", "litdata", "parquet"]
    specs += cases(slow, variant=["windows", "ragged"], workers=default_workers())
    if not quick:
        fast = ["datasets-arrow", "grain", "kit", "memmap"]
        specs += cases(fast, variant="windows", workers=default_workers())
    return specs


class Tokens(benchmark.Benchmark):
    comparison = Comparison(
        name="tokens",
        question="How should a tokenised corpus be fed to a language model?",
        reason=(
            "Tokens need no decoding, so the cost is in the Python that runs for each sample. A "
            "flat file gives a whole batch in one gather."
        ),
        guide="comparisons.md#tokens",
        kind_of_data="Tokens",
        workload="tokens",
        baseline={"strategy": "datasets"},
        grid=grid,
        likely_winner={"strategy": "kit"},
        in_quick=False,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

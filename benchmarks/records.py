from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, strategies_of, vary


def grid(quick: bool) -> list[Spec]:
    formats = strategies_of("records", without=["BARE"])
    specs = cases([name for name in formats if name != "lance"], workers=default_workers())
    specs += cases("lance", workers=default_workers(), start_method="spawn")  # it cannot be forked
    specs += cases("bare-read", workers=0)
    if quick:
        return specs
    in_one_process = [name for name in formats if name != "dali-tfrecord"]
    return vary(specs + cases(in_one_process, workers=0), {"cache": ["warm", "cold"]})


class Records(benchmark.Benchmark):
    comparison = Comparison(
        name="records",
        question="Which file format for many small records?",
        reason=(
            "A small file costs an open and a header for few bytes. One large file can give a "
            "whole batch in one call."
        ),
        guide="comparisons.md#records",
        kind_of_data="Many small files",
        workload="records",
        baseline={"strategy": "files"},
        grid=grid,
        likely_winner={"strategy": "packed"},
        in_quick=False,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

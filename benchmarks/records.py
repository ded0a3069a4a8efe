from loaderbench.runner import suite
from loaderbench.runner.grid import Comparison, Spec, cases, several, strategies_of, vary


def grid(quick: bool) -> list[Spec]:
    formats = strategies_of("records", without=["BARE"])
    specs = cases(formats, workers=several()) + cases("bare-read", workers=0)
    if quick:
        return specs
    in_one_process = [name for name in formats if name != "dali-tfrecord"]
    return vary(specs + cases(in_one_process, workers=0), {"cache": ["warm", "cold"]})


class Records(suite.Benchmark):
    comparison = Comparison(
        name="records",
        question="Which file format for many small records?",
        workload="records",
        baseline={"strategy": "files"},
        grid=grid,
        in_quick=False,
    )

    def setup_cache(self) -> suite.Trials:
        return self.measure()

from loaderbench.runner import suite
from loaderbench.runner.grid import Comparison, Spec, cases, several, strategies_of


def grid(quick: bool) -> list[Spec]:
    everything = strategies_of("text")
    on_all_cores = ["threaded", "bare-read"]
    alone = [name for name in everything if name not in on_all_cores]
    specs = cases(alone, variant="large", workers=0)
    if quick:  # pandas needs half a minute for the 1,000 columns of the small files
        small = cases(["loadtxt", "manual", "binary-cache"], variant="small", workers=0)
        return small + specs + cases(on_all_cores, variant="large", workers=several())
    specs = cases([*alone, "bare-read"], variant="small", workers=0) + specs
    specs += cases(everything, variant="large", workers=several())
    specs += cases(["loadtxt", "threaded"], variant="large", workers=several(), cache="cold")
    return specs + cases("binary-cache", variant="large", workers=0, cache="cold")


class Text(suite.Benchmark):
    comparison = Comparison(
        name="text",
        question="How should a CSV file per sample be parsed?",
        workload="text",
        baseline={"strategy": "loadtxt"},
        grid=grid,
    )

    def setup_cache(self) -> suite.Trials:
        return self.measure()

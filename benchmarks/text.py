from loaderbench.runner import suite
from loaderbench.runner.grid import Comparison, Spec, cases, several, strategies_of


def grid(quick: bool) -> list[Spec]:
    specs = cases(strategies_of("text"), variant=["small", "large"], workers=0)
    if quick:  # pandas needs half a minute for the 1,000 columns of the small files
        return [spec for spec in specs if [spec] != cases("pandas", variant="small")]
    return specs + cases(strategies_of("text"), variant="large", workers=several())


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

from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases

PAIRS = {
    "predictions": ["predictions-kept", "predictions-no-grad"],
    "losses": ["loss-summed", "loss-item"],
    "profiler": ["profiler-whole", "profiler-scheduled"],
    "cycle": ["cycle", "reiterate"],
    "dataset": ["growing-list", "bounded-list"],
}
"""Each fault, and then its fix."""


def grid(quick: bool) -> list[Spec]:
    return [spec for variant, pair in PAIRS.items() for spec in cases(pair, variant=variant)]


class TrainingLoop(benchmark.Benchmark):
    comparison = Comparison(
        name="training-loop",
        question="Which leaks in the training loop get blamed on the loader?",
        reason=(
            "Growth that never levels off usually comes from something that the training loop "
            "keeps, such as a tensor with its autograd graph, and not from the loader."
        ),
        guide="ram-and-steps.md",
        symptom="RAM grows with every step",
        workload="training",
        baseline={"strategy": [fault for fault, _ in PAIRS.values()]},
        grid=grid,
        in_quick=False,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

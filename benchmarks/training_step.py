from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, vary

LAYERS = 1000
"""Its step takes longer than loading a batch, as in a job whose loader keeps up."""


def grid(quick: bool) -> list[Spec]:
    # Threads share the model's GIL, and each worker of either kind competes for its core.
    counts = sorted({default_workers() // 2, default_workers()})
    loaders = ["pillow-uint8", "threaded"]
    alone = cases(loaders, variant="small", workers=counts, torch_threads=1)
    return alone + vary(alone, {"train_model": True, "model_layers": LAYERS})


class TrainingStep(benchmark.Benchmark):
    comparison = Comparison(
        name="training-step",
        question="Is the fastest loader alone still the fastest beside a model?",
        reason=(
            "A loader shares the cores with the model, and gains nothing more once it keeps up "
            "with it."
        ),
        guide="method-details.md#beside-a-model",
        workload="images",
        baseline={"strategy": "pillow-uint8"},
        grid=grid,
        in_quick=False,
        likely_winner={"strategy": "threaded"},
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

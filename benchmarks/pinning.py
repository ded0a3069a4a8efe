from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, strategies_of, vary

MOST_WORKERS = 8
LOOP = {"step_ms": 50, "batch_size": 128}
"""A training loop in which a float32 batch takes 74 MiB."""
IN_A_LOOP = ["pageable", "pinned-blocking", "pinned-async", "side-stream", "uint8"]


def grid(quick: bool) -> list[Spec]:
    """One table says how fast each copy is, and the other whether pinning helps a real loop."""
    workers = min(default_workers(), MOST_WORKERS)
    specs = [
        *cases(strategies_of("transfer", without=[])),
        *cases("pageable", workers=workers),
        *cases("pageable", **LOOP),
        *cases(IN_A_LOOP, workers=workers, **LOOP),
    ]
    return vary(specs, {"variant": "large", "device": "cuda"})


class Pinning(benchmark.Benchmark):
    comparison = Comparison(
        name="pinning",
        question="How should batches be copied to the GPU?",
        reason=(
            "A copy to the GPU can overlap with other work only if it comes from page-locked RAM."
        ),
        guide="cuda.md#comparisons",
        workload="transfer",
        baseline={"strategy": "pageable"},
        grid=grid,
        likely_winner={"strategy": "pinned-async"},
        repeats=3,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

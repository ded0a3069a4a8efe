from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers, strategies_of, vary

LINK = {"latency_ms": 30.0, "bandwidth_mb_s": 85.0}


def grid(quick: bool) -> list[Spec]:
    """A worker that waits leaves its core to another, so more workers than cores can be best.

    `objects` mostly waits. With as few workers as the others it takes minutes, and is never best.
    """
    usual = default_workers()
    others = [name for name in strategies_of("remote") if name != "objects"]
    specs = cases(others, workers=usual)
    specs += cases("objects", workers=4 * usual)
    if not quick:
        specs += cases("objects", workers=8 * usual)
        contestants = strategies_of("remote", without=["CEILING"])
        specs += cases([name for name in others if name in contestants], workers=2 * usual)
    return vary(specs, {**LINK, "cache": ["cold", "warm"]})


class Remote(benchmark.Benchmark):
    comparison = Comparison(
        name="remote",
        question="How should photos be loaded from object storage, such as S3?",
        reason=(
            "A worker that asks for one photo at a time spends most of its time waiting for the "
            "answer. Many requests at once, larger objects or a local copy hide that wait."
        ),
        guide="comparisons.md#remote",
        kind_of_data="Photos on S3",
        workload="remote",
        baseline={"strategy": "objects"},
        grid=grid,
        likely_winner={"strategy": "kit"},
        in_quick=False,
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

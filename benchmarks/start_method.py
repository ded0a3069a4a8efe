from loaderbench.suite import benchmark
from loaderbench.suite.grid import Comparison, Spec, cases, default_workers


def grid(quick: bool) -> list[Spec]:
    containers, workers = ["list", "numpy", "shared"], default_workers()
    if quick:
        specs = cases(["list", "numpy"], workers=workers, start_method="fork")
        return specs + cases(["numpy", "shared"], workers=workers, start_method="spawn")
    methods = ["fork", "spawn", "forkserver"]
    return [
        *cases(containers, workers=workers, start_method=methods, preload=[False, True]),
        *cases(["shared-batched", "empty"], workers=workers, start_method=methods),
        *cases("shared", workers=workers, start_method=methods, preload=True, persistent=False),
    ]


class StartMethod(benchmark.Benchmark):
    comparison = Comparison(
        name="start-method",
        question="What do fork, spawn and forkserver cost?",
        reason=(
            "A forked worker shares its parent's memory. Under spawn and forkserver, each worker "
            "imports torch again and gets a pickled copy of the Dataset."
        ),
        guide="ram-and-workers.md",
        workload="metadata",
        baseline={"strategy": "list", "start_method": "fork"},
        grid=grid,
        likely_winner={"strategy": "shared"},
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

from loaderbench.suite import benchmark
from loaderbench.suite.grid import (
    ALLOCATORS,
    Comparison,
    Spec,
    cases,
    default_workers,
    strategies_of,
)

WITHOUT_WORKERS = ["np-load-torch", "mmap-torch", "packed-mmap", "preloaded", "kit-loader"]
"""Their samples are so cheap that a worker may cost more than it gives."""
FEW_ITEMS = 64
"""A cautionary case would take minutes over the usual number, so it has a table of its own."""


def grid(quick: bool) -> list[Spec]:
    workers = default_workers()
    if quick:
        huge = cases("np-load-torch", workers=0, allocator="torch-huge")
        return cases(strategies_of("arrays"), workers=workers) + huge
    sound = strategies_of("arrays", without=["CAUTIONARY", "NEEDS_CUDA"])
    cautionary = [name for name in strategies_of("arrays") if name not in sound]
    cold = ["np-load-torch", "threaded", "threaded-mmap", "bare-read"]
    return [
        *cases(sound, workers=workers),
        *cases(WITHOUT_WORKERS, workers=0),
        *cases("np-load-torch", workers=[0, workers], allocator=ALLOCATORS),
        *cases("np-load-torch", workers=workers, allocator="jemalloc"),
        *cases(["kit-loader", "threaded-mmap"], workers=workers, allocator="torch-huge"),
        *cases("np-load-torch", workers=0, torch_threads=1),
        *cases(cold, workers=workers, cache="cold"),
        *cases(["np-load-torch", "packed-mmap"], workers=0, cache="cold"),
        *cases(["np-load-torch", *cautionary], workers=0, items=FEW_ITEMS),
    ]


class Arrays(benchmark.Benchmark):
    comparison = Comparison(
        name="arrays",
        question="How should a float16 npy file per sample be loaded?",
        reason=(
            "The usual code copies each sample several times, and each copy goes into fresh "
            "memory, whose page faults cost more than reading the file."
        ),
        guide="gpu-waits.md",
        kind_of_data="npy files",
        workload="arrays",
        baseline={"strategy": "np-load-torch"},
        grid=grid,
        likely_winner={"strategy": "threaded-mmap"},
        not_in_quick=(
            "dali-numpy",
            "gc-collect",
            "mmap",
            "mmap-torch",
            "np-load",
            "packed-mmap",
            "preloaded",
        ),
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

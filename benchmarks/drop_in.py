from loaderbench.suite import benchmark
from loaderbench.suite.grid import ALLOCATORS, Comparison, Spec, cases

CHEAP = ["npy", "tokens", "collate", "iterable", "stateful"]
"""Their samples are so cheap that torch's loader may be at its best with no workers."""


def grid(quick: bool) -> list[Spec]:
    variants = ["npy", "tokens", "jpegs", "uneven", "collate", "iterable", "stateful"]
    if quick:
        variants = ["npy", "tokens", "uneven"]
    specs = cases(["dataloader", "kit"], variant=variants, workers=2)
    if quick:
        specs += cases("dataloader", variant="tokens", workers=0)
        specs += cases("dataloader", variant="npy", workers=0, allocator="torch-huge")
    else:
        specs += cases(["dataloader", "kit"], variant=CHEAP, workers=0)
        specs += cases("dataloader", variant="npy", workers=0, allocator=ALLOCATORS)
        specs += cases("dataloader", variant=["npy", "jpegs"], workers=2, allocator=ALLOCATORS)
    return specs + cases("kit-lookahead", variant="uneven", workers=2)


class DropIn(benchmark.Benchmark):
    comparison = Comparison(
        name="drop-in",
        question="What does changing the import of DataLoader gain, with the Dataset unedited?",
        reason=(
            "A GPU waits when the loader makes batches more slowly than the model takes them. "
            "torch's workers put each batch into fresh shared memory, which costs most where "
            "samples are large. If the time is in your own `__getitem__`, `loaderbench tune -- "
            "python train.py` finds the step and what to change."
        ),
        guide="gpu-waits.md",
        symptom="My GPU waits",
        workload="drop-in",
        baseline={"strategy": "dataloader"},
        grid=grid,
        in_quick=False,
        likely_winner={"strategy": "kit"},
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

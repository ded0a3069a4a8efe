from loaderbench.suite import benchmark
from loaderbench.suite.grid import ALLOCATORS, Comparison, Spec, cases


def grid(quick: bool) -> list[Spec]:
    variants = ["npy", "tokens", "jpegs", "uneven", "collate", "iterable"]
    if quick:
        variants = ["npy", "tokens", "uneven"]
    specs = cases(["dataloader", "kit"], variant=variants, workers=2)
    if quick:
        specs += cases("dataloader", variant="npy", workers=2, allocator="torch-huge")
    else:
        specs += cases("dataloader", variant=variants[:3], workers=2, allocator=ALLOCATORS)
    return specs + cases("kit-lookahead", variant="uneven", workers=2)


class DropIn(benchmark.Benchmark):
    comparison = Comparison(
        name="drop-in",
        question="What does changing the import of DataLoader gain, with the Dataset unedited?",
        workload="drop-in",
        baseline={"strategy": "dataloader"},
        grid=grid,
        in_quick=False,
        likely_winner={"strategy": "kit"},
    )

    def setup_cache(self) -> benchmark.Trials:
        return self.measure()

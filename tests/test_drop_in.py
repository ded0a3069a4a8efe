"""Each variant of the `drop-in` workload, through each loader, against its reference."""

import pytest
from support import build, consume

from loaderbench import workloads
from loaderbench.suite import catalog
from loaderbench.workloads import cache


@pytest.mark.parametrize("variant", workloads.get("drop-in").variants)
def test_every_loader_matches_the_reference(variant):
    folder = cache.generated(workloads.get("drop-in"), variant, 6)
    for name in catalog.strategies("drop-in"):
        takes = {"kit-lookahead": ["uneven"], "threaded": ["python", "jpegs", "npy"]}
        if variant in takes.get(name, [variant]):
            workers = 2 if variant in ("iterable", "stateful") else 0
            loader, checker = build("drop-in", name, folder, variant=variant, workers=workers)
            consume(loader, checker)
            assert checker.mean_error < 1e-3

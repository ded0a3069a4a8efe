from collections.abc import Iterator

from loaderbench.common.units import MIB, show_bytes
from loaderbench.doctor.agent.schema import PageableCopy
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence, Loader

COSTLY_SHARE = 0.15
LEAST_BATCH = MIB
"""Below this batch size in bytes, a copy's time is the call's, which pinning cannot shorten."""


def _if_costly(loader: Loader, copy: PageableCopy) -> Iterator[Sighting]:
    share = loader.share(lambda counts: counts.batches * copy.seconds)
    if share >= COSTLY_SHARE and copy.bytes >= LEAST_BATCH:
        yield Sighting(
            loader.name,
            f"its batches of {show_bytes(copy.bytes)} are not pinned, so one takes about "
            f"{copy.seconds * 1e3:.1f} ms to reach the GPU, which is {share:.0%} of each step",
        )


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for loader in evidence.loaders:
        for copy in loader.all(PageableCopy):
            yield from _if_costly(loader, copy)


CAUSE = Cause(
    id="unpinned-copy",
    symptom="The GPU waits for data",
    mechanism="copies from pageable memory take much of each step",
    remedy="`pin_memory=True` and `non_blocking=True`",
    fix=(
        "loader = DataLoader(..., num_workers=4, pin_memory=True)\n"
        "x = x.to('cuda', non_blocking=True)"
    ),
    detect=detect,
    comparison="`pinning`",
)

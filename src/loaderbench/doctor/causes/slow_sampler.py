from collections.abc import Iterator

from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence, Loader
from loaderbench.doctor.severity import NOTABLE, severity_of

COSTLY_INDEX_S = 10e-6
"""A sampler is slow above this time per index. torch's own take well under a microsecond."""


def share_of(loader: Loader) -> float:
    """Return the sampler's share of the loop's time, or 0 if it is not the main wait."""
    counts, waiting = loader.counts, loader.waiting_share
    share = min(waiting, loader.share(lambda one: one.draw_s))
    is_costly = counts.draw_s > COSTLY_INDEX_S * counts.drawn
    return share if is_costly and share >= max(NOTABLE, waiting / 2) else 0


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for loader in evidence.loaders:
        if share := share_of(loader):
            each = loader.counts.draw_s / loader.counts.batches
            text = (
                f"it takes {each * 1e3:,.1f} ms to choose the indices of a batch, {share:.0%} of "
                "the time. A sampler runs in the main process, so workers cannot help it"
            )
            yield Sighting(f"{loader.facts.sampler}, in {loader.name}", text, severity_of(share))


CAUSE = Cause(
    id="slow-sampler",
    symptom="The GPU waits for data, however many workers there are",
    mechanism="the sampler is slow to choose indices",
    remedy="Choose those of a whole epoch in one call",
    fix="# In the sampler's __iter__, choose the epoch's indices at once, and then yield them.",
    detect=detect,
)

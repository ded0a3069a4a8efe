from collections.abc import Iterator

from loaderbench.common.units import MIB, show_bytes
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence
from loaderbench.doctor.sharing import shared_in_place_of

LEAST_COPIED = 64 * MIB
"""A copy of fewer bytes than this, over all workers, is not worth a change."""
LEAST_SHARE = 0.03


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for loader in evidence.loaders:
        workers = loader.facts.workers
        for name, (length, size) in loader.facts.objects.items():
            share = max((w.last.state.copied.get(name, 0) for w in loader.workers), default=0)
            if size * workers >= LEAST_COPIED and share >= LEAST_SHARE:
                yield Sighting(
                    name,
                    f"it holds {length:,} Python objects in about {show_bytes(size)}. A worker has "
                    f"copied {share:.0%} of their pages, and {workers} workers can copy "
                    f"{show_bytes(size * workers)}",
                    fix=shared_in_place_of(name, loader.facts.kinds.get(name, "list")),
                    more_bytes=size * workers * (1 - share),
                )


CAUSE = Cause(
    id="copy-on-read",
    symptom="RAM rises through the first epoch, more so with more workers",
    mechanism="forked workers read many Python objects",
    remedy="`SharedList`, or a NumPy or Arrow array",
    fix=(
        "from loaderbench.kit import SharedList\n"
        "self.items = SharedList(items)  # one copy for all workers; drop the original"
    ),
    detect=detect,
    comparison="`metadata`",
)

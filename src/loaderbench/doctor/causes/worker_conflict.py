from collections.abc import Iterator

from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.causes import bad_sample
from loaderbench.doctor.evidence import Evidence


def detect(evidence: Evidence) -> Iterator[Sighting]:
    """Report an error of samples that read well in one process, where several workers read."""
    notes = evidence.notes(bad_sample.CAUSE.id)
    again = next((note for note in notes if "read" in note), None)
    workers = max((loader.facts.workers for loader in evidence.loaders), default=0)
    if workers < 2 or not again or again["count"] or not again["suspects_read"]:
        return
    for note in [note for note in notes if "error" in note][:1]:
        text = (
            f"one of {workers} workers raised {note['error']}. After the crash, one process read "
            f"those samples well, and {again['read']:,} in all. So the error needs several "
            "workers, unless it depends on a random draw"
        )
        yield Sighting(note["line"] or note["dataset"], text)


CAUSE = Cause(
    id="worker-conflict",
    symptom="A worker raises, though its samples read well alone",
    mechanism="workers compete for a lock, a scratch file or a connection",
    remedy="Let a read write nothing",
    fix=(
        "# Let a read write nothing, or give each worker a scratch file or table of its own.\n"
        "DataLoader(..., num_workers=1)  # shows whether the error needs several workers"
    ),
    detect=detect,
    follows_from=("shared-handle", "open-files", "in-flight"),
)

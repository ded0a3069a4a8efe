import math
from collections.abc import Iterator

from loaderbench.common.units import MIB, show_bytes
from loaderbench.doctor.agent.schema import FirstBatch, LoaderError
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence, Loader
from loaderbench.doctor.severity import Severity
from loaderbench.supervisor import failures

NEARLY_FULL = 0.7


def _batches(loader: Loader) -> int:
    facts = loader.facts
    batches = facts.workers * facts.prefetch
    if facts.length and facts.batch_size:
        return min(batches, -(-facts.length // facts.batch_size))
    return batches


def _ran_out(loader: Loader) -> bool:
    known = (failures.known(error.text) for error in loader.all(LoaderError))
    return any("/dev/shm" in reason for _, reason in filter(None, known))


def _pinned_bytes(loader: Loader) -> int:
    """Return the pinned memory that a loader holds.

    torch keeps a pinned block for each batch that was ever queued, and for the one in use.
    """
    block = max((batch.pinned_bytes for batch in loader.all(FirstBatch)), default=0)
    return block * (_batches(loader) + 1)


def _fix(loader: Loader, ranks: int, size: int, room: int) -> str:
    """Return DataLoader arguments whose batches in flight fit in `room` bytes.

    Beside the queue, the script holds its last batch while it takes the next.
    """
    if not size:
        return ""
    queue = (
        int(NEARLY_FULL * room / (ranks * (size + _pinned_bytes(loader) / (_batches(loader) + 1))))
        - 2
    )
    workers = max(0, min(loader.facts.workers, queue))
    arguments = f"num_workers={workers}, prefetch_factor={max(1, queue // max(1, workers))}"
    if not workers:
        arguments = "num_workers=0"
    needed = math.ceil(ranks * (_batches(loader) + 2) * size / NEARLY_FULL / MIB)
    return (
        f"DataLoader(..., {arguments})  # or use smaller batches, or uint8\n"
        f"# Your present settings need {needed:,} MiB. In Docker: docker run --shm-size={needed}m"
    )


def detect(evidence: Evidence) -> Iterator[Sighting]:
    free_shm = evidence.free_shm or evidence.free_ram
    for loader in (one for one in evidence.loaders if one.facts.workers):
        ranks = sum(other.name == loader.name for other in evidence.loaders)
        batches, size, ran_out = ranks * _batches(loader), loader.batch_bytes, _ran_out(loader)
        pinned = ranks * _pinned_bytes(loader)
        share, room, place = max(
            ((batches * size + pinned) / max(1, evidence.free_ram), evidence.free_ram, "RAM"),
            (batches * size / max(1, free_shm), free_shm, "/dev/shm"),
            key=lambda fill: (fill[0], -fill[1]),
        )
        if ran_out or share >= NEARLY_FULL:
            each = f" of {show_bytes(size)}" if size else ""
            beside = f", beside {show_bytes(pinned)} pinned" if pinned and place == "RAM" else ""
            text = (
                f"{batches} batches{each} can be in flight{beside}, and {place} had "
                f"{show_bytes(room)} free"
            )
            keeps_up = 0 < loader.step_s < loader.fetch_per_batch / loader.facts.workers
            fills_up = loader.fetch_per_batch / loader.facts.workers < 0.8 * loader.step_s
            severity: Severity = "problem"
            if ran_out:
                text += ". It ran out"
            elif evidence.exit_code == 0 and not fills_up:
                text, severity = f"{text}. It was enough this time", "info"
            elif keeps_up and not evidence.exit_code and share < 1:
                text, severity = f"{text}. The queue stays empty while loading is this slow", "info"
            yield Sighting(loader.name, text, severity, fix=_fix(loader, ranks, size, room))


CAUSE = Cause(
    id="in-flight",
    symptom='A bus error, or "unable to allocate shared memory"',
    mechanism="workers × prefetch × batch nears the free `/dev/shm` or RAM",
    remedy="Lower one of them, or enlarge `/dev/shm`",
    fix=(
        "DataLoader(..., num_workers=2, prefetch_factor=1)  # or return uint8, not float32\n"
        "# In Docker: docker run --shm-size=8g"
    ),
    detect=detect,
    comparison="`workers`",
)

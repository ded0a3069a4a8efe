"""Causes that come from what workers are given, and from how they are started."""

from collections import Counter
from collections.abc import Iterator

from loaderbench.doctor.evidence import Evidence, Finding, Loader
from loaderbench.doctor.fixes import finding
from loaderbench.doctor.observe import STUCK_S
from loaderbench.runner import causes
from loaderbench.units import MIB, show_bytes

LEAST_COPIED = 64 * MIB
"""Over all workers. Less than this is not worth a change."""
LEAST_SHARE = 0.03
NEARLY_FULL = 0.7


def _copy_on_read(loader: Loader) -> Iterator[Finding]:
    workers = loader.facts["workers"]
    for name, (length, size) in loader.facts["objects"].items():
        share = max(((w.latest("copied") or {}).get(name, 0) for w in loader.workers), default=0)
        if size * workers >= LEAST_COPIED and share >= LEAST_SHARE:
            text = (
                f"it holds {length:,} Python objects in about {show_bytes(size)}. A worker has "
                f"copied {share:.0%} of their pages, and {workers} workers can copy "
                f"{show_bytes(size * workers)}"
            )
            yield finding("copy-on-read", name, text)


def _copied_to_workers(loader: Loader) -> Iterator[Finding]:
    size = max((record["bytes"] for record in loader.own("pickled")), default=0)
    if size * loader.facts["workers"] >= LEAST_COPIED:
        parts = loader.facts["pickled"]
        where = max(parts, key=parts.get, default=loader.facts["dataset"])
        text = f"{loader.facts['start_method']} sent {show_bytes(size)} to each worker"
        yield finding("copied-to-workers", where, text)


def _unpicklable(loader: Loader) -> Iterator[Finding]:
    for error in loader.own("error"):
        if error["part"]:
            yield finding(
                "unpicklable", error["part"], f"the workers could not start: {error['text']}"
            )


def _in_flight(loader: Loader, evidence: Evidence) -> Iterator[Finding]:
    facts = loader.facts
    if not facts["workers"]:
        return
    seen = [
        *loader.own("batch"),
        *(r for worker in loader.workers for r in worker.records["fetch"]),
    ]
    size = max((record["bytes"] for record in seen), default=0)
    batches = facts["workers"] * facts["prefetch"]
    if facts.get("length") and facts["batch_size"]:
        batches = min(batches, -(-facts["length"] // facts["batch_size"]))
    ranks = sum(other.name == loader.name for other in evidence.loaders)
    room, place = min(
        (evidence.free_ram, "RAM"), (evidence.free_shm or evidence.free_ram, "/dev/shm")
    )
    ran_out = any(
        "/dev/shm" in (causes.known(e["text"]) or ("", ""))[1] for e in loader.own("error")
    )
    if ran_out or ranks * batches * size >= NEARLY_FULL * room:
        text = f"{ranks * batches} batches{f' of {show_bytes(size)}' * bool(size)} can be in flight"
        text += f", and {place} had {show_bytes(room)} free{'. It ran out' * ran_out}"
        yield finding("in-flight", loader.name, text)


def _shared_handle(loader: Loader) -> Iterator[Finding]:
    moved = {
        name for w in loader.workers for record in w.records["moved"] for name in record["files"]
    }
    for name in sorted(moved) if loader.facts["workers"] > 1 else []:
        text = "it was opened before the fork, and the workers all move its one position"
        yield finding("shared-handle", name, text)


def _duplicates(loader: Loader) -> Iterator[Finding]:
    for generation in loader.generations[:1]:
        starts = Counter(
            tuple(r["fingerprint"] for r in w.records["fetch"][:2]) for w in generation
        )
        for start, workers in starts.items():
            if workers > 1 and len(set(start) - {""}) == 2:  # constant data proves nothing
                text = f"{workers} workers began with the same two batches"
                yield finding("duplicate-samples", loader.facts["dataset"], text)


def _repeated_random(loader: Loader) -> Iterator[Finding]:
    """The state moves between fetches, and moves alike in two workers."""
    for generation in loader.generations[:1]:
        courses = Counter(
            (name, state, fetches[1]["generators"].get(name))
            for fetches in (worker.records["fetch"] for worker in generation)
            if len(fetches) > 1
            for name, state in fetches[0]["generators"].items()
        )
        for (name, first, second), workers in courses.items():
            if workers > 1 and first != second:
                text = f"{workers} workers drew from it, and had the same state after each batch"
                yield finding("repeated-random", name, text)


def _fork_hang(loader: Loader, evidence: Evidence) -> Iterator[Finding]:
    since, stack = evidence.stuck.get(loader.main.pid, (None, ""))
    timed_out = any("timed out" in error["text"] for error in loader.own("error"))
    if not since or loader.facts["start_method"] != "fork" or not loader.facts["workers"]:
        return
    seconds = evidence.ended - since
    still = loader.main.last.get("waiting_since") == since
    if timed_out or (still and seconds >= max(STUCK_S, 10 * loader.fetch_per_batch)):
        text = f"no batch came for {seconds:.0f} s, and the workers used no CPU"
        where = "\n".join(stack.splitlines()[:6]) or f"{loader.name} (its stacks could not be read)"
        yield finding("fork-hang", where, text)


def findings(evidence: Evidence) -> Iterator[Finding]:
    for loader in evidence.loaders:
        for check in (_copy_on_read, _copied_to_workers, _unpicklable, _shared_handle):
            yield from check(loader)
        yield from _duplicates(loader)
        yield from _repeated_random(loader)
        yield from _in_flight(loader, evidence)
        yield from _fork_hang(loader, evidence)
        if repeats := len(loader.own("same-order")):
            text = f"its DistributedSampler began {repeats + 1} epochs with the same seed and epoch"
            yield finding("same-order", loader.name, text)

from collections.abc import Iterator
from dataclasses import replace

from loaderbench.doctor import growth, names
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.causes import shuffle_buffer
from loaderbench.doctor.evidence import Evidence, Loader

LEAST_POOL = 256
"""A cache that stops below this many opaque items has a bound, as far as a run can tell."""


def _still_to_come(container: growth.Container, loader: Loader) -> float | None:
    """Return the bytes that a cache keyed by index will still gain, or None for other caches.

    Such a dict ends with an item for each sample, in each worker.
    """
    facts = loader.facts
    if not (container.is_by_index and 0 < container.longest <= facts.length):
        return None
    return (facts.length / container.longest - 1) * max(container.sizes) * facts.workers


def _fix(container: growth.Container) -> str:
    held, most = names.expression(container.name), container.items_in_64_mib
    return (
        f"# Fill it once in __init__, as one array. Or in {names.scope(container.name)}, before "
        f"adding to it:\nif len({held}) >= {most}:  # about 64 MiB\n    {held}.clear()"
    )


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for loader in (one for one in evidence.loaders if one.workers):
        share = loader.facts.length // loader.facts.workers
        for container in growth.containers(loader.longest_lived_worker):
            if shuffle_buffer.is_buffer(container):
                continue
            saw_all = container.lengths[-1][1] >= share > container.lengths[0][1]
            large = container.sizes[-1] >= 4 * growth.LEAST_KEPT
            is_cycle = container.holds == "cycled items"
            is_a_pool = container.is_estimated and container.longest >= LEAST_POOL
            if ((saw_all or is_cycle or is_a_pool) and large) or container.growing_large:
                found = container.sighting(", and each worker has its own", _fix(container))
                yield replace(found, more_bytes=_still_to_come(container, loader))
    yield from growth.traced_to("python in a worker", evidence)


CAUSE = Cause(
    id="worker-cache",
    symptom="Workers grow without end",
    mechanism="each fills a container of its own",
    remedy="Fill it once before the fork, or bound it",
    fix=(
        "# Fill the cache once in __init__, as one array, or bound it:\n"
        "@functools.lru_cache(maxsize=256)\n"
        "def load(path): ..."
    ),
    detect=detect,
    comparison="`training-loop` (dataset)",
)

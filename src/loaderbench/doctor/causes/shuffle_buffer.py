from collections.abc import Iterator

from loaderbench.common.units import MIB, show_bytes
from loaderbench.doctor import growth
from loaderbench.doctor.agent.census import VIEWS
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence

LEAST_BUFFERED = 256 * MIB
"""Buffers are reported from this size over all workers, or half of it while still filling."""
LEAST_ITEMS = 64


def is_buffer(container: growth.Container) -> bool:
    """Return whether a container is a generator's local variable with many decoded samples."""
    is_local = "() of " in container.name
    has_arrays = container.holds == "arrays" or container.opaque_kind == VIEWS
    return is_local and has_arrays and container.longest >= LEAST_ITEMS


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for loader in (one for one in evidence.loaders if one.facts.iterable and one.fetchers):
        process = loader.longest_lived_worker if loader.workers else loader.main
        copies = max(1, loader.facts.workers)
        for container in filter(is_buffer, growth.containers(process)):
            if not process.is_worker and container.growing:  # which is a leak of the loop's
                continue
            size, length = max(container.sizes), container.longest
            if size * copies >= (LEAST_BUFFERED / 2 if container.growing else LEAST_BUFFERED):
                smaller = max(1, int(length * LEAST_BUFFERED / 4 / (size * copies)))
                text = (
                    f"it holds {length:,.0f} decoded samples of {show_bytes(size / length)}, which "
                    f"is {show_bytes(size * copies)} in {copies} processes"
                )
                fix = (
                    "# Move this stage before the one that decodes, so that it holds encoded "
                    f"bytes.\n# Or lower its size to {smaller:,}, which mixes less."
                )
                yield Sighting(container.name, text, growth_of=process.pid, fix=fix)


CAUSE = Cause(
    id="shuffle-buffer",
    symptom="Each worker takes gigabytes soon after its start",
    mechanism="a stream's buffer holds decoded samples",
    remedy="Shuffle before decoding",
    fix="dataset.shuffle(1000).decode(...)",
    detect=detect,
)

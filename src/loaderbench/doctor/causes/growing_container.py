from collections.abc import Iterator
from dataclasses import replace

from loaderbench.common.units import MIB
from loaderbench.doctor import growth, names
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence
from loaderbench.doctor.severity import Severity

LARGE_COLLECTION = 512 * MIB
"""A container that is freed again is a problem from this size on, as it sets the peak."""


def _fix(container: growth.Container) -> str:
    held, scope = names.expression(container.name), names.scope(container.name)
    heading = f"# In {scope}, once its items have been used, such as after each epoch:"
    if owner := container.resettable_owner:
        return f"{heading}\n{names.expression(owner)}.reset()"
    if container.is_hidden:
        return "# Release each item once it has been used, by its library's own call to close it."
    return f"{heading}\n{held}.clear()"


def detect(evidence: Evidence) -> Iterator[Sighting]:
    """Report growing containers. Those of one object with a `reset()` count as one fault."""
    groups: dict[tuple[int, str], list[growth.Container]] = {}
    for one in growth.main_containers(evidence):
        has_grown = one.growing_large or one.levelled_off or one.was_collected
        if has_grown and not (one.holds_graphs or one.holds_batches):
            groups.setdefault((one.process.pid, one.resettable_owner or one.name), []).append(one)
    for group in groups.values():
        largest = max(group, key=lambda container: container.gain)
        if largest.growing_large:
            found = largest.sighting(", with no sign of an end", _fix(largest))
        elif largest.was_collected:
            severity: Severity = "problem" if max(largest.sizes) >= LARGE_COLLECTION else "info"
            found = largest.sighting(", before it was freed", _fix(largest), severity)
        else:
            found = largest.sighting(", and then levelled off", _fix(largest), "info")
        others = [container.name for container in group if container is not largest]
        yield replace(found, where=" and ".join([found.where, *others]))
    yield from growth.traced_to("python in main", evidence)


CAUSE = Cause(
    id="growing-container",
    symptom="The main process grows with each step",
    mechanism="a container of other objects is never emptied",
    remedy="Empty it, or reset its owner",
    fix="# Release what this holds once it has been used: close it, reset it, or write it to disk.",
    detect=detect,
    comparison="`training-loop` (dataset)",
)

from collections.abc import Iterator
from dataclasses import replace

from loaderbench.doctor import growth, names
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence


def _fix(container: growth.Container) -> str:
    if container.holds == "cycled batches":
        return ""
    held = names.expression(container.name)
    return (
        f"# In {names.scope(container.name)}, keep only the part of a batch that you need, as a "
        f"copy,\n# and empty it once that has been used:\n{held}.clear()"
    )


def _still_to_come(container: growth.Container, evidence: Evidence) -> float | None:
    """Return the bytes that an `itertools.cycle` of batches will still gain, or None.

    A cycle stops growing after one epoch.
    """
    lengths = [one.facts.batches for one in evidence.loaders if one.main is container.process]
    if container.holds != "cycled batches" or not (lengths and all(lengths)):
        return None
    return max(0, max(lengths) / container.longest - 1) * max(container.sizes)


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for container in growth.main_containers(evidence):
        if not container.holds_batches:
            continue
        if container.growing or container.holds == "cycled batches":
            found = container.sighting(". They are the loader's batches", _fix(container))
            workers = frozenset(w.pid for loader in evidence.loaders for w in loader.workers)
            yield replace(found, more_bytes=_still_to_come(container, evidence), also_of=workers)
        elif container.levelled_off:
            yield container.sighting(", and then levelled off", _fix(container), "info")


CAUSE = Cause(
    id="retained-batches",
    symptom="The main process grows with each step",
    mechanism="a list or `itertools.cycle` keeps the batches",
    remedy="Iterate the loader again",
    fix=(
        "# Replace itertools.cycle(loader) with forever(loader):\n"
        "def forever(loader):\n"
        "    while True:\n"
        "        yield from loader"
    ),
    detect=detect,
    comparison="`training-loop` (cycle)",
)

import re
from collections.abc import Iterator

from loaderbench.doctor import growth
from loaderbench.doctor.agent.schema import Tick
from loaderbench.doctor.agent.trend import steady_rate
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence, Process

LEAST_HANDLES = 50
KEPT_BATCHES = """\
# A batch from a worker holds a descriptor for as long as any view of it lives. Keep a copy:
kept.append(part_of_the_batch.clone())"""
ONE_LOADER = """\
# Each one that is still referred to keeps its workers. Make the loader once, or else:
DataLoader(..., persistent_workers=False)"""


def _holder_of(process: Process, count: int) -> str:
    """Return a sentence on a container that is long enough to hold `count` handles, or ''.

    It is a container of files, or a growing one of a library's objects.
    """

    def may_hold_them(one: growth.Container) -> bool:
        return 4 * one.longest > count and (one.opaque_kind.startswith("_io's") or one.growing)

    if not (one := growth.longest_opaque(process, may_hold_them)):
        return ""
    return f". {one.name} holds {one.longest:,.0f} of {one.opaque_kind}"


def _piling_up(process: Process, kind: str) -> Sighting | None:
    count, limit = process.last.handles.get(kind, 0), process.last.descriptor_limit
    counts = [(tick.time, tick.handles[kind]) for tick in process.ticks if tick.has_census]
    rate = steady_rate(counts, LEAST_HANDLES, 3)
    if not rate and not (kind == "descriptors" and count > 0.9 * limit > 0):
        return None
    text = f"{process.name} has {count:,} {kind}"
    text += f", and gains {rate * 60:,.0f} a minute" if rate else ""
    text += f". The limit is {limit:,}" if kind == "descriptors" else ""
    where = next(t.commonest[kind] for t in reversed(process.all(Tick)) if kind in t.commonest)
    holder = growth.opaque_holder(process)
    # A batch from a worker holds one, so kept batches explain these too, and so do kept decoders.
    is_batches = re.search("/torch_|/memfd:loaderbench", where)
    if is_batches or (holder and 4 * holder.longest > count):
        fix = KEPT_BATCHES if is_batches else ""
        return Sighting(where, text, growth_of=process.pid, last_resort=True, fix=fix)
    return Sighting(where, text + _holder_of(process, count))


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for process in evidence.judged_processes:
        if sighting := _piling_up(process, "descriptors") or _piling_up(process, "mappings"):
            remade = (
                one
                for one in evidence.loaders
                if one.main is process and one.facts.persistent and len(one.generations) > 3
            )
            if sighting.where.startswith("pipe:") and (loader := next(remade, None)):
                text = f"{sighting.evidence}. It was made {len(loader.generations)} times"
                sighting = Sighting(loader.place, text, fix=ONE_LOADER)
            yield sighting


CAUSE = Cause(
    id="open-files",
    symptom='"Too many open files"',
    mechanism="descriptors or mappings pile up",
    remedy="Close them",
    fix=("with open(path, 'rb') as file:  # close each file or map\n    ..."),
    detect=detect,
    follows_from=("leaked-processes",),
)

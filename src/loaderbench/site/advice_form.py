"""This module computes the answers of `advise` on typical machines, for the site's form."""

import itertools
import shlex
from dataclasses import dataclass, field, replace
from typing import Any

from loaderbench import workloads
from loaderbench.advise import choose, model
from loaderbench.advise.library import Library
from loaderbench.advise.types import Model, Needs
from loaderbench.common.units import GIB, show_bytes
from loaderbench.recipes.script import script_by_name
from loaderbench.stored.journal import Journal

MACHINES = {
    "2 cores, 8 GiB": Needs(8 * GIB, 2),
    "4 cores, 16 GiB, 1 GPU": Needs(16 * GIB, 4, 1),
    "16 cores, 64 GiB, 1 GPU": Needs(64 * GIB, 16, 1),
    "64 cores, 512 GiB, 8 GPUs": Needs(512 * GIB, 64, 8),
}
ITEMS = {"10,000": 10**4, "1 million": 10**6, "10 million": 10**7}
LINE_BYTES = 100
"""A path or a caption has about this size, which is a tenth of the lines that are measured."""


@dataclass
class Texts:
    """This class numbers the lines that the answers share, so that the page holds each once."""

    places: dict[str, int] = field(default_factory=dict)

    def numbered(self, lines: list[str]) -> list[int]:
        return [self.places.setdefault(line, len(self.places)) for line in lines]


def _command(fitted: Model, of_the_data: dict[str, str], needs: Needs) -> str:
    """Return the `advise` command for an answer.

    It prints the same answer on any machine, as it leaves nothing to be measured there.
    """
    flags = {
        **of_the_data,
        "ram": f"{needs.ram // GIB}G",
        "cores": needs.cores,
        "gpus": needs.gpus,
        "items": needs.items,
        "item-size": needs.item_bytes,
        "fault-us": round(fitted.fault_s * 1e6, 2),
    }
    words = (f"--{name}={value}" for name, value in flags.items() if value)
    return shlex.join(["loaderbench", "advise", fitted.workload, *words])


def _answer(fitted: Model, flags: dict[str, str], needs: Needs, texts: Texts) -> dict[str, Any]:
    advice = choose.advise(fitted, needs)
    chosen = advice.recommendation
    code = script_by_name(chosen.workload, chosen.strategy, chosen.params) if chosen else ""
    basis = [fitted.variant, fitted.machine, fitted.version, *(chosen.runs if chosen else [])]
    return {
        "paragraphs": list(map(texts.numbered, advice.paragraphs)),
        "notes": texts.numbered(advice.notes),
        "basis": texts.numbered(list(filter(None, basis))),
        "code": texts.numbered(code.splitlines(keepends=True)),
        "command": _command(fitted, flags, needs),
    }


def _kinds_of_data(journals: list[Journal]) -> list[tuple[str, str, str]]:
    """Return each combination of workload, variant and cache state that ran."""
    kinds = (
        (workload, case.settings.variant, case.settings.cache)
        for workload in model.advised_workloads()
        for journal in journals
        if journal.header.workload == workload
        for case in journal.header.cases
        if case.settings.cache == "warm" or not workloads.get(workload).in_ram
    )
    return list(dict.fromkeys(kinds))


def _name_of(workload: str, variant: str, cache: str) -> str:
    found = workloads.get(workload)
    name = found.variants[variant].title if variant in found.variants else f"Your own {workload}"
    if any(other.across_ranks == workload for other in workloads.discover().values()):
        name += ", in each rank"
    return f"{name}, cold cache" if cache == "cold" else name


def _item_sizes(fitted: Model) -> dict[str, int]:
    """Return the sizes of an item that the form offers, by their names. 0 is the measured one."""
    measured = {f"{show_bytes(fitted.payload_per_item)}, as measured": 0}
    return ({f"{LINE_BYTES} bytes": LINE_BYTES} if fitted.in_ram else {}) | measured


def data(journals: list[Journal]) -> dict[str, Any]:
    library, texts, kinds = Library(journals), Texts(), []
    for workload, variant, cache in _kinds_of_data(journals):
        flags = {"variant": variant, "cache": cache if cache == "cold" else ""}
        answers: dict[str, list[dict[str, Any]]] = {}
        for machine, items in itertools.product(MACHINES, ITEMS):
            needs = replace(MACHINES[machine], items=ITEMS[items])
            if fitted := library.nearest(workload, needs.cores, needs.gpus, variant, cache):
                answers[f"{machine}; {items}"] = [
                    {"size": name, **_answer(fitted, flags, replace(needs, item_bytes=size), texts)}
                    for name, size in _item_sizes(fitted).items()
                ]
        if answers:
            name = _name_of(workload, variant, cache)
            kinds.append({"name": name, "workload": workload, "flags": flags, "answers": answers})
    return {
        "kinds": kinds,
        "machines": list(MACHINES),
        "items": list(ITEMS),
        "texts": [*texts.places],
    }

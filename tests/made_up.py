"""Runs whose figures a test chooses, so that it can expect exact answers."""

from dataclasses import replace
from pathlib import Path

from loaderbench.contract import Settings
from loaderbench.stored.journal import open_journal
from loaderbench.stored.schema import Case, Header, Machine, Sweep, Trial

MIB = 2**20
IMPORTED = 300 * MIB
"""What a trial holds before its strategy does anything."""
MACHINE = Machine("made-up", "Linux", "x86_64", "Abacus", 2, 2**34)


def case(
    strategy, speed, peak_mib, *, payload=1024, prepare_s=0.0, disk_bytes=0, faults=None, **settings
):
    """`payload` is in bytes for each item, and `faults` are for each sample."""
    settings = Settings(**{"items": 1000, "batch_size": 10, **settings})
    label = replace(settings, batch_size=0, items=0 if settings.items == 1000 else settings.items)
    trial = Trial(label.label(strategy), 0, "ok", epochs=[(speed, 1)], cpu_s=1, wall_s=2)
    trial.set_figures(
        {
            "peak_bytes": round(peak_mib * MIB),
            "growth_bytes": 0,
            "payload_bytes": payload * settings.items,
            "prepare_s": prepare_s,
            "disk_bytes": disk_bytes,
            "memory_method": "pss",
            "timeline": [
                Sweep(0, "import", {"main": (IMPORTED, 0)}, 0),
                Sweep(1, "timed", {"main": (round(peak_mib * MIB), 0)}, 0),
            ],
        }
    )
    if faults is not None:
        trial.more["faults"] = faults * speed
    return Case(strategy, settings, trial.label), trial


def header_of(workload, cases, size="standard", numpy="2.4.6", ceilings=(), day=1, fault_s=0):
    """The first case's strategy is the baseline."""
    return Header(
        format_version=1,
        run=f"day{day}-{size}-{numpy}",
        started=f"2030-01-{day:02}",
        comparison=workload,
        question=f"Which way to load {workload}?",
        workload=workload,
        definition=f"{workload}-1.1",
        size=size,
        custom=False,
        data="generated",
        repeats=3,
        baseline={"strategy": cases[0].strategy},
        ceilings=list(ceilings),
        cases=cases,
        machine=replace(MACHINE, fault_s=fault_s),
        versions={"python": "3.11.0", "torch": "2.9.1", "numpy": numpy},
        commit=f"{day:040}",
        dirty=False,
        notes=[],
    )


def store(workload, *cases, folder="results", **fields):
    """Equal trials of each case. The `fields` are those of `header_of`, or of the header."""
    usual = {
        n: fields.pop(n) for n in ("size", "numpy", "ceilings", "day", "fault_s") if n in fields
    }
    header = replace(header_of(workload, [one for one, _ in cases], **usual), **fields)
    journal = open_journal(Path(folder), header)
    for repeat in range(header.repeats):
        for _, trial in cases:
            journal.append(replace(trial, repeat=repeat))
    return journal

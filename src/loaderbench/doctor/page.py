"""This module writes the diagnosis as one self-contained HTML file."""

import shlex
from pathlib import Path

from loaderbench.common.units import MIB
from loaderbench.doctor.agent.schema import EpochEnd
from loaderbench.doctor.diagnosis import Diagnosis
from loaderbench.doctor.evidence import Evidence
from loaderbench.page import plot, rendering
from loaderbench.page.plot import Plot, Point, Series
from loaderbench.stored.schema import Sweep


def _lines(sweeps: list[Sweep]) -> dict[str, list[float]]:
    main = [sweep.processes.get("main", (0, 0))[0] for sweep in sweeps]
    parts = {
        "whole tree": [sweep.total for sweep in sweeps],
        "first process": main,
        "other processes": [sweep.anonymous - own for sweep, own in zip(sweeps, main, strict=True)],
        "shared memory": [sweep.shared for sweep in sweeps],
        "file-backed": [sweep.file_backed for sweep in sweeps],
    }
    return {name: [size / MIB for size in sizes] for name, sizes in parts.items()}


def _epoch_ends(evidence: Evidence) -> list[float]:
    """Return the seconds at which the loader that gave the most batches ended its epochs."""
    busiest = sorted(evidence.loaders, key=lambda loader: loader.counts.batches)[-1:]
    return [end.time - evidence.started for loader in busiest for end in loader.all(EpochEnd)]


def _memory(evidence: Evidence) -> Plot:
    seconds, lines = [sweep.seconds for sweep in evidence.sweeps], _lines(evidence.sweeps)
    series = []
    for number, (name, sizes) in enumerate(lines.items()):
        points = [
            Point(at, mib, f"{name}: {mib:.0f} MiB at {at:.1f} s")
            for at, mib in zip(seconds, sizes, strict=True)
        ]
        series.append(Series(name, plot.colour(number), points))
    return Plot(
        "Memory over time. File-backed pages are not part of the whole tree's figure. A dashed "
        "line is the end of an epoch.",
        plot.linear("Seconds", seconds),
        plot.linear("MiB", (mib for sizes in lines.values() for mib in sizes)),
        series,
        _epoch_ends(evidence),
    )


def write(path: Path, diagnosis: Diagnosis, evidence: Evidence) -> None:
    rendering.write(
        path,
        Path(__file__).with_name("page.html"),
        command=shlex.join(evidence.command),
        diagnosis=diagnosis,
        memory=_memory(evidence),
    )

"""This module writes the diagnosis as one self-contained HTML file."""

import math
import shlex
from pathlib import Path

import jinja2

from loaderbench.common.units import MIB
from loaderbench.doctor.agent.schema import EpochEnd
from loaderbench.doctor.diagnosis import Diagnosis
from loaderbench.doctor.evidence import Evidence
from loaderbench.stored.schema import Sweep


def _ticks(highest: float) -> list[float]:
    """Return about five round values for an axis, from 0 to `highest` or above."""
    rough = max(highest, 1) / 5
    power = 10 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    return [step * n for n in range(math.ceil(max(highest, 1) / step) + 1)]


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


def write(path: Path, diagnosis: Diagnosis, evidence: Evidence) -> None:
    seconds, lines = [sweep.seconds for sweep in evidence.sweeps], _lines(evidence.sweeps)
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    options = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    page = options.from_string(source).render(
        command=shlex.join(evidence.command),
        diagnosis=diagnosis,
        lines={name: list(zip(seconds, sizes, strict=True)) for name, sizes in lines.items()},
        epoch_ends=_epoch_ends(evidence),
        x_ticks=_ticks(max(seconds, default=0)),
        y_ticks=_ticks(max((size for sizes in lines.values() for size in sizes), default=0)),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8", errors="backslashreplace")

"""The diagnosis as one HTML file that needs nothing else."""

import shlex
from pathlib import Path

from loaderbench.doctor.diagnosis import Diagnosis
from loaderbench.doctor.evidence import Evidence
from loaderbench.site import charts, pages
from loaderbench.units import MIB


def write(path: Path, diagnosis: Diagnosis, evidence: Evidence) -> None:
    sweeps = evidence.sweeps
    whole = charts.memory_line("whole tree", sweeps)
    main = [sweep.processes.get("main", (0, 0))[0] for sweep in sweeps]
    parts = {
        "first process": main,
        "other processes": [sweep.anonymous - own for sweep, own in zip(sweeps, main, strict=True)],
        "shared memory": [sweep.shared for sweep in sweeps],
        "file-backed": [sweep.file_backed for sweep in sweeps],
    }
    lines = [whole | {"name": name, "y": [n / MIB for n in sizes]} for name, sizes in parts.items()]
    scripts = (pages.plotly_script(), pages.STATIC / "site.js")
    path.parent.mkdir(parents=True, exist_ok=True)
    pages.write(
        path,
        "doctor.html",
        command=shlex.join(evidence.command),
        diagnosis=diagnosis,
        timeline=charts.chart([whole, *lines], "Seconds", "MiB"),
        style=(pages.STATIC / "site.css").read_text(encoding="utf-8"),
        scripts=[script.read_text(encoding="utf-8") for script in scripts],
    )

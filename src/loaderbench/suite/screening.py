"""This module keeps the baseline's figure on a user's files, although it misreads some of them.

Ratios need the baseline, and one wrong file would cost it its figure. So those files are named, and
left out for every strategy alike. If they are most of the files, a corrected baseline is measured.
"""

import os
from pathlib import Path

from loaderbench.contract import Settings
from loaderbench.stored.schema import Case
from loaderbench.suite import catalog
from loaderbench.supervisor.failures import without_paths
from loaderbench.supervisor.session import Bounds, run_trial
from loaderbench.trial.messages import ScreenTask
from loaderbench.workloads import cache, userdata
from loaderbench.workloads.base import Manifest, Workload

PATIENCE_S = 120


def _misread(workload: Workload, folder: Path) -> dict[str, str]:
    """Return the reason for each file that the baseline misreads, by the file's path.

    If the baseline cannot run at all, its row in the table says why.
    """
    baseline = catalog.strategies(workload.name)[workload.baseline]
    case = Case(baseline.name, Settings(), "screen")
    task = ScreenTask(baseline.module, str(folder), baseline.variant_number)
    trial = run_trial(case, task, 0, Bounds(0, PATIENCE_S), cache.scratch_root())
    return dict(trial.found.get("misread", {}))


def screened(workload: Workload, folder: Path) -> Path:
    """Return a prepared folder on which the baseline is right: this one, or one derived from it."""
    misread = _misread(workload, folder)
    if not misread:
        return folder
    assert workload.reader
    manifest, name = Manifest.load(folder), workload.baseline
    findings = []
    for path, traits in zip(manifest.paths, manifest.traits_of_files, strict=True):
        if path in misread:
            causes = [why for trait, why in workload.reader.pitfalls.items() if trait in traits]
            why = " and ".join(causes) or without_paths(misread[path])
            findings.append(f"{os.path.relpath(path, manifest.root)}: {why}")
    count = f"The baseline, {name}, misreads {len(misread):,} of {len(manifest.paths):,} files."
    if 2 * len(misread) > len(manifest.paths):
        verdict = (
            f"{count} That is most of them, so none is left out, and {name} is measured with a "
            f"correction: {workload.reader.correction}."
        )
        notes = [verdict, *(f"Misread without it: {line}" for line in findings)]
        return userdata.derive(folder, notes, correct_baseline=True)
    verdict = f"{count} They are left out for every strategy alike, so that the ratios hold."
    notes = [verdict, *(f"Misread by {name}: {line}" for line in findings)]
    return userdata.derive(folder, notes, without=misread.keys())

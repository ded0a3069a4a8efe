"""This module records a user's loader for the check, in the state in which it is then timed."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from loaderbench.check.record import Record
from loaderbench.check.verdict import fault_of_first_start
from loaderbench.stored.schema import Case, Trial
from loaderbench.supervisor.session import Bounds, run_trial
from loaderbench.trial.messages import FunctionTask, Recording, ScriptTask

PATIENCE = 4
"""A contender may take this many times as long, so that it can be compared with a whole epoch."""
MOST_WORKERS = 16
NOTABLE_S, NOTABLE_SHARE = 0.5, 0.5
"""A first start has made something for the later ones if it is longer by both of these."""


class Recorded(NamedTuple):
    outcome: Trial
    record: Record | None = None
    first_start_s: float = 0
    """The first start took this much longer than the second, as when it fills a cache on disk."""
    first_start_fault: str = ""


def beside(reference: Record, plan: Recording, workers: int) -> Recording:
    """Adapt a plan, so that a contender is read as far as its reference was."""
    count = len(reference.first.samples)
    plan = replace(
        plan, may_draw_whole=reference.has_whole_draws, known_fingerprint=reference.fingerprint()
    )
    if not reference.first.ended:
        return replace(plan, most_samples=count, least_samples=count)
    # Each worker may be repeating all of the data.
    most = min(count * (max(workers, MOST_WORKERS) + 1), 2 * plan.most_samples)
    return replace(plan, most_samples=most, seconds=PATIENCE * plan.seconds, whole_is_expected=True)


def record_once(
    case: Case, task: FunctionTask | ScriptTask, plan: Recording, bounds: Bounds
) -> Recorded:
    outcome = run_trial(case, replace(task, purpose=plan), 0, replace(bounds, ram=None))
    return Recorded(outcome, Record.load(Path(plan.folder)) if outcome.status == "ok" else None)


def record_second_start(
    case: Case, task: FunctionTask, plan: Recording, bounds: Bounds, tolerances: Mapping[str, float]
) -> Recorded:
    """Start the loader twice, as the trials read whatever its first start has left on disk."""
    once = replace(plan, folder=f"{plan.folder}-first", first_epoch_only=True)
    first = record_once(case, task, once, bounds)
    if not first.record:
        return first
    try:
        second = record_once(case, task, plan, bounds)
        if not second.record:
            return second
        longer_s = first.record.start_s - second.record.start_s
        is_notable = longer_s > max(NOTABLE_S, NOTABLE_SHARE * second.record.start_s)
        fault = fault_of_first_start(second.record, first.record, tolerances)
        return second._replace(first_start_s=longer_s if is_notable else 0, first_start_fault=fault)
    finally:
        shutil.rmtree(once.folder)

"""This module times both sides of each of a gate's cases, until their verdicts are settled."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from loaderbench.contenders.checking import Contender
from loaderbench.contenders.job import Job
from loaderbench.report.changes import Change, changes
from loaderbench.stored.schema import Case, Trial
from loaderbench.supervisor.rounds import run_rounds, without_set_up

LEAST_REPEATS = 3

Pair = tuple[Contender, Contender]
"""A pair is one case at the revision and in the working tree, in the order of a job's journals."""


def changes_of(job: Job) -> list[Change]:
    """Return the changes of the cases that both sides have a trial of."""
    return changes(*job.journals) if len(job.journals) == 2 else []


def is_settled(change: Change, threshold: float, job: Job) -> bool:
    """Tell whether a change needs no more trials.

    A case that has become leaner is not settled while it may also have become slower.
    """
    if not change.speed:
        return change.broken
    if len(change.after.trials) < job.repeats(LEAST_REPEATS):
        return False
    is_known = change.verdict(threshold) != "inconclusive"
    could_be_worse = change.speed.low < 1 - threshold or (change.memory or 1) > 1 + threshold
    return change.regressed(threshold) or (is_known and not could_be_worse)


def measure(job: Job, pairs: list[Pair], threshold: float) -> Iterator[tuple[Contender, Trial]]:
    """Store the trials of both sides, and yield each one that fails in the working tree."""
    # Each pair is a table of its own, so that its two sides always take turns with each other.
    sides = {
        replace(contender.case, label=str(side), table=contender.case.label): (side, contender)
        for pair in pairs
        for side, contender in enumerate(pair)
        if contender.is_sound
    }

    def rounds() -> Iterator[list[Case]]:
        due = list(sides)
        for repeat in itertools.count(1):
            if not due:
                return
            job.tell(f"Timing {', '.join(dict.fromkeys(c.table for c in due))}, trial {repeat}")
            yield due
            unsettled = {
                change.after.case.label
                for change in changes_of(job)
                if change.speed and not is_settled(change, threshold, job)
            }
            due = [case for case in sides if case.table in unsettled]

    set_up = without_set_up(lambda case: sides[case][1].entry(case))
    for case, trial in run_rounds(rounds(), set_up, job.bounds()):
        side, contender = sides[case]
        if side and trial.status != "ok":
            yield contender, trial
        job.journals[side].append(contender.stamped(trial))

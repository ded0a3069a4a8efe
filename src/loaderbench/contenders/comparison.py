"""This module checks and times the user's functions against the first, for `run FILE.py`."""

from collections.abc import Iterator
from pathlib import Path

from loaderbench.contenders import checkout
from loaderbench.contenders.checking import Checks, Contender
from loaderbench.contenders.functions import find
from loaderbench.contenders.grid import Grid
from loaderbench.contenders.job import Job
from loaderbench.stored.schema import Case
from loaderbench.supervisor.rounds import run_rounds, without_set_up
from loaderbench.system.keeper import kept_folder


def _time_steps(job: Job, contenders: list[Contender]) -> None:
    """Time the steps of a sample in each function's first case that works."""
    firsts: dict[str, Contender] = {}
    for contender in (one for one in contenders if one.is_sound):
        firsts.setdefault(contender.case.strategy, contender)
    for name, contender in firsts.items():
        job.tell(f"Timing the steps of {name}")
        contender.time_steps(job.bounds())


def compare(job: Job, *, times_steps: bool = False) -> None:
    bounds, contenders = job.bounds(), []
    grid = Grid.of(job.assignments, find(job.targets, bounds, distributed=job.has_ranks)[0])
    with kept_folder() as folder:
        checks = Checks(grid, folder, bounds, job.tolerances, job.tell)
        for function in grid.functions:
            for contender in checks.contenders_of(function):
                if verdict := checks.place(contender):
                    contender.accept(verdict)
                contender.count_an_epoch()
                if contender not in checks.references:
                    contender.forget_samples()
                contenders.append(contender)
        checks.require_all_options_used()
    if times_steps:
        _time_steps(job, contenders)
    revision = checkout.working_revision([Path(one.source.file) for one in grid.functions])
    journal = job.open_journal(checks, contenders, revision, job.repeats())
    by_case = {contender.case: contender for contender in contenders}

    def rounds() -> Iterator[list[Case]]:
        repeats = journal.header.repeats
        for repeat in range(repeats):
            if due := [case for case in by_case if journal.remaining(case.label)]:
                job.tell(f"Timing {len(due)} cases, trial {repeat + 1} of {repeats}")
                yield due

    set_up = without_set_up(lambda case: by_case[case].entry(case))
    for case, trial in run_rounds(rounds(), set_up, bounds, deadline=job.deadline):
        journal.append(by_case[case].stamped(trial))

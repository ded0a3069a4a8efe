"""This module follows a run under asv, with the progress bar, the tables and the JSON file."""

import math
import statistics
from pathlib import Path

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from loaderbench.cli.output import export
from loaderbench.cli.time_limit import OutOfTime, stopped_at
from loaderbench.common.errors import UserError, describe
from loaderbench.report import printout, terminal
from loaderbench.stored.journal import Journal, read_journal, read_journals
from loaderbench.suite import driver
from loaderbench.suite.asv_plugin import damage
from loaderbench.suite.plan import Plan, check_room, run_name
from loaderbench.system import machine

GUESSED_TRIAL_S = {"quick": 6, "standard": 10, "full": 300}
RESUME = "Every finished trial is stored. `loaderbench run --resume` goes on from there."


class Follower:
    def __init__(self, plans: list[Plan], json_file: Path | None) -> None:
        self.plans, self.json_file = plans, json_file
        self.journals = [Journal(driver.journal_path(p), p.header(), []) for p in plans]
        self._runnable = [[c.label for c in p.cases if not p.why_skipped(c)] for p in plans]
        self._lengths = [0] * len(plans)
        self.log = terminal.console(stderr=True)
        self.bar = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("trials, {task.fields[left]}"),
            console=self.log,
            auto_refresh=False,
            transient=True,
            disable=not self.log.is_terminal,
        )
        self._task = self.bar.add_task("starting", total=None, left="")

    def describe(self, text: str) -> None:
        self.bar.update(self._task, description=text, refresh=True)

    def tick(self) -> None:
        """Reread the journals, redraw the bar and write the JSON, but only if a trial has ended."""
        for at, journal in enumerate(self.journals):
            length = journal.path.stat().st_size if journal.path.exists() else 0
            if length != self._lengths[at]:
                self.journals[at] = read_journal(journal.path)
                self._lengths[at] = length
                self._draw(journal.header.comparison)
                self.export()

    def _draw(self, current: str) -> None:
        walls = [t.wall_s for journal in self.journals for t in journal.trials if t.wall_s]
        usual = statistics.fmean([*walls, GUESSED_TRIAL_S[self.plans[0].request.size]])
        left, seconds = 0, 0.0
        for journal, labels in zip(self.journals, self._runnable, strict=True):
            for label in labels:
                left += journal.remaining(label)
                own = [trial.wall_s for trial in journal.trials_of(label)]
                seconds += journal.remaining(label) * (own[-1] if own else usual)
        text = (
            f"about {math.ceil(seconds / 60)} min left" if seconds > 60 else f"{seconds:.0f} s left"
        )
        self.bar.update(self._task, completed=len(walls), total=len(walls) + left, left=text)
        self.describe(current)
        if self.bar.disable and left:
            terminal.say(self.log, f"{current}: {len(walls)}/{len(walls) + left} trials, {text}")

    def export(self) -> None:
        if self.json_file:
            export(self.json_file, printout.fields_of_run(self.journals))


def _unreadable(results: Path) -> list[str]:
    own = results / machine.describe().name
    asv_files = [*results.glob("benchmarks.json"), *sorted(own.glob("*.json"))]
    return [*filter(None, map(damage, asv_files)), *read_journals(own)[1]]


def _generate_data(plans: list[Plan], follower: Follower) -> None:
    for plan in plans:
        follower.describe(f"generating data for {plan.comparison.name}")
        for case in {c.settings: c for c in plan.cases if not plan.why_skipped(c)}.values():
            plan.folder(case)


def execute(
    plans: list[Plan], json_file: Path | None, deadline: float | None = None, hint: str = RESUME
) -> int:
    """Run the plans, print their tables, and return the exit code."""
    request = plans[0].request
    follower = Follower(plans, json_file)
    terminal.say_skipped(_unreadable(Path(request.results)))
    check_room(plans)
    stopped: BaseException | None = None
    try:
        with follower.bar, stopped_at(deadline):
            if deadline:  # each case's data is generated when its turn comes
                driver.run_in_stages(plans, deadline, follower.tick)
            else:
                _generate_data(plans, follower)
                driver.run_asv(request, plans, follower.tick)
    except (KeyboardInterrupt, OutOfTime, UserError, OSError) as error:
        stopped = error
    follower.bar.disable = False  # from here on, a tick prints no line
    follower.tick()
    out = terminal.console()
    for journal in follower.journals:
        if journal.trials:
            printout.show(out, journal)
    if isinstance(stopped, Exception):
        raise UserError(f"{describe(stopped)}\n{hint}")
    left = sum(journal.trials_left for journal in follower.journals)
    if isinstance(stopped, OutOfTime) and left:
        terminal.say(follower.log, f"\nThe time is up, with {left:,} trials to go. {hint}")
    if isinstance(stopped, KeyboardInterrupt):
        terminal.say(follower.log, f"\nInterrupted. {hint}")
        return 130
    terminal.say(out, f"\nStored in {request.results} as run {run_name(request)}", "dim")
    return 0

"""`loaderbench run FILE.py[:FUNCTION]...` compares a user's loaders, in loaderbench-lite too."""

import argparse
import math
import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from loaderbench.cli.arguments import add_html, add_tolerance, tolerance
from loaderbench.cli.hangup import hangup_as_interrupt
from loaderbench.cli.output import check_page_file, check_writable, export
from loaderbench.cli.time_limit import OutOfTime, deadline_after, stopped_at
from loaderbench.common import edition
from loaderbench.common.errors import UserError
from loaderbench.common.units import parse_bytes
from loaderbench.report import terminal

if TYPE_CHECKING:
    from loaderbench.contenders.job import Job
    from loaderbench.stored.journal import Journal

GATE_MINUTES = 10
USUAL_THRESHOLD = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    own = parser.add_argument_group("your own functions")
    add_tolerance(own)
    add_html(own)
    add = parser.add_argument_group("a gate for CI").add_argument
    add("--against", metavar="REV", help="Compare the working tree with this git revision.")
    add(
        "--threshold",
        type=float,
        metavar="PERCENT",
        help=f"Exit with 1 if a function is worse by more. The default is {USUAL_THRESHOLD}.",
    )
    add("--strict", action="store_true", help="Exit with 3 if the time ends with a case unsettled.")
    add(
        "--accept",
        dest="accepted",
        action="append",
        default=[],
        metavar="NAME",
        help="Let this function give other data, or be added or removed.",
    )
    add(
        "--trust",
        dest="trusted",
        action="append",
        default=[],
        type=Path,
        metavar="PATH",
        help="Let both sides use this file or folder as it is: it does not depend on the change.",
    )
    add(
        "--unconfined",
        action="store_true",
        help="Run without Linux's Landlock, which keeps compiled code from writing to your files.",
    )
    add("--markdown", type=Path, metavar="FILE", help="Add a summary to this file.")


def _exclusively(results: Path, stack: ExitStack) -> None:
    from loaderbench.stored.locking import exclusive_run

    locks = []
    if edition.has_suite():
        from loaderbench.workloads import cache

        locks.append(cache.lock("run"))
    stack.enter_context(exclusive_run(results, terminal.say_waiting, *locks))


def _show(
    job: "Job", json_file: Path | None, html_file: Path | None, stopped: BaseException | None
) -> None:
    from loaderbench.report import printout

    if not job.journals:
        if isinstance(stopped, OutOfTime):
            raise UserError("the time was up before every function was checked: raise --minutes")
        return
    [journal], out = job.journals, terminal.console()
    export(json_file, printout.fields_of_run([journal]))
    if journal.trials:
        printout.show(out, journal)
    if stopped:
        terminal.say(out, f"\nStopped with {journal.trials_left} trials to go.", "yellow")
    terminal.say(out, f"\nStored in {job.results} as run {journal.header.run}", "dim")
    if html_file:
        from loaderbench.page import own_run

        own_run.of_journal(journal).write(html_file)
        terminal.say(out, f"Report: {html_file}")


def _has_only_failures(journal: "Journal") -> bool:
    failed = {trial.label for trial in journal.trials if trial.status != "ok"}
    return all(case.label in failed for case in journal.header.cases)


@hangup_as_interrupt()
def command(
    targets: list[str],
    size: str | None,
    assignments: list[str],
    tolerances: list[str],
    ram: str | None,
    results: Path,
    minutes: float | None,
    against: str | None,
    threshold: float | None,
    strict: bool,
    accepted: list[str],
    trusted: list[Path],
    unconfined: bool,
    markdown: Path | None,
    json_file: Path | None,
    html_file: Path | None,
) -> int:
    """Compare your own functions that return loaders: their output, their speed and their RAM.

    The first function is the baseline, and the others have to give its samples.
    """
    from loaderbench.cli import gate as gate_output
    from loaderbench.contenders import functions
    from loaderbench.contenders.comparison import compare
    from loaderbench.contenders.job import Job
    from loaderbench.gate.run import Gate

    gate_options = (threshold is not None, strict, markdown, accepted, trusted, unconfined)
    if against is None and any(gate_options):
        raise UserError(
            "--threshold, --strict, --markdown, --accept, --trust and --unconfined go with "
            "--against REV"
        )
    threshold = USUAL_THRESHOLD if threshold is None else threshold
    if not 0 <= threshold < 100:
        raise UserError(f"--threshold {threshold}: a percentage below 100 is needed")
    deadline = deadline_after(GATE_MINUTES if minutes is None and against is not None else minutes)
    check_writable(json_file)
    check_writable(markdown)
    check_page_file(html_file)
    functions.parse(targets)
    log = terminal.console(stderr=True)
    job = Job(
        targets,
        size or "quick",
        assignments,
        dict(map(tolerance, tolerances)),
        parse_bytes(ram) if ram is not None else None,
        Path(os.path.abspath(results)),
        lambda line: terminal.say(log, line, "dim"),
        deadline or math.inf,
    )
    gate = None
    if against is not None:
        gate = Gate(job, against, threshold / 100, accepted, trusted, is_confined=not unconfined)
    stopped: BaseException | None = None
    try:
        with stopped_at(deadline), ExitStack() as stack:
            _exclusively(job.results, stack)
            gate.run() if gate else compare(job, times_steps=bool(html_file))
    except (KeyboardInterrupt, OutOfTime) as error:
        stopped = error
    if gate:
        code = gate_output.show(gate, json_file, markdown, html_file, strict=strict)
    else:
        _show(job, json_file, html_file, stopped)
        code = 1 if any(map(_has_only_failures, job.journals)) else 0
    return 130 if isinstance(stopped, KeyboardInterrupt) else code

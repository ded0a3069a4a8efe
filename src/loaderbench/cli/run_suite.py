"""`loaderbench run` runs the suite's comparisons, stores the results and prints the answers."""

import argparse
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from loaderbench.cli.arguments import add_read_options
from loaderbench.cli.output import check_writable
from loaderbench.cli.time_limit import OutOfTime, deadline_after, stopped_at
from loaderbench.common import edition
from loaderbench.common.errors import UserError
from loaderbench.common.units import parse_bytes
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.report import terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the suite's comparisons").add_argument
    add("--data", type=Path, metavar="PATH", help="Your own files, such as images or tables.")
    add("--resume", action="store_true", help="Go on with the last run.")
    add_read_options(parser)


def command(
    targets: list[str],
    size: str | None,
    assignments: list[str],
    ram: str | None,
    results: Path,
    minutes: float | None,
    json_file: Path | None,
    data: Path | None,
    resume: bool,
    **reading: Any,
) -> int:
    """Run comparisons under asv, store the results, and print each answer."""
    edition.require_suite("A run of the suite's comparisons")
    from loaderbench.cli.progress import execute
    from loaderbench.contract.overrides import parse_overrides
    from loaderbench.stored.locking import exclusive_run
    from loaderbench.suite import start, user_data
    from loaderbench.suite.request import Request
    from loaderbench.suite.resume import recall, remember
    from loaderbench.workloads import cache

    deadline, options = deadline_after(minutes), ReadOptions(**reading)
    check_writable(json_file)
    results = Path(os.path.abspath(results))
    request = Request(
        size=size or "quick",
        overrides=parse_overrides(assignments),
        ram=parse_bytes(ram) if ram is not None else None,
        results=str(results),
    )
    given = [targets, request.size, request.overrides, request.ram, repr(options)]
    arguments = [*given, data and Path(os.path.abspath(data)).name]
    bare = not (targets or size or data or assignments or ram)
    log = terminal.console(stderr=True)
    with ExitStack() as stack:
        try:
            with stopped_at(deadline):
                # Bad arguments should not wait for another run.
                if data:
                    with log.status("Looking for your files"):
                        files = user_data.look_into(data, targets, request, options)
                    chosen = files.comparisons
                else:
                    chosen = start.choose(targets, request.size)
                    start.plans_for(request, chosen)
                stack.enter_context(exclusive_run(results, terminal.say_waiting, cache.lock("run")))
                if data:
                    with log.status("Reading your files"):
                        request = user_data.prepare(files, request)
                    del files  # which may list a million paths
                plans = recall(request, None if bare else arguments) if resume else None
                if plans is None:
                    if resume and bare:
                        raise UserError(f"{results}: there is no run to resume")
                    if resume:
                        terminal.say(log, "There is no such run to resume, so a new one starts.")
                    plans = start.plans_for(request, chosen)
                    remember(plans, arguments)
        except OutOfTime:
            raise UserError(f"--minutes {minutes:g}: the time was up before any trial") from None
        return execute(plans, json_file, deadline)

"""`loaderbench run` runs the suite's comparisons, stores the results and prints the answers."""

import os
from contextlib import ExitStack
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from loaderbench.cli.options import JsonFile, Results
from loaderbench.cli.output import check_writable
from loaderbench.cli.reading import with_read_options
from loaderbench.cli.time_limit import OutOfTime, deadline_after, stopped_at
from loaderbench.common.errors import UserError
from loaderbench.common.units import parse_bytes
from loaderbench.kit.files.inspection import ReadOptions
from loaderbench.report import terminal


class Size(str, Enum):
    quick = "quick"
    standard = "standard"
    full = "full"


@with_read_options
def command(
    comparisons: Annotated[
        list[str] | None, typer.Argument(metavar="[COMPARISON]...", help="See `loaderbench list`.")
    ] = None,
    size: Annotated[Size | None, typer.Option(help="[default: quick]")] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Your own files, such as images or tables.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=A,B", help="Change the grid, as in workers=0,2,4."),
    ] = None,
    ram: Annotated[
        str | None, typer.Option(metavar="16G", help="Stop any case that takes more than this.")
    ] = None,
    json_file: JsonFile = None,
    results: Results = Path("results"),
    resume: Annotated[bool, typer.Option("--resume", help="Go on with the last run.")] = False,
    minutes: Annotated[
        float | None,
        typer.Option(metavar="N", help="Stop within this time, with the most telling cases first."),
    ] = None,
    *,
    options: ReadOptions,
) -> None:
    """Run comparisons under asv, store the results, and print each answer.

    To compare loaders of your own, name their file: see `loaderbench run bench.py --help`.
    """
    from loaderbench.cli.progress import execute
    from loaderbench.contract.overrides import parse_overrides
    from loaderbench.stored.locking import exclusive_run
    from loaderbench.suite import start
    from loaderbench.suite.request import Request
    from loaderbench.suite.resume import recall, remember
    from loaderbench.workloads import cache

    deadline = deadline_after(minutes)
    check_writable(json_file)
    results = Path(os.path.abspath(results))
    request = Request(
        size=(size or Size.quick).value,
        overrides=parse_overrides(assignments or []),
        ram=parse_bytes(ram) if ram is not None else None,
        results=str(results),
    )
    chosen = start.choose(comparisons or [], request.size, data)
    if not data:
        start.plans_for(request, chosen)  # bad arguments should not wait for another run
    given = [comparisons or [], request.size, request.overrides, request.ram, repr(options)]
    arguments = [*given, data and Path(os.path.abspath(data)).name]
    bare = not (comparisons or size or data or assignments or ram)
    log = terminal.console(stderr=True)

    def with_data(request: Request) -> Request:
        assert data
        with log.status("Reading your files"):
            return start.with_user_data(request, chosen, data, options)

    with ExitStack() as stack:
        try:
            with stopped_at(deadline):
                stack.enter_context(exclusive_run(results, terminal.say_waiting, cache.lock("run")))
                wanted, reader = None if bare else arguments, with_data if data else None
                plans = recall(results, wanted, reader) if resume else None
                if plans is None:
                    if resume and bare:
                        raise UserError(f"{results}: there is no run to resume")
                    if resume:
                        terminal.say(log, "There is no such run to resume, so a new one starts.")
                    plans = start.plans_for(with_data(request) if data else request, chosen)
                    remember(plans, arguments)
        except OutOfTime:
            raise UserError(f"--minutes {minutes:g}: the time was up before any trial") from None
        execute(plans, json_file, deadline)

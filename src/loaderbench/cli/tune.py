"""`loaderbench tune`."""

import time
from contextlib import suppress
from typing import Annotated

import typer

from loaderbench.cli.options import JsonFile, check_writable, export
from loaderbench.records import Trial
from loaderbench.report import terminal
from loaderbench.units import parse_bytes, show_bytes, show_ratio


def command(
    target: Annotated[
        str, typer.Argument(metavar="FILE.py:FACTORY", help="Returns your Dataset or DataLoader.")
    ],
    ram: Annotated[
        str | None, typer.Option(metavar="16G", help="The most that may be used.")
    ] = None,
    seconds: Annotated[
        float, typer.Option(min=1, max=10**6, help="The time for the search.")
    ] = 120,
    batch_size: Annotated[int, typer.Option(min=1, help="If the factory returns a Dataset.")] = 32,
    exhaustive: Annotated[bool, typer.Option("--exhaustive", help="Try the whole grid.")] = False,
    json_file: JsonFile = None,
) -> None:
    """Search workers, prefetch, start method, persistence and pinning for your own data set."""
    from loaderbench.report import printout, summary
    from loaderbench.tune.search import Search

    check_writable(json_file)
    out, log, began = terminal.console(), terminal.console(stderr=True), time.monotonic()

    def tell(trial: Trial) -> None:
        outcome = f"{trial.samples_per_s:,.0f} samples/s" if trial.status == "ok" else trial.status
        terminal.say(log, f"{trial.label}: {outcome}", "dim")

    search = Search(target, parse_bytes(ram) if ram else None, seconds, batch_size, tell)
    search.measure_theirs()
    with suppress(KeyboardInterrupt):
        search.exhaust() if exhaustive else search.climb()
    rows = {
        settings: summary.Row(search.case(settings), t) for settings, t in search.trials.items()
    }
    theirs, best = rows[search.theirs], search.best()
    table = summary.table_of(list(rows.values()), vars(search.theirs))
    printout.show_rows(out, table)
    warnings = {warning for row in rows.values() for t in row.trials for warning in t.warnings}
    for warning in [*warnings, *["The time ran out first: raise --seconds."] * search.out_of_time]:
        terminal.say(out, warning, "yellow")
    gain = rows[best].ratio if best and theirs.ok else None
    if not best:
        terminal.say(out, "\nNo setting that was tried works within the limits.", "bold red")
    else:
        terminal.say(out, f"\n{search.call(best)}", "bold green")
        verdict = f"What you had is {theirs.verdict.status}."
        if best == search.theirs:
            verdict = "That is what you had."
        elif gain:
            span = f"{show_ratio(gain.low)} to {show_ratio(gain.high)}"
            tie = "" if gain.differs_from_one else ", which is within the noise"
            verdict = f"That is {show_ratio(gain.value)} what you had ({span}){tie}."
        terminal.say(
            out, f"{rows[best].rate:,.0f} samples/s in {show_bytes(rows[best].peak)}. {verdict}"
        )
    tried = {settings: summary.row_fields("tune", table, row) for settings, row in rows.items()}
    fields = {
        "best": best and tried[best],
        "original": tried[search.theirs],
        "tried": list(tried.values()),
        "gain": gain and gain.value,
        "call": best and search.call(best),
        "seconds": time.monotonic() - began,
    }
    export(json_file, fields)
    raise typer.Exit(0 if best else 1)

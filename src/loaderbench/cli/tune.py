"""`loaderbench tune` searches for the best DataLoader settings for a user's own loader."""

import argparse
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from loaderbench.cli.arguments import add_json, between
from loaderbench.cli.hangup import hangup_as_interrupt
from loaderbench.cli.output import check_writable, export
from loaderbench.common.units import parse_bytes, show_bytes, show_ratio
from loaderbench.report import terminal
from loaderbench.stored.schema import Trial
from loaderbench.system import nvml

if TYPE_CHECKING:
    from loaderbench.report.summary import Row, Table
    from loaderbench.tune.search import Search

UNUSABLE_GPU = (
    "Torch cannot use this machine's GPU: it is a CPU build, or the driver is too old. "
    "The loader is tuned for the CPU, without pinning."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] -- COMMAND...\n       %(prog)s [OPTIONS] FILE.py:FACTORY"
    parser.add_argument(
        "target",
        nargs="+",
        metavar="COMMAND",
        help="Such as: -- python train.py --epochs 3. Or a function that returns your Dataset or "
        "loader, as FILE.py:FACTORY.",
    )
    parser.add_argument(
        "--loader",
        type=between(int, 1),
        metavar="N",
        help="Which of a script's loaders, in the order in which it makes them. The default is the "
        "one that trains.",
    )
    parser.add_argument("--ram", metavar="16G", help="The most that may be used.")
    parser.add_argument(
        "--seconds",
        type=between(float, 1, 10**6),
        default=120,
        help="The time for the search. The default is %(default)s.",
    )
    parser.add_argument(
        "--batch-size",
        type=between(int, 1),
        default=32,
        help="If the factory returns a Dataset. The default is %(default)s.",
    )
    parser.add_argument("--exhaustive", action="store_true", help="Try the whole grid.")
    add_json(parser)


@hangup_as_interrupt()
def command(
    target: list[str],
    ram: str | None,
    seconds: float,
    batch_size: int,
    exhaustive: bool,
    json_file: Path | None,
    loader: int | None = None,
) -> int:
    """Search workers, prefetch, start method, persistence and pinning for your own loader.

    A script is started once for each trial, and really runs until it first uses that loader.
    """
    from loaderbench.contenders.target import task_of
    from loaderbench.report import text_table
    from loaderbench.report.rows import fields_of
    from loaderbench.system.keeper import kept_folder
    from loaderbench.tune.call import call_of
    from loaderbench.tune.search import Search

    check_writable(json_file)
    out, log, began = terminal.console(), terminal.console(stderr=True), time.monotonic()

    def tell(trial: Trial) -> None:
        outcome = f"{trial.samples_per_s:,.0f} samples/s" if trial.status == "ok" else trial.status
        terminal.say(log, f"{trial.label}: {outcome}", "dim")

    if hint := nvml.missing_binding():
        terminal.say(log, hint, "yellow")
    task, most_ram = task_of(target, loader), parse_bytes(ram) if ram is not None else None
    with kept_folder() as folder:
        search = Search(
            task, folder, ram=most_ram, seconds=seconds, batch_size=batch_size, tell=tell
        )
        _introduce(search)
        is_interrupted = True
        with suppress(KeyboardInterrupt):
            search.explore(exhaustive=exhaustive)
            is_interrupted = False
        with suppress(KeyboardInterrupt):
            search.check_winner(may_measure=not is_interrupted)
    standings = search.standings
    leader = standings.leader()
    standings.rule_out_the_unchecked()
    table, winner = standings.table(), standings.winner()
    rows = {row.case: row for row in table.rows}
    text_table.show_rows(out, table)
    warnings = {warning for row in table.rows for trial in row.trials for warning in trial.warnings}
    if search.planner.is_out_of_time:
        warnings.add("The time ran out first: raise --seconds.")
    for warning in sorted(warnings):
        terminal.say(out, warning, "yellow")
    theirs, best = rows[standings.original], rows[winner] if winner else None
    call = winner and call_of(winner, search.found)
    if best and leader:
        terminal.say(out, f"\n{call}", "bold green")
        verdict = _verdict(table, best, theirs, rows[leader])
        terminal.say(out, f"{best.rate:,.0f} samples/s in {show_bytes(best.peak)}. {verdict}")
    else:
        terminal.say(out, f"\nNo setting that was tried works. {_failure(theirs)}", "bold red")
    fields = {
        "best": best and fields_of("tune", table, best),
        "original": fields_of("tune", table, theirs),
        "tried": [fields_of("tune", table, rows[case]) for case in standings.trials],
        "gain": best.ratio.value if best and best.ratio and theirs.ok else None,
        "call": call,
        "loaders": search.found.get("loaders", []),
        "loader": search.found.get("loader"),
        "seconds": time.monotonic() - began,
    }
    export(json_file, fields)
    return 0 if best else 1


def _introduce(search: "Search") -> None:
    """Say which loader is tuned, and for which device."""
    for number, name in enumerate(search.found.get("loaders", []), 1):
        is_chosen = number == search.found["loader"]
        line = f"Tuning {name}." if is_chosen else f"--loader {number} would tune {name}."
        terminal.say(terminal.console(), line)
    if nvml.present() and search.standings.original.settings.device == "cpu":
        terminal.say(terminal.console(stderr=True), UNUSABLE_GPU, "yellow")


def _failure(theirs: "Row") -> str:
    return f"What you had is {theirs.verdict.status}: {theirs.verdict.reason}"


def _verdict(table: "Table", best: "Row", theirs: "Row", leader: "Row") -> str:
    """Say what the winner gains, or how far the noise has left that open."""
    if not theirs.ok:
        return _failure(theirs)
    gain = table.ratio(leader if best is theirs else best, theirs)
    ratio, span = show_ratio(gain.value), f"{show_ratio(gain.low)} to {show_ratio(gain.high)}"
    if best is not theirs:
        return f"That is {ratio} what you had ({span})."
    if leader is theirs:
        return "That is what you had."
    why = "it has not been checked" if gain.differs_from_one else "that is within the noise"
    return f"That is what you had. {leader.name} ran {ratio} as fast ({span}), but {why}."

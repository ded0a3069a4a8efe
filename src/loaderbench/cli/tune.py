"""`loaderbench tune` searches for the best DataLoader settings for a user's own loader."""

import argparse
import time
from contextlib import suppress
from pathlib import Path

from loaderbench.cli.arguments import at_least_one
from loaderbench.cli.output import check_writable, export
from loaderbench.common.units import parse_bytes, show_bytes, show_ratio
from loaderbench.report import terminal
from loaderbench.stored.schema import Trial
from loaderbench.system import nvml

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
        type=at_least_one(int),
        metavar="N",
        help="Which of a script's loaders, in the order in which it makes them. The default is the "
        "one that trains.",
    )
    parser.add_argument("--ram", metavar="16G", help="The most that may be used.")
    parser.add_argument(
        "--seconds",
        type=at_least_one(float, most=10**6),
        default=120,
        help="The time for the search. The default is %(default)s.",
    )
    parser.add_argument(
        "--batch-size",
        type=at_least_one(int),
        default=32,
        help="If the factory returns a Dataset. The default is %(default)s.",
    )
    parser.add_argument("--exhaustive", action="store_true", help="Try the whole grid.")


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
    from loaderbench.report import summary, text_table
    from loaderbench.report.rows import fields_of
    from loaderbench.tune.search import KIT, Search
    from loaderbench.tune.target import task_of

    check_writable(json_file)
    out, log, began = terminal.console(), terminal.console(stderr=True), time.monotonic()

    def tell(trial: Trial) -> None:
        outcome = f"{trial.samples_per_s:,.0f} samples/s" if trial.status == "ok" else trial.status
        terminal.say(log, f"{trial.label}: {outcome}", "dim")

    if hint := nvml.missing_binding():
        terminal.say(log, hint, "yellow")
    most_ram = parse_bytes(ram) if ram is not None else None
    search = Search(task_of(target, loader), most_ram, seconds, batch_size, tell)
    search.measure_theirs()
    for number, name in enumerate(search.found.get("loaders", []), 1):
        chosen = number == search.found["loader"]
        terminal.say(out, f"Tuning {name}." if chosen else f"--loader {number} would tune {name}.")
    if nvml.present() and search.theirs.device == "cpu":
        terminal.say(log, UNUSABLE_GPU, "yellow")
    with suppress(KeyboardInterrupt):
        search.exhaust() if exhaustive else search.climb()
    with suppress(KeyboardInterrupt):
        search.check_winner()
    search.rule_out_the_unchecked()
    rows = {
        settings: summary.Row(search.case(settings), t) for settings, t in search.trials.items()
    }
    tried, theirs, best = list(rows.values()), rows[search.theirs], None
    if settings := search.best():
        best = rows[settings]
    if search.kit:
        tried.append(summary.Row(search.case(search.kit[0], KIT), search.kit[1]))
        best = tried[-1] if search.kit_wins else best
    table = summary.table_of(list(tried), {"strategy": theirs.case.strategy, **vars(search.theirs)})
    text_table.show_rows(out, table)
    warnings = search.warnings | {w for row in tried for t in row.trials for w in t.warnings}
    if search.out_of_time:
        warnings.add("The time ran out first: raise --seconds.")
    for warning in sorted(warnings):
        terminal.say(out, warning, "yellow")
    gain, call = (
        best.ratio if best and theirs.ok else None,
        best and search.call(best.case.settings),
    )
    verdict = f"What you had is {theirs.verdict.status}: {theirs.verdict.reason}"
    if not best:
        terminal.say(out, f"\nNo setting that was tried works. {verdict}", "bold red")
    else:
        terminal.say(out, f"\n{call}", "bold green")
        if best is theirs:
            verdict = "That is what you had."
        elif gain:
            span = f"{show_ratio(gain.low)} to {show_ratio(gain.high)}"
            tie = "" if gain.differs_from_one else ", which is within the noise"
            verdict = f"That is {show_ratio(gain.value)} what you had ({span}){tie}."
        terminal.say(out, f"{best.rate:,.0f} samples/s in {show_bytes(best.peak)}. {verdict}")
    fields = {
        "best": best and fields_of("tune", table, best),
        "original": fields_of("tune", table, theirs),
        "tried": [fields_of("tune", table, row) for row in tried],
        "gain": gain and gain.value,
        "call": call,
        "loaders": search.found.get("loaders", []),
        "loader": search.found.get("loader"),
        "seconds": time.monotonic() - began,
    }
    export(json_file, fields)
    return 0 if best else 1

"""`loaderbench tune` searches for a faster loader inside a user's script, and writes a patch."""

import argparse
import shlex
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from loaderbench.cli.arguments import add_html, add_json, add_tolerance, between, tolerance
from loaderbench.cli.hangup import hangup_as_interrupt
from loaderbench.cli.output import check_page_file, check_replaceable, check_writable, export
from loaderbench.common.files import write_bytes
from loaderbench.common.units import parse_bytes
from loaderbench.report import terminal
from loaderbench.stored.schema import Trial
from loaderbench.system import nvml

if TYPE_CHECKING:
    from loaderbench.tune.outcome import Outcome
    from loaderbench.tune.search import Search

UNSHUFFLED = (
    "That loader does not shuffle. If your script only looks at it, and builds the one that it "
    "trains on later, choose that one with --loader N."
)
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
        "--patch",
        dest="patch_file",
        type=Path,
        metavar="FILE",
        help="Write the change here, as a diff for `git apply`. Your files are only read.",
    )
    parser.add_argument(
        "--step-ms",
        type=between(float, 0, 10**7),
        default=0,
        metavar="MS",
        help="Your model's time for a batch. The search stops once the loader keeps up.",
    )
    add_tolerance(parser)
    parser.add_argument(
        "--loader",
        type=between(int, 1),
        metavar="N",
        help="Which of a script's loaders, in the order in which it makes them. The default is the "
        "one that trains.",
    )
    parser.add_argument("--ram", metavar="16G", help="The most that may be used, with a cache.")
    parser.add_argument("--no-cache", action="store_true", help="Keep no samples in RAM.")
    parser.add_argument(
        "--seconds",
        type=between(float, 1, 10**6),
        default=180,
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
    add_html(parser)


@hangup_as_interrupt()
def command(
    target: list[str],
    patch_file: Path | None,
    step_ms: float,
    tolerances: list[str],
    ram: str | None,
    no_cache: bool,
    seconds: float,
    batch_size: int,
    exhaustive: bool,
    json_file: Path | None,
    html_file: Path | None,
    loader: int | None = None,
) -> int:
    """Find a faster loader for your unedited script, and show that it gives the same data.

    A script really runs until it first uses that loader, and is started several times.
    """
    from loaderbench.contenders import torchrun
    from loaderbench.contenders.target import task_of
    from loaderbench.system.keeper import kept_folder
    from loaderbench.tune.outcome import Outcome
    from loaderbench.tune.search import Search, Wishes

    check_writable(json_file)
    check_replaceable(patch_file, rb"--- |diff ", "faster.diff")
    check_page_file(html_file)
    log, began = terminal.console(stderr=True), time.monotonic()

    def tell(trial: Trial) -> None:
        outcome = f"{trial.samples_per_s:,.0f} samples/s" if trial.status == "ok" else trial.status
        terminal.say(log, f"{trial.label}: {outcome}", "dim")

    if hint := nvml.missing_binding():
        terminal.say(log, hint, "yellow")
    task, job = task_of(target, loader), torchrun.job_of(target) or torchrun.Job([], 1, 1)
    wishes = Wishes(
        ram=parse_bytes(ram) if ram is not None else None,
        seconds=seconds,
        batch_size=batch_size,
        step_ms=step_ms,
        tolerances=dict(map(tolerance, tolerances)),
        may_cache=not no_cache,
        wants_patch=bool(patch_file),
        wants_account=bool(html_file),
        ranks_per_node=job.ranks_per_node,
    )
    with kept_folder() as folder, job.on_its_share_of_the_cores() as cores:
        if job.one_rank:
            terminal.say(
                terminal.console(), f"One of {job.ranks} ranks runs, on {cores} of the cores."
            )
        search = Search(task, folder, wishes, tell)
        _introduce(search, is_chosen_by_hand=bool(loader))
        _run(search, exhaustive=exhaustive)
    outcome = Outcome(search, job.ranks)
    _show(outcome)
    is_written = bool(patch_file and outcome.is_patch_proven)
    hand_over = _hand_over(outcome, patch_file) if patch_file else ""
    if hand_over:
        terminal.say(terminal.console(), hand_over, "bold" if is_written else "yellow")
    if html_file:
        from loaderbench.tune import page

        page.report_of(outcome, shlex.join(target), hand_over).write(html_file)
        terminal.say(terminal.console(), f"Report: {html_file}")
    written = {"patch": str(patch_file) if is_written else None}
    export(json_file, outcome.fields() | written | {"seconds": time.monotonic() - began})
    return 0 if outcome.best else 1


def _introduce(search: "Search", *, is_chosen_by_hand: bool) -> None:
    """Say which loader is tuned, and for which device."""
    for number, name in enumerate(search.found.get("loaders", []), 1):
        is_chosen = number == search.found["loader"]
        line = f"Tuning {name}." if is_chosen else f"--loader {number} would tune {name}."
        terminal.say(terminal.console(), line)
    if search.found.get("shuffles") is False and not is_chosen_by_hand:
        terminal.say(terminal.console(), UNSHUFFLED, "yellow")
    if nvml.present() and search.standings.original.settings.device == "cpu":
        terminal.say(terminal.console(stderr=True), UNUSABLE_GPU, "yellow")


def _run(search: "Search", *, exhaustive: bool) -> None:
    """Run the search. After a first Ctrl-C it checks what it has, and after a second it ends."""
    from loaderbench.tune.outcome import steps_grid

    out, is_interrupted = terminal.console(), True
    with suppress(KeyboardInterrupt):
        search.inspect()
        if search.steps:
            out.print(steps_grid(search.steps))
        if search.why_no_steps:
            terminal.say(
                out,
                f"Only settings are tried, as the steps failed: {search.why_no_steps}",
                "yellow",
            )
        search.explore(exhaustive=exhaustive)
        if search.wishes.wants_account:  # a search that changes nothing records no other epoch
            search.checker.reference()
        is_interrupted = False
    with suppress(KeyboardInterrupt):
        search.check_winner(may_measure=not is_interrupted)
        if not is_interrupted:
            search.check_asides()


def _show(outcome: "Outcome") -> None:
    from loaderbench.report import text_table

    out, table = terminal.console(), outcome.table
    text_table.show_rows(out, table)
    for warning in outcome.warnings():
        terminal.say(out, warning, "yellow")
    out.print()
    if code := outcome.code:
        terminal.say(out, outcome.where())
        terminal.say(out, code.replace("\r\n", "\n").expandtabs(4), "bold green")
    terminal.say(out, outcome.verdict(), "" if outcome.best else "bold red")
    for remark in outcome.remarks():
        terminal.say(out, remark)


def _hand_over(outcome: "Outcome", path: Path) -> str:
    """Write the patch if the patched script was checked and measured, and say whether it was."""
    if outcome.patch and outcome.is_patch_proven:
        write_bytes(path, outcome.patch.diff())
        return f"The patched script was checked and measured: git apply {shlex.quote(str(path))}"
    why = outcome.why_no_patch or "the patched script was not measured"
    why = why if outcome.has_changed else "nothing was shown to be faster"
    earlier = f" {path} is from an earlier run." if path.is_file() else ""
    return f"No patch was written: {why}.{earlier}"

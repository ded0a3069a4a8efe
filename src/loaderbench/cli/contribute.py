"""`loaderbench contribute` measures this machine, and packs the results to be shared."""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

from loaderbench.cli.arguments import add_results
from loaderbench.common.errors import UserError
from loaderbench.report import terminal

BEYOND_A_QUICK_RUN = [
    "drop-in",
    "train-images",
    "engines",
    "tokens",
    "rows",
    "multimodal",
    "threads",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_results(parser)


def command(results: Path) -> int:
    """Measure this machine for about ten minutes, and pack the results into one file to send."""
    from loaderbench.cli.progress import execute
    from loaderbench.stored.locking import exclusive_run
    from loaderbench.suite import driver, start
    from loaderbench.suite.request import Request
    from loaderbench.system import machine
    from loaderbench.workloads import cache

    if machine.revision().dirty:
        raise UserError(
            "this loaderbench has uncommitted changes, so nobody could rerun its results"
        )
    request, out = Request(results=os.path.abspath(results)), terminal.console()
    chosen = start.choose([], "quick") + start.choose(BEYOND_A_QUICK_RUN, "quick")
    plans = start.plans_for(request, chosen)
    with exclusive_run(Path(request.results), terminal.say_waiting, cache.lock("run")):
        if code := execute(plans, None, hint="Run `loaderbench contribute` again to start anew."):
            return code
        archive = packed(driver.journal_path(plans[0]).parent)
    terminal.say(
        out, f"\n{archive} is valid. It names the hardware and the libraries, and not you."
    )
    terminal.say(out, "Attach it to an issue, or unzip it into results/ for a pull request.")
    return 0


def packed(run: Path) -> Path:
    """Zip one run's records and asv's files for its commit into the working folder.

    Return the path of the zip file.
    """
    from loaderbench.kit.files.atomic import replacing
    from loaderbench.report.validate import problems
    from loaderbench.stored.journal import read_journals
    from loaderbench.stored.pictures import FOLDER

    journals, damaged = read_journals(run)
    if not journals:
        raise UserError("\n".join([f"{run}: the run left no records to share", *damaged]))
    stored, header = run.parents[1], journals[0].header
    with tempfile.TemporaryDirectory() as draft:
        copy = Path(draft, "results", stored.name)
        shutil.copytree(run, copy / "runs" / run.name, ignore=shutil.ignore_patterns(FOLDER))
        for path in [stored / "machine.json", *stored.glob(f"{header.commit[:8]}-*-quick.json")]:
            shutil.copy(path, copy)
        if found := problems(copy.parent)[1]:
            lines = (line.replace(str(copy), str(stored)) for line in found)
            raise UserError("\n".join(["the run cannot be shared:", *lines]))
        archive = Path(f"{stored.name}-{run.name}.zip")
        with replacing(archive) as partial:
            shutil.copy(shutil.make_archive(f"{draft}/all", "zip", copy.parent), partial)
    return archive

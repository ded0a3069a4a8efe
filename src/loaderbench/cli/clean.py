"""`loaderbench clean` shows and removes generated data."""

import argparse
import shutil
import sys
from contextlib import suppress

from loaderbench.common.errors import UserError
from loaderbench.common.files import folder_bytes
from loaderbench.common.units import show_bytes
from loaderbench.report import terminal


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="Only show it.")
    parser.add_argument("-y", "--yes", action="store_true", help="Do not ask at a terminal.")


def _is_confirmed(question: str) -> bool:
    with suppress(EOFError):
        return input(f"{question} [y/N]: ").strip().lower() in ("y", "yes")
    return False


def command(dry_run: bool, yes: bool) -> int:
    """Show and remove generated data. Results and your own files are never touched."""
    from filelock import Timeout

    from loaderbench.workloads import cache

    out = terminal.console()
    sizes = {folder: folder_bytes(folder) for folder in cache.entries()}
    for folder, size in sizes.items():
        terminal.say(out, f"{show_bytes(size):>10}  {folder}")
    total = show_bytes(sum(sizes.values()))
    if not sizes or dry_run:
        terminal.say(out, f"{total} of generated data in {cache.root()}")
        return 0
    if sys.stdin.isatty() and not yes and not _is_confirmed(f"Remove {total}?"):
        terminal.say(out, "Nothing was removed.")
        return 1
    try:
        with cache.lock("run").acquire(timeout=0), cache.lock("data").acquire(timeout=0):
            for folder in sizes:
                shutil.rmtree(folder)
    except Timeout:
        raise UserError(
            f"{cache.root()}: a run is using this data, so nothing was removed"
        ) from None
    terminal.say(out, f"Removed {total}. The next run generates what it needs again.")
    return 0

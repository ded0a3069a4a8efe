"""`loaderbench clean` shows and removes generated data."""

import shutil
import sys
from typing import Annotated

import typer

from loaderbench.common.errors import UserError
from loaderbench.common.files import folder_bytes
from loaderbench.common.units import show_bytes
from loaderbench.report import terminal


def command(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show it.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask at a terminal.")] = False,
) -> None:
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
        return
    if sys.stdin.isatty() and not yes:
        typer.confirm(f"Remove {total}?", abort=True)
    try:
        with cache.lock("run").acquire(timeout=0), cache.lock("data").acquire(timeout=0):
            for folder in sizes:
                shutil.rmtree(folder)
    except Timeout:
        raise UserError(
            f"{cache.root()}: a run is using this data, so nothing was removed"
        ) from None
    terminal.say(out, f"Removed {total}. The next run generates what it needs again.")

"""This module lets only one run go on at a time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from loaderbench.common.errors import UserError


@contextmanager
def exclusive_run(results: Path, on_wait: Callable[[], None], *others: FileLock) -> Iterator[None]:
    """Wait for other runs, which would spoil the timings and write the same files."""
    if results.exists() and not results.is_dir():
        raise UserError(f"{results}: is a file, and a folder is needed")
    results.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for lock in (*others, FileLock(results / ".lock")):
            try:
                stack.enter_context(lock.acquire(timeout=0))
            except Timeout:
                on_wait()
                stack.enter_context(lock.acquire())
        yield

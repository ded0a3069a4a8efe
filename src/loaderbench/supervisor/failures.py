"""This module turns a failed trial's error and log into a cause that a user can act on."""

import linecache
import os
import re
import signal
import sysconfig
from pathlib import Path
from typing import Any

from loaderbench.stored.schema import Status

KNOWN: list[tuple[str, Status, str]] = [
    (
        r"[Bb]us error|SIGBUS|unable to (allocate shared memory|\w+ (to )?file </torch_)",
        "out-of-memory",
        "shared memory (/dev/shm) is full: enlarge it (docker run --shm-size), "
        "or lower workers, prefetch or batch size",
    ),
    (
        r"Too many open files|received 0 items of ancdata",
        "failed",
        "the open-file limit was reached: raise it with `ulimit -n`",
    ),
    (r"No space left on device|Disk quota exceeded", "failed", "the disk is full"),
    (r"CUDA out of memory|cudaErrorMemoryAllocation", "out-of-memory", "the GPU's memory is full"),
    (r"\bMemoryError|can't allocate memory", "out-of-memory", "an allocation of RAM was refused"),
]
WORKER_DIED = r"worker \(pid.*(?:killed by signal: ([\w ]+)|exited unexpectedly)"
NOT_THE_USERS = (sysconfig.get_path("stdlib"), f"{Path(__file__).parents[1]}{os.sep}", "<")
LONGEST_REASON = 600


def known(text: str) -> tuple[Status, str] | None:
    return next(((status, why) for pattern, status, why in KNOWN if re.search(pattern, text)), None)


def ended_by(code: int) -> str:
    try:
        return f"the trial was killed by {signal.Signals(code - 128).name}"
    except ValueError:
        return f"the trial exited with code {code} before it finished"


def explain(message: str, log: str, *, kernel_killed: bool) -> tuple[Status, str]:
    if cause := known(f"{message}\n{log}"):
        return cause
    died = re.search(WORKER_DIED, f"{message}\n{log}")
    if kernel_killed and (died or "SIGKILL" in message):
        return (
            "out-of-memory",
            "the kernel killed a process: RAM or the cgroup memory limit ran out",
        )
    if died:
        return "failed", f"a worker process was killed{f' ({died[1]})' if died[1] else ''}"
    lines = message.strip().splitlines()
    # An error from a worker carries its traceback, and the cause is the last line of that.
    return "failed", lines[-1] if "Original Traceback" in message else " ".join(lines[:3])


def at_users_line(reason: str, log: str, otherwise: list[Any] | None) -> str:
    """Add the innermost line of the user's own code, from a traceback or from dumped stacks."""

    def theirs(pattern: str) -> list[tuple[str, str]]:
        return [
            (file, line)
            for file, line in re.findall(pattern, log, re.MULTILINE)
            if not file.startswith(NOT_THE_USERS) and f"-packages{os.sep}" not in file
        ]

    raised, dumped = (
        theirs(r'File "(.+)", line (\d+)(?:,|$)'),
        theirs(r'File "(.+)", line (\d+) in '),
    )
    for file, line in raised[-1:] or dumped[:1] or ([tuple(otherwise)] if otherwise else []):
        code = linecache.getline(file, int(line)).strip()[:120]
        return f"{reason[:360]}, at {os.path.basename(file)}:{line}{f': {code}' if code else ''}"
    return reason


def without_paths(text: str) -> str:
    """Cut each absolute path in the text down to its file name, as stored results are shared."""
    text = re.sub(r"""(['"])(?:/|[A-Za-z]:\\)[^'"]*[/\\]([^'"/\\]*)\1""", r"\1\2\1", text)
    return re.sub(r"(?<![\w.)/])(?!/dev/shm\b)(?:/|[A-Za-z]:\\)(?:[^\s/\\]+[/\\])+", "", text)[
        :LONGEST_REASON
    ]

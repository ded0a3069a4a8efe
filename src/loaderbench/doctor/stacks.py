"""Stacks of other processes, through py-spy, which reads them without stopping the process."""

import shutil
import subprocess
import sysconfig
from pathlib import Path

PROFILE_S = 2


def _py_spy(*arguments: str) -> list[str] | None:
    program = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    return [program, *arguments, "--nonblocking", "--full-filenames"] if program else None


def dump(pid: int) -> str:
    """The main thread's stack, innermost line first, or '' if the system forbids a look."""
    command = _py_spy("dump", "--pid", str(pid))
    if not command:
        return ""
    text = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    threads = [part.splitlines()[1:] for part in text.split("\nThread ")[1:]]
    chosen = next((lines for lines in threads if any("_worker_loop" in n for n in lines)), [])
    return "\n".join(line.strip() for line in chosen)


def start_profile(pid: int, output: Path) -> "subprocess.Popen[bytes] | None":
    options = ["--duration", str(PROFILE_S), "--format", "raw", "--idle", "--output", str(output)]
    command = _py_spy("record", "--pid", str(pid), *options)
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) if command else None


def read_profile(output: Path) -> list[tuple[list[str], int]]:
    """The frames below torch's `fetch`, outermost first, with the number of samples."""
    stacks = []
    for line in output.read_text(errors="replace").splitlines() if output.exists() else []:
        stack, _, count = line.rpartition(" ")
        frames = stack.split(";")
        fetch = next((n for n, frame in enumerate(frames) if "_utils/fetch.py" in frame), None)
        if fetch is not None:
            stacks.append((frames[fetch:], int(count)))
    return stacks

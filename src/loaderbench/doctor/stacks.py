"""This module reads other processes' stacks through py-spy, which does not stop them."""

import json
import linecache
import os
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Iterable
from itertools import dropwhile
from pathlib import Path

from loaderbench.doctor.agent.census import is_users

PROFILE_S, PROFILE_RATE = 2, 200
FRAME = re.compile(r"(.*) \((.*):(\d+)\)")
"""This pattern matches a function, its file and its line, as py-spy writes them."""
FETCHING = re.compile(r"_utils/fetch\.py|kit/loading/fetch\.py|^load \(.*kit/threads\.py", re.M)


def _py_spy(*arguments: str) -> list[str] | None:
    program = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    return [program, *arguments, "--nonblocking", "--full-filenames"] if program else None


def _dumped(pid: int, *options: str) -> str:
    if not (command := _py_spy("dump", "--pid", str(pid), *options)):
        return ""
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout


def dump(pid: int, *, of_the_main_thread: bool = False) -> str:
    """Return the stack of a thread in a fetch, innermost line first, or '' if none is seen."""
    for thread in _dumped(pid).split("\nThread ")[1:]:
        heading, *frames = thread.splitlines()
        stack = "\n".join(map(str.strip, frames))
        if heading.startswith(f"{pid} ") if of_the_main_thread else FETCHING.search(stack):
            return stack
    return ""


def sample_being_read(pid: int) -> str:
    """Return the index and file of the sample being read, as far as `__getitem__` shows them.

    They come from the local variables of the user's code.
    """
    try:
        threads = json.loads(_dumped(pid, "--json", "--locals"))
    except ValueError:
        return ""
    for thread in threads:
        own = [frame for frame in reversed(thread["frames"]) if is_users(frame["filename"])]
        inside = list(dropwhile(lambda frame: not frame["name"].endswith("__getitem__"), own))
        if inside:
            index = [one["repr"] for one in inside[0]["locals"] if one["arg"]][1:2]
            shown = (one["repr"] or "" for frame in inside for one in frame["locals"])
            texts = (text[1:-1] for text in shown if text.startswith('"'))
            # Only files that exist, as other variables may hold a password or a person's address.
            paths = {text: Path(f"/proc/{pid}/cwd", text) for text in texts}
            files = [t for t, path in paths.items() if os.path.exists(path) and not path.is_dir()]
            return ", ".join([f"sample {one}" for one in index if str(one).isdigit()] + files[-1:])
    return ""


def start_profile(pid: int, output: Path) -> "subprocess.Popen[bytes] | None":
    options = ["--duration", str(PROFILE_S), "--format", "raw", "--idle", "--output", str(output)]
    options += ["--rate", str(PROFILE_RATE)]
    command = _py_spy("record", "--pid", str(pid), *options)
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) if command else None


def read_profile(output: Path) -> list[tuple[list[str], int]]:
    """Return each stack below torch's `fetch`, outermost frame first, with its sample count."""
    stacks = []
    for line in output.read_text(errors="replace").splitlines() if output.exists() else []:
        stack, _, count = line.rpartition(" ")
        frames = stack.split(";")
        fetch = next((n for n, frame in enumerate(frames) if FETCHING.search(frame)), None)
        if fetch is not None:
            stacks.append((frames[fetch:], int(count)))
    return stacks


def sleeps_on_a_lock(pid: int) -> bool:
    """Return whether a process sleeps on a lock, or True if the kernel does not say."""
    try:
        waits_in = Path(f"/proc/{pid}/wchan").read_text()
    except OSError:
        return True
    return waits_in in ("", "0") or "futex" in waits_in


def own_code(frames: Iterable[str]) -> dict[str, str]:
    """Map each of the user's frames to the code on its line.

    The code is read at once, so that a capture can be diagnosed after the script has changed.
    """
    found = filter(None, map(FRAME.fullmatch, set(frames)))
    return {f[0]: linecache.getline(f[2], int(f[3])).strip() for f in found if is_users(f[2])}

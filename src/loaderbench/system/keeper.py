"""This module runs a command so that nothing of it outlives its starter, even after `kill -9`.

The keeper is a small process between the two, in a session of its own. When the command ends, the
starter dies or SIGTERM arrives, it kills every descendant and removes what they left behind.
"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import psutil

JANITORS = ("multiprocessing.resource_tracker", "torch_shm_manager")
"""These helper processes unlink shared memory once its users are dead, so they die last."""
JANITOR_GRACE_S = 1
PR_SET_CHILD_SUBREAPER = 36
LONGEST_TMPDIR = 32
"""TMPDIR may be this many bytes long, so that the paths of sockets in it fit.

A socket's path has at most 107 bytes, of which Ray's names take about 70 and torch's 32.
"""
SHORT_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")


def adopt_orphans() -> None:
    """Keep descendants in this process's tree when their own parents die."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


@contextmanager
def supervised(
    command: Sequence[str], *, remove: Path | None = None, own_temporary: bool = True, **popen: Any
) -> Iterator["subprocess.Popen[Any]"]:
    """Yield the keeper. It exits as the command did, or with 128 plus the signal that killed it.

    With `own_temporary`, the command gets a TMPDIR that is removed with it.
    """
    keeper = [
        sys.executable,
        "-m",
        __name__,
        str(os.getpid()),
        str(remove or ""),
        "1" if own_temporary else "",
    ]
    process = subprocess.Popen([*keeper, *command], start_new_session=True, **popen)
    try:
        yield process
    finally:
        if process.poll() is None and sys.platform == "win32":  # there, terminate() is final
            _kill_descendants(psutil.Process(process.pid), [])
        process.terminate()
        process.wait()


@contextmanager
def kept_folder() -> Iterator[Path]:
    """Yield a temporary folder that is removed even if this process is killed."""
    with tempfile.TemporaryDirectory(prefix="loaderbench-", ignore_cleanup_errors=True) as folder:
        idle = [sys.executable, "-c", "import time; time.sleep(1e9)"]
        with supervised(idle, remove=Path(folder), own_temporary=False):
            yield Path(folder).resolve()


def is_janitor(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return any(name in " ".join(process.cmdline()[:4]) for name in JANITORS)
    return False


def _kill_descendants(root: psutil.Process, known: list[psutil.Process]) -> set[int]:
    killed = set()
    grace_ends = time.monotonic() + JANITOR_GRACE_S
    # Parents first: a supervisor that saw its trial die would store that as the case's failure.
    while known := list(dict.fromkeys([*root.children(recursive=True), *known])):
        for process in known:
            if time.monotonic() > grace_ends or not is_janitor(process):
                killed.add(process.pid)
                with suppress(psutil.Error):
                    process.kill()
        known = psutil.wait_procs(known, timeout=0.02)[1]
        if time.monotonic() > grace_ends + 30:  # stuck in the kernel, or not ours to kill
            break
    return killed


@contextmanager
def _short_temporary() -> Iterator[str]:
    """Yield a new temporary folder, by a path that is short enough for sockets.

    The folder itself is in TMPDIR, on whose disk a scheduler wants it.
    """
    with ExitStack() as stack:
        path = tempfile.mkdtemp(prefix="lb")
        stack.callback(shutil.rmtree, path, ignore_errors=True)
        for folder in SHORT_FOLDERS:
            if len(os.fsencode(path)) > LONGEST_TMPDIR:
                with suppress(OSError):
                    link = Path(folder, os.path.basename(path))
                    link.symlink_to(path)
                    stack.callback(link.unlink, missing_ok=True)
                    path = str(link)
        yield path


def _keep(
    starter_pid: int, remove: str, temporary: str, command: list[str], stopped: list[bool]
) -> int:
    adopt_orphans()
    me = psutil.Process()
    known: list[psutil.Process] = []
    child = subprocess.Popen(command, env=os.environ | ({"TMPDIR": temporary} if temporary else {}))
    try:
        with suppress(psutil.NoSuchProcess):
            starter = psutil.Process(starter_pid)
            while child.poll() is None and not stopped and _lives(starter):
                if sys.platform != "linux":  # orphans leave the tree, so remember them
                    known = me.children(recursive=True) or known
                time.sleep(0.05)
        code = child.poll()
    finally:
        for pid in _kill_descendants(me, known) | {child.pid}:
            for path in Path("/dev/shm").glob(f"torch_{pid}_*"):
                path.unlink(missing_ok=True)
        if remove:
            shutil.rmtree(remove, ignore_errors=True)
    return 128 + signal.SIGTERM if code is None else code if code >= 0 else 128 - code


def _lives(starter: psutil.Process) -> bool:
    return starter.is_running() if sys.platform == "win32" else os.getppid() == starter.pid


def main(starter_pid: str, remove: str, own_temporary: str, *command: str) -> int:
    stopped: list[bool] = []
    signal.signal(signal.SIGTERM, lambda *_: stopped.append(True))
    with _short_temporary() if own_temporary else nullcontext("") as temporary:
        return _keep(int(starter_pid), remove, temporary, list(command), stopped)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

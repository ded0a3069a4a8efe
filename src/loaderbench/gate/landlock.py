"""This module calls Linux's Landlock, with which an unprivileged process gives up file access."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
"""These are the numbers of the system calls, which are the same on x86-64 and ARM."""
ASK_VERSION, PATH_BENEATH, PR_SET_NO_NEW_PRIVS = 1, 1, 38
WRITE_FILE, READ_FILE, REFER, TRUNCATE = 1 << 1, 1 << 2, 1 << 13, 1 << 14
MAKE_AND_REMOVE = sum(1 << bit for bit in range(4, 13))


def _call(function: str, *arguments: int | bytes) -> int:
    words = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result


def version() -> int:
    """Return the version of this kernel's Landlock, or 0 if it has none."""
    if sys.platform == "linux":
        with suppress(OSError):
            return _call("syscall", CREATE_RULESET, 0, 0, ASK_VERSION)
    return 0


def _everything_but(files: list[str]) -> Iterator[Path]:
    """Yield the entries beside these files and their folders, as a rule can only allow."""
    folders = {folder for file in files for folder in Path(file).parents}
    closed = folders | set(map(Path, files))
    for folder in folders:
        with suppress(OSError):
            yield from (one for one in folder.iterdir() if one not in closed)


def _allow(ruleset: int, paths: Iterable[str | Path], rights: int) -> None:
    for path in paths:
        try:
            handle = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:  # it has gone, or is closed to this user anyway
            continue
        _call("syscall", ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, handle), 0)
        os.close(handle)


def confine(writable: list[str], unreadable: list[str]) -> None:
    """Let this process and its children write only to some folders, and not read some files."""
    rights = WRITE_FILE | MAKE_AND_REMOVE
    if version() >= 2:
        rights |= REFER
    if version() >= 3:
        rights |= TRUNCATE
    if unreadable:
        rights |= READ_FILE
    ruleset = _call("syscall", CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    _allow(ruleset, map(os.path.realpath, writable), rights)
    _allow(ruleset, _everything_but(unreadable), READ_FILE)
    _call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("syscall", RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)

"""This module follows what Python code does with files, inside each process of a gate's side.

Before a write through a link of the mirror, the side gets its own copy. A write elsewhere is
refused with a reason. Compiled code passes by this guard, and is stopped by Landlock.
"""

import errno
import fcntl
import functools
import json
import os
import pathlib
import sys
import threading
from collections.abc import Callable
from typing import Any

from loaderbench.gate import links
from loaderbench.gate.side import Side, is_within

WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
CHANGES: dict[str, list[tuple[str, int, int | None]]] = {
    "os.mkdir": [("folder", 0, 2)],
    "shutil.rmtree": [("folder", 0, None)],
    "os.remove": [("entry", 0, 1)],
    "os.rmdir": [("entry", 0, 1)],
    "os.rename": [("entry", 0, 2), ("entry", 1, 3)],
    "os.link": [("entry", 1, 3)],
    "os.symlink": [("entry", 1, 2)],
    "os.truncate": [("file", 0, None)],
    "os.chmod": [("file", 0, 2)],
    "os.chown": [("file", 0, 3)],
    "os.utime": [("file", 0, 3)],
}
"""This maps each audit event to what it changes, and the positions of its path and `dir_fd`."""
USES = {
    "os.listdir": "listed",
    "os.scandir": "listed",
    "ctypes.dlopen": "code",
    "subprocess.Popen": "code",
}
EVENTS = frozenset(["open", *CHANGES, *USES])


def _absolute(path: Any, folder_handle: int | None = None) -> str | None:
    """Return the absolute form of a path, or None for a file descriptor."""
    if not isinstance(path, str | bytes | os.PathLike):
        return None
    if folder_handle is None or folder_handle < 0:
        return os.path.abspath(os.fsdecode(path))
    folder = os.path.realpath(f"/proc/self/fd/{folder_handle}")
    return os.path.normpath(os.path.join(folder, os.fsdecode(path)))


class FileGuard:
    def __init__(self, side: Side, writable: list[str]) -> None:
        self.side, self.writable = side, writable
        self._hidden = set(side.hidden)
        self._noted: set[tuple[str, str]] = set()
        self._thread = threading.local()

    def install(self) -> None:
        sys.addaudithook(self._audit)
        if not self.side.is_watched:
            return
        for name in ("stat", "access"):  # Python has no audit event for these
            original = getattr(os, name)
            setattr(os, name, wrapper := functools.partial(self._asking, original))
            functools.update_wrapper(wrapper, original)
            for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                if original in able:
                    able.add(wrapper)
        if accessor := getattr(pathlib, "_NormalAccessor", None):  # Python 3.10 keeps its own
            accessor.stat = os.stat

    def note(self, use: str, path: str) -> None:
        if self.side.is_watched and (use, path) not in self._noted:
            self._noted.add((use, path))
            with open(self.side.log, "ab", buffering=0) as log:
                log.write(f"{json.dumps([use, path])}\n".encode())

    def _is_hidden(self, path: str) -> bool:
        if not self._hidden:
            return False
        return not self._hidden.isdisjoint([path, *map(str, pathlib.PurePath(path).parents)])

    def _asking(self, function: Callable[..., Any], path: Any, *more: Any, **options: Any) -> Any:
        is_ours = getattr(self._thread, "is_busy", False)
        if not is_ours and (place := _absolute(path, options.get("dir_fd"))):
            self.note("asked", place)
            if self._is_hidden(place):
                path = os.path.join(self.side.folder, "missing")
        return function(path, *more, **options)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in EVENTS or getattr(self._thread, "is_busy", False):
            return
        self._thread.is_busy = True
        try:
            self._follow(event, arguments)
        finally:
            self._thread.is_busy = False

    def _follow(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in CHANGES:
            for kind, position, handle in CHANGES[event]:
                if path := _absolute(arguments[position], arguments[handle] if handle else None):
                    self._prepare(kind, path)
        elif event == "open" and arguments[2] & WRITING:
            if (path := _absolute(arguments[0])) and path != self.side.log:
                is_emptied = arguments[2] & os.O_TRUNC
                self._prepare("emptied file" if is_emptied else "file", path)
                if not is_emptied:
                    self.note("read", path)
        elif self.side.is_watched and (path := _absolute(arguments[0])):
            use = USES.get(event, "code" if path.endswith(".py") else "read")
            caller = sys._getframe(1).f_back
            is_import = caller is not None and "importlib" in caller.f_code.co_filename
            if use != "listed" or not (is_import or path in sys.path):
                self.note(use, path)
            if self._is_hidden(path):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)

    def _prepare(self, kind: str, path: str) -> None:
        """Make a path of the mirror safe to change, and refuse to change one of the user's."""
        top = self.side.top
        if is_within(path, top):
            with open(f"{top}.lock", "w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)  # workers may write at the same time
                if kind == "entry":
                    links.own_folder(os.path.dirname(path), top)
                elif kind == "folder" or os.path.isdir(path):
                    links.own_folder(path, top)
                else:
                    links.own_file(path, top, keep_content=kind == "file")
            return
        folder, name = os.path.split(path)
        real = os.path.join(os.path.realpath(folder), name)
        is_there = kind == "folder" and os.path.isdir(path) and not self._is_hidden(path)
        if not (is_there or is_within(real, *self.writable)):
            self.note("refused", path)
            raise PermissionError(errno.EACCES, "Permission denied by the gate", path)

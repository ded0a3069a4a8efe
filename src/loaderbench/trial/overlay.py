"""This module makes Python run a patched copy of one of the user's files, under that file's name.

The user's file is left as it is. Run as a program, this module stands in for a patched script.
"""

import importlib.machinery
import importlib.util
import linecache
import os
import sys
import types
from typing import Any


def _compiled(path: str, copy: str) -> types.CodeType:
    with open(copy, "rb") as file:
        text = importlib.util.decode_source(file.read())
    # An entry without a time of change is never read from the disk again.
    linecache.cache[path] = len(text), None, [f"{line}\n" for line in text.split("\n")], path
    return compile(text, path, "exec", dont_inherit=True)


def on_import(original: str, copy: str) -> None:
    """Let an import of the file `original` run `copy`."""
    loader: Any = importlib.machinery.SourceFileLoader
    get_code = loader.get_code

    def patched_code(self: Any, name: str) -> Any:
        is_patched = os.path.realpath(self.path) == original
        return _compiled(self.path, copy) if is_patched else get_code(self, name)

    loader.get_code = patched_code


def at_start_up(original: str, copy: str) -> None:
    """Do as `on_import`. If Python is about to run `original` itself, start anew with `copy`."""
    on_import(original, copy)
    if os.path.realpath(sys.argv[0]) == original:
        options = sys.orig_argv[1 : -len(sys.argv)]
        os.execv(sys.executable, [sys.executable, *options, __file__, copy, *sys.argv])


def _run_as_the_script() -> None:
    copy, sys.argv = sys.argv[1], sys.argv[2:]
    script = types.ModuleType("__main__")
    script.__file__ = os.path.join(os.getcwd(), sys.argv[0])
    sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
    sys.modules["__main__"] = script
    exec(_compiled(script.__file__, copy), vars(script))


if __name__ == "__main__":
    _run_as_the_script()

"""This module makes Python import the repository's modules from a side's mirror.

It holds however the repository came to be importable: by a path, or by an editable install.
"""

import importlib.util
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from loaderbench.gate.side import Side, is_within


class Redirect:
    """This finder asks the others, moves their answer to the mirror, and notes each module."""

    def __init__(self, side: Side, note: Callable[[str, str], None]) -> None:
        self.side, self.note = side, note
        environments = map(os.path.realpath, (sys.prefix, sys.base_prefix))
        self.foreign = [side.folder]
        self.foreign += [path for path in environments if not is_within(side.root, path)]

    def install(self) -> None:
        sys.path += filter(None, map(self.moved, list(sys.path)))  # for modules that have gone
        sys.meta_path.insert(0, self)

    def moved(self, path: str) -> str | None:
        """Return a path's place in the mirror, or None if it is not the repository's own.

        An environment inside the repository is not its own.
        """
        real = os.path.realpath(path)
        if is_within(real, self.side.root) and not is_within(real, *self.foreign):
            return self.side.mirrored(real)
        return None

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] == "loaderbench":  # both sides have to talk to one supervisor
            return None
        finders = (one for one in sys.meta_path if one is not self and hasattr(one, "find_spec"))
        found = next(filter(None, (one.find_spec(name, path, target) for one in finders)), None)
        spec = self._in_the_mirror(name, found) if found else None
        if spec and spec.has_location and spec.origin:
            self.note("code", os.path.abspath(spec.origin))
        return spec

    def _in_the_mirror(self, name: str, spec: ModuleSpec) -> ModuleSpec | None:
        if spec.has_location and spec.origin and (file := self.moved(spec.origin)):
            if os.path.lexists(file):
                return importlib.util.spec_from_file_location(name, file)
            is_package = spec.submodule_search_locations is not None
            folder = os.path.dirname(os.path.dirname(file) if is_package else file)
            if other_form := PathFinder.find_spec(name, [folder]):
                return other_form
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        if spec.submodule_search_locations and not spec.has_location:
            folders = list(spec.submodule_search_locations)
            if any(map(self.moved, folders)):
                spec.submodule_search_locations = [self.moved(one) or one for one in folders]
        return spec

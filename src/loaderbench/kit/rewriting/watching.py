"""This module finds the attributes and globals that code reads, and notices when one changes."""

import dis
import functools
import types
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from loaderbench.kit.loading.rngs import attributes, codes_in, is_users_module

PLAIN = bool, int, float, str, bytes, type(None), PurePath
DEEPEST = 5
MOST_ITEMS = 64
"""The items of a list or dict are watched up to this length, and only its identity beyond."""
_MISSING = object()


@dataclass(frozen=True)
class Names:
    attributes: frozenset[str]
    globals: frozenset[str]
    assigned: frozenset[str]
    """The code assigns to attributes of these names."""


@functools.cache
def names_in(code: types.CodeType) -> Names:
    instructions = [one for inner in codes_in(code) for one in dis.get_instructions(inner)]

    def of(*operations: str) -> frozenset[str]:
        return frozenset(one.argval for one in instructions if one.opname in operations)

    loads = of("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
    return Names(loads, of("LOAD_GLOBAL"), of("STORE_ATTR"))


def is_plain(value: Any) -> bool:
    if type(value) in (tuple, list):
        return len(value) <= MOST_ITEMS and all(map(is_plain, value))
    return isinstance(value, PLAIN)


def _items(value: Any) -> list[Any] | None:
    if type(value) in (list, dict) and len(value) <= MOST_ITEMS:
        return [*value, *value.values()] if type(value) is dict else list(value)
    return None


def _is_same(now: Any, then: Any) -> bool:
    return now is then or (type(now) is type(then) and is_plain(now) and now == then)


@dataclass
class Entry:
    namespace: dict[str, Any]
    name: str
    value: Any
    items: list[Any] | None
    is_global: bool

    def has_changed(self) -> bool:
        now = self.namespace.get(self.name, _MISSING)
        if not _is_same(now, self.value):
            return True
        if self.items is None:
            return False
        items = _items(now)
        if items is None or len(items) != len(self.items):
            return True
        return not all(map(_is_same, items, self.items))


class Watch:
    """A watch holds the values that some attributes and globals had when it was made."""

    def __init__(self) -> None:
        self.entries: dict[tuple[int, str], Entry] = {}
        self.assigned: set[str] = set()
        """The code itself assigns to these attributes, as one that opens a file on first use."""
        self.read: set[str] = set()
        """The code reads attributes of these names, whether or not they exist yet."""
        self._followed: set[tuple[int, int]] = set()

    def add(self, namespace: dict[str, Any], name: str, *, is_global: bool = False) -> None:
        value = namespace.get(name, _MISSING)
        entry = Entry(namespace, name, value, _items(value), is_global)
        self.entries.setdefault((id(namespace), name), entry)

    def include(self, other: "Watch") -> None:
        self.entries |= other.entries
        self.assigned |= other.assigned

    def forget(self, names: Iterable[str]) -> None:
        """Stop watching the attributes that have these names."""
        names = set(names)
        self.entries = {
            key: one for key, one in self.entries.items() if one.is_global or one.name not in names
        }

    def first_change(self) -> str:
        """Return the name of something that has changed, or ''."""
        for entry in self.entries.values():
            if entry.has_changed():
                return entry.name
        return ""

    def follow_function(self, function: types.FunctionType, owner: Any, depth: int = 0) -> None:
        """Watch what a function reads of its owner and, if it is the user's, of its globals."""
        if depth > DEEPEST or (id(function), id(owner)) in self._followed:
            return
        self._followed.add((id(function), id(owner)))
        names = names_in(function.__code__)
        self.assigned |= names.assigned
        self.read |= names.attributes
        self._follow_value(owner, names, depth, may_be_called=False)
        if is_users_module(function.__globals__.get("__name__")):
            for name in names.globals & function.__globals__.keys():
                self.add(function.__globals__, name, is_global=True)
                self._follow_value(function.__globals__[name], names, depth + 1)

    def follow_transform(self, transform: Any, depth: int = 0) -> None:
        """Watch a transform's settings, but not what a library keeps of its seeds and draws."""
        if isinstance(transform, types.FunctionType):
            self.follow_function(transform, None, depth)
            return
        is_users = is_users_module(type(transform).__module__)
        for name, value in attributes(transform).items():
            if isinstance(value, types.FunctionType):
                self.follow_function(value, None, depth + 1)
            elif is_plain(value) and (is_users or not (name.startswith("_") or name == "seed")):
                self.add(attributes(transform), name)
        if is_users:
            self._follow_methods(transform, ("__call__", "forward", "transform", "apply"), depth)

    def _follow_methods(self, owner: Any, names: Iterable[str], depth: int) -> None:
        for kind in type(owner).__mro__:
            for member in map(vars(kind).get, names):
                function = member.fget if isinstance(member, property) else member
                function = getattr(function, "__func__", function)
                if isinstance(function, types.FunctionType):
                    self.follow_function(function, owner, depth + 1)

    def _follow_value(
        self, value: Any, names: Names, depth: int, *, may_be_called: bool = True
    ) -> None:
        if depth > DEEPEST or isinstance(value, PLAIN):
            return
        if isinstance(value, types.ModuleType | type):
            module = value.__module__ if isinstance(value, type) else value.__name__
            if not is_users_module(module):
                return
        elif isinstance(value, types.MethodType):
            if isinstance(value.__func__, types.FunctionType):
                self.follow_function(value.__func__, value.__self__, depth)
        elif may_be_called and callable(value):
            self.follow_transform(value, depth)
        elif not may_be_called or is_users_module(type(value).__module__):
            self._follow_methods(value, names.attributes, depth)
        namespace = attributes(value)
        for name in names.attributes & namespace.keys():
            self.add(namespace, name)
            self._follow_value(namespace[name], names, depth + 1)

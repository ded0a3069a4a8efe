"""This module finds the attributes and globals that a script assigns to while it trains.

A step that reads one of them depends on the epoch, even if it changes only in the last ones. No
short run could show that, so it is read from the code.
"""

import ast
import linecache
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from loaderbench.kit.loading.rngs import attributes, is_users_module
from loaderbench.kit.rewriting.watching import Entry, Watch, is_plain

_SET_UP = "__init__", "__post_init__", "__setstate__", "__new__"


@dataclass(frozen=True)
class _Context:
    kind: str = ""
    function: ast.FunctionDef | None = None
    is_in_loop: bool = False
    may_train: bool = False
    """This is true in a module that is running, or that defines the Dataset."""
    tested: frozenset[str] = frozenset()
    """The enclosing `if` statements ask whether these attributes have a value yet."""


def _asked_for(test: ast.expr) -> Iterator[str]:
    for node in ast.walk(test):
        match node:
            case ast.Compare(ast.Attribute(attr=name), [ast.Is()], [ast.Constant(None)]):
                yield name
            case ast.UnaryOp(ast.Not(), ast.Call(ast.Name("hasattr"), [_, ast.Constant(name)])):
                yield str(name)


@dataclass
class Changing:
    """This class holds the names that the user's code assigns to again and again."""

    classes: set[str]
    """An assignment to `self` counts in these classes, through which a sample goes."""
    attributes: set[str] = field(default_factory=set)
    globals: set[tuple[int, str]] = field(default_factory=set)

    def _note_attribute(self, node: ast.Attribute, context: _Context) -> None:
        function = context.function
        if isinstance(node.value, ast.Name) and node.value.id == "self":
            is_later = function and function.name not in _SET_UP and context.kind in self.classes
        else:
            is_for_an_epoch = function and "epoch" in function.name.lower()
            is_later = is_for_an_epoch or (context.is_in_loop and context.may_train)
        if is_later and node.attr not in context.tested:
            self.attributes.add(node.attr)

    def scan(self, node: ast.AST, namespace: int, context: _Context) -> None:
        inner = vars(context).copy()
        match node:
            case ast.ClassDef(name):
                inner["kind"] = name
            case ast.FunctionDef():
                inner |= {"function": node, "is_in_loop": False}
            case ast.For() | ast.While():
                inner["is_in_loop"] = True
            case ast.If(test):
                inner["tested"] = context.tested | set(_asked_for(test))
            case ast.Global(names):
                self.globals |= {(namespace, name) for name in names}
            case ast.Name(name, ast.Store()) if context.is_in_loop and not context.function:
                self.globals.add((namespace, name))
            case ast.Attribute(ctx=ast.Store()):
                self._note_attribute(node, context)
        for child in ast.iter_child_nodes(node):
            self.scan(child, namespace, _Context(**inner))

    def _has(self, entry: Entry) -> bool:
        if entry.is_global:
            return (id(entry.namespace), entry.name) in self.globals
        return entry.name in self.attributes

    def reaches(self, watch: Watch, *, also_data: bool = False) -> bool:
        """Tell whether the script changes a setting or a transform that is in the watch.

        Arrays and lists count only with `also_data`, as a model's `.data` has the same name.
        """
        return any(
            self._has(one) and (also_data or is_plain(one.value) or callable(one.value))
            for one in watch.entries.values()
        )


def in_the_script(objects: list[Any]) -> Changing:
    """Read the user's modules. `objects` are the Dataset and its transforms."""
    kinds = {kind for one in objects for kind in type(one).__mro__}
    found = Changing({kind.__name__ for kind in kinds})
    own_modules = {kind.__module__ for kind in type(objects[0]).__mro__}
    running = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None)}
    for name, module in list(sys.modules.items()):
        file = attributes(module).get("__file__")
        is_ours = name.lstrip("_").startswith("loaderbench")
        if isinstance(file, str) and not is_ours and (is_users_module(name) or name in own_modules):
            with suppress(SyntaxError, ValueError, RecursionError):
                tree = ast.parse("".join(linecache.getlines(file)))
                found.scan(
                    tree,
                    id(vars(module)),
                    _Context(may_train=name in {*own_modules, *running, "__main__"}),
                )
    return found

"""This module compiles each statement of a method into a function of its own.

Such a function has the method's globals, closure, file and line numbers, so it behaves and fails
as the statement does in its place. Its local variables come from a dict, and go back into it.
"""

import ast
import copy
import functools
import inspect
import linecache
import os
import types
from collections.abc import Callable, Iterator
from typing import Any

from loaderbench.kit.loading.rngs import codes_in
from loaderbench.kit.rewriting.pipeline import RESULT, Statement, Variables
from loaderbench.kit.rewriting.watching import Watch

SHARED_PREFIX = "_step_"
"""A variable with this prefix is ours, and is the same one in every method."""
_CANNOT_BE_SPLIT = ast.Yield, ast.YieldFrom, ast.Await, ast.Global, ast.Nonlocal
_FRAME_READERS = {"locals", "vars", "eval", "exec"}
_FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda
UNKNOWN = object()


@functools.lru_cache(maxsize=16)
def _parsed(text: str, file: str) -> tuple[ast.Module, list[types.CodeType]]:
    tree = ast.parse(text, file)
    return tree, list(codes_in(compile(tree, file, "exec", dont_inherit=True)))


def _definition(function: types.FunctionType) -> tuple[ast.FunctionDef, str] | None:
    """Return a function's syntax and its file's text, if that text is what the function runs."""
    code = function.__code__
    file = function.__globals__.get("__file__") or code.co_filename
    text = "".join(linecache.getlines(file, function.__globals__))
    try:
        tree, codes = _parsed(text, file)
    except (SyntaxError, ValueError):  # the file is being edited
        return None
    place = code.co_name, code.co_firstlineno
    for node in ast.walk(tree) if code in codes else ():
        if isinstance(node, ast.FunctionDef) and (node.name, node.lineno) == place:
            return node, text
    return None


def without_seeding(function: Any) -> Any:
    """Return a method without the wrapper by which a check of loaderbench seeds each sample."""
    return function.__wrapped__ if getattr(function, "is_seeded", False) else function


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Yield a node and all below it, except what belongs to a function that is defined there."""
    yield node
    if not isinstance(node, _FUNCTIONS):
        for child in ast.iter_child_nodes(node):
            yield from own_nodes(child)


def _bound_names(node: ast.AST) -> Iterator[str]:
    for one in own_nodes(node):
        if isinstance(one, ast.Name) and not isinstance(one.ctx, ast.Load):
            yield one.id
        elif isinstance(one, ast.alias):
            yield one.asname or one.name.partition(".")[0]
        else:  # a definition, an exception or a pattern
            yield from filter(None, [getattr(one, "name", None), getattr(one, "rest", None)])


def _root(node: ast.AST) -> ast.AST:
    return _root(node.value) if isinstance(node, ast.Attribute | ast.Subscript) else node


class _Returns(ast.NodeTransformer):
    """This transformer makes each `return` leave its value among the variables."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node

    def visit_Return(self, node: ast.Return) -> list[ast.stmt]:
        [store] = _statements(f"_step_variables[{RESULT!r}] = None", node)
        assert isinstance(store, ast.Assign)
        store.value = node.value or store.value
        return [store, ast.copy_location(ast.Return(None), node)]


def _statements(text: str, beside: ast.AST) -> list[ast.stmt]:
    tree = ast.parse(text)
    for node in ast.walk(tree):
        ast.copy_location(node, beside)
    return tree.body


def assignment(name: str, value: ast.expr) -> ast.stmt:
    target = ast.copy_location(ast.Name(name, ast.Store()), value)
    return ast.fix_missing_locations(ast.copy_location(ast.Assign([target], value), value))


class Scope:
    """A scope is one call of a method. `prefix` keeps its variables apart from other calls'."""

    def __init__(
        self,
        function: types.FunctionType,
        owner: Any,
        prefix: str,
        node: ast.FunctionDef,
        text: str,
    ) -> None:
        self.function, self.owner, self.prefix = function, owner, prefix
        self.node, self.text = node, text
        code = function.__code__
        self.self_name = code.co_varnames[0]
        self.locals = {*code.co_varnames, *code.co_cellvars} - {self.self_name}
        self.cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))

    @classmethod
    def of(cls, function: Any, owner: Any, prefix: str) -> "Scope | None":
        """Return the scope of a method, or None if its statements cannot run one by one."""
        function = without_seeding(function)
        if not isinstance(function, types.FunctionType) or hasattr(function, "__wrapped__"):
            return None
        code = function.__code__
        takes_any = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
        if takes_any or not code.co_argcount or _FRAME_READERS & set(code.co_names):
            return None
        if not (found := _definition(function)):
            return None
        if any(isinstance(node, _CANNOT_BE_SPLIT) for node in ast.walk(found[0])):
            return None
        if any(code.co_varnames[0] in _bound_names(node) for node in found[0].body):
            return None
        return cls(function, owner, prefix, *found)

    def key(self, name: str) -> str:
        return name if name.startswith(SHARED_PREFIX) else f"{self.prefix}{name}"

    def _is_variable(self, name: str) -> bool:
        return name in self.locals or name.startswith(SHARED_PREFIX)

    def first_line(self, node: ast.AST) -> str:
        return (ast.get_source_segment(self.text, node) or "").partition("\n")[0].strip()

    def value_of(self, node: ast.expr, watch: Watch) -> Any:
        """Return the value of a name such as `self.transform`, without running any code.

        It is UNKNOWN if it depends on the sample, or is computed by a property.
        """
        if isinstance(node, ast.Name):
            if node.id == self.self_name:
                return self.owner
            if self._is_variable(node.id) or node.id in self.cells:
                return UNKNOWN
            watch.add(self.function.__globals__, node.id, is_global=True)
            return self.function.__globals__.get(node.id, UNKNOWN)
        if not isinstance(node, ast.Attribute):
            return UNKNOWN
        if (holder := self.value_of(node.value, watch)) is UNKNOWN:
            return UNKNOWN
        if isinstance(getattr(holder, "__dict__", None), dict):
            watch.add(vars(holder), node.attr)
        value = inspect.getattr_static(holder, node.attr, UNKNOWN)
        is_stored = node.attr in getattr(holder, "__dict__", ())
        return value if is_stored or not hasattr(value, "__get__") else UNKNOWN

    def _compiled(self, body: list[ast.stmt], beside: ast.AST) -> Any:
        """Return a function of the owner and the variables, made inside a class of the same name.

        That class gives private names their prefix, and `super()` its meaning.
        """
        qualified = self.function.__qualname__.split(".")
        kind = qualified[-2] if qualified[1:] and qualified[-2].isidentifier() else "_"
        free = ", ".join(name for name in self.cells if name != "__class__")
        shell = (
            f"def outer({free}):\n class {kind}:\n"
            f"  def {self.node.name}({self.self_name}, _step_variables): pass\n global {kind}"
        )
        outer: Any = _statements(shell, beside)[0]
        definition, declaration = outer.body
        definition.body[0].body = body
        outer.body = [definition] if kind in self.cells else [declaration, definition]
        module = ast.fix_missing_locations(ast.Module([outer], []))
        codes = codes_in(compile(module, self.function.__code__.co_filename, "exec"))
        code = next(one for one in codes if one.co_varnames[1:2] == ("_step_variables",))
        closure = tuple(self.cells[name] for name in code.co_freevars)
        return types.FunctionType(code, self.function.__globals__, closure=closure)

    def evaluate(self, node: ast.expr) -> Any:
        return self._compiled([ast.copy_location(ast.Return(node), node)], node)(self.owner, {})

    def statement(self, node: ast.stmt, name: str) -> Statement:
        written = set(filter(self._is_variable, _bound_names(node)))
        names = (one for one in ast.walk(node) if isinstance(one, ast.Name))
        read = set(filter(self._is_variable, (n.id for n in names if isinstance(n.ctx, ast.Load))))
        if not (isinstance(node, ast.Assign) and _always_assigns(node)):
            read |= written  # which may keep their earlier values
        before = [
            f"if {self.key(one)!r} in _step_variables: {one} = _step_variables[{self.key(one)!r}]"
            for one in read
        ]
        after = [
            f"try: _step_variables[{self.key(one)!r}] = {one}\n"
            f"except NameError: _step_variables.pop({self.key(one)!r}, None)"
            for one in written
        ]
        own = _Returns().visit(ast.Module([copy.deepcopy(node)], [])).body
        ends = (_statements("\n".join(lines), node) for lines in (before, after))
        function = self._compiled([*next(ends), *own, *next(ends)], node)
        watch = Watch()
        watch.follow_function(function, self.owner)
        writes = set(map(self.key, written))
        if any(isinstance(one, ast.Return) for one in own_nodes(node)):
            writes.add(RESULT)
        run: Callable[[Variables], None] = types.MethodType(function, self.owner)
        place = f"{os.path.basename(self.function.__code__.co_filename)}:{node.lineno}"
        fields = frozenset(map(self.key, read)), frozenset(writes), run, place, watch
        return Statement(name, *fields, node=node, scope=self, changes_state=self._stores(node))

    def _stores(self, node: ast.stmt) -> bool:
        """Tell whether a statement assigns to the Dataset or a global, unless it has failed."""
        handlers = (one for one in own_nodes(node) if isinstance(one, ast.ExceptHandler))
        after_an_error = {one for handler in handlers for one in own_nodes(handler)}
        targets = (
            _root(one)
            for one in set(own_nodes(node)) - after_an_error
            if isinstance(one, ast.Attribute | ast.Subscript) and not isinstance(one.ctx, ast.Load)
        )
        return any(isinstance(one, ast.Name) and not self._is_variable(one.id) for one in targets)


def _always_assigns(node: ast.Assign) -> bool:
    return not any(isinstance(one, ast.NamedExpr | ast.comprehension) for one in ast.walk(node))

"""This module finds the steps of a Dataset: its statements, and those of what they call.

It goes into the Dataset's other methods, and into the `Compose` of torchvision, timm,
Albumentations and MONAI, which all keep a list called `transforms` and apply it in order.
"""

import ast
import copy
import inspect
import itertools
import types
from collections.abc import Iterator
from typing import Any

from loaderbench.kit.rewriting.pipeline import (
    INDEX,
    RESULT,
    ComposeCall,
    Pipeline,
    Step,
    Transform,
    Variables,
)
from loaderbench.kit.rewriting.statements import (
    SHARED_PREFIX,
    Scope,
    assignment,
    own_nodes,
    without_seeding,
)
from loaderbench.kit.rewriting.watching import PLAIN, Watch

DEEPEST = 3
_SIMPLE = ast.Assign, ast.AnnAssign, ast.Return, ast.Expr
_CONDITIONAL = ast.IfExp, ast.BoolOp, ast.Lambda
_CONDITIONAL += ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp  # type: ignore[assignment]
_COMPOSING_LIBRARIES = "torchvision", "albumentations", "monai"


def _is_compose(value: Any) -> bool:
    """Tell whether a value does nothing but apply all its transforms in order."""
    kind = type(value)
    is_known = kind.__name__ == "Compose" and kind.__module__.startswith(_COMPOSING_LIBRARIES)
    return is_known and getattr(value, "p", 1) == 1 and not getattr(value, "lazy", False)


def _certain_calls(node: ast.AST) -> Iterator[ast.Call]:
    """Yield the calls that run whenever a statement does, in the order in which they run."""
    if not isinstance(node, _CONDITIONAL):
        for child in ast.iter_child_nodes(node):
            yield from _certain_calls(child)
        if isinstance(node, ast.Call):
            yield node


def _with_node_replaced(root: ast.stmt, old: ast.AST, new: ast.AST) -> ast.stmt:
    return copy.deepcopy(root, {id(old): ast.copy_location(new, old)})


def _does_work(node: ast.AST) -> bool:
    """Tell whether a statement does more than pass on the variables that it is given."""
    passing = ast.Name, ast.Tuple, ast.Dict, ast.Constant, ast.expr_context, ast.stmt
    return not all(isinstance(one, passing) for one in ast.walk(node))


def _transform_name(transform: Any) -> str:
    return getattr(transform, "__name__", type(transform).__name__)


class _Parser:
    def __init__(self, dataset: Any) -> None:
        self.dataset, self.watch = dataset, Watch()
        self.steps: list[Step] = []
        self._numbers = itertools.count(1)
        self._open: list[types.FunctionType] = []
        self._assigned: set[str] = set()

    def _variable(self) -> str:
        return f"{SHARED_PREFIX}{next(self._numbers)}"

    def _scope(self, function: Any) -> Scope | None:
        if without_seeding(function) in self._open or len(self._open) > DEEPEST:
            return None
        return Scope.of(function, self.dataset, f"{next(self._numbers)}.")

    def _decided(self, scope: Scope, test: ast.expr) -> bool | None:
        """Return the value of a test that is the same for every sample, or else None."""
        watch = Watch()

        def is_fixed(node: ast.AST) -> bool:
            if isinstance(node, ast.Name | ast.Attribute):
                value = scope.value_of(node, watch)
                return isinstance(value, PLAIN) or callable(value)
            kinds = ast.Compare, ast.BoolOp, ast.UnaryOp, ast.Constant
            is_operator = isinstance(node, ast.cmpop | ast.boolop | ast.unaryop)
            children = ast.iter_child_nodes(node)
            return is_operator or (isinstance(node, kinds) and all(map(is_fixed, children)))

        if not is_fixed(test) or self._assigned & {one.name for one in watch.entries.values()}:
            return None
        self.watch.include(watch)
        return bool(scope.evaluate(test))

    def add_body(self, scope: Scope, body: list[ast.stmt], result: str | None) -> bool:
        """Add a method's statements, and tell whether they end in a `return`.

        `result` is the variable that gets the method's value. None means that it is the sample.
        """
        for node in body:
            if isinstance(node, ast.If) and (taken := self._decided(scope, node.test)) is not None:
                if self.add_body(scope, node.body if taken else node.orelse, result):
                    return True
            elif isinstance(node, ast.Return):
                value = node.value or ast.copy_location(ast.Constant(None), node)
                self._add(scope, assignment(result, value) if result else node, node)
                return True
            elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                self._add(scope, node, node)
        return False

    def _add(self, scope: Scope, node: ast.stmt, written: ast.AST | None) -> None:
        """Add a statement, after the steps of any `Compose` or method that it calls."""
        if isinstance(node, _SIMPLE):
            for choice in (one for one in own_nodes(node) if isinstance(one, ast.IfExp)):
                if (taken := self._decided(scope, choice.test)) is not None:
                    chosen = copy.deepcopy(choice.body if taken else choice.orelse)
                    return self._add(scope, _with_node_replaced(node, choice, chosen), written)
            for call in _certain_calls(node):
                is_tail = isinstance(node, ast.Return) and node.value is call
                variable = self._add_compose(scope, call) or self._add_method(scope, call, is_tail)
                if variable == RESULT:
                    return None
                if variable:
                    value = ast.Name(variable, ast.Load())
                    return self._add(scope, _with_node_replaced(node, call, value), written)
        name = scope.first_line(written) if written and _does_work(node) else ""
        return self.steps.append(scope.statement(node, name))

    def _add_argument(self, scope: Scope, value: ast.expr) -> str:
        variable = self._variable()
        call = next((one for one in ast.walk(value) if isinstance(one, ast.Call)), None)
        self._add(scope, assignment(variable, value), call)
        return variable

    def _members(self, compose: Any, outer: Any) -> Iterator[Any]:
        self.watch.add(vars(compose), "transforms")
        for one in compose.transforms:
            is_plain_list = type(one) is type(outer) and "torchvision" in type(one).__module__
            yield from self._members(one, outer) if is_plain_list else [one]

    def _add_compose(self, scope: Scope, call: ast.Call) -> str:
        watch = Watch()
        compose = scope.value_of(call.func, watch)
        is_starred = any(isinstance(one, ast.Starred) for one in call.args)
        if not _is_compose(compose) or bool(call.args) == bool(call.keywords) or is_starred:
            return ""
        self.watch.include(watch)
        value: ast.expr
        if call.keywords:
            keys: Any = [one.arg and ast.Constant(one.arg) for one in call.keywords]
            value = ast.copy_location(ast.Dict(keys, [one.value for one in call.keywords]), call)
        elif len(call.args) > 1:
            value = ast.copy_location(ast.Tuple(call.args, ast.Load()), call)
        else:
            value = call.args[0]
        variable = self._add_argument(scope, value)
        passes: Any = "keywords" if call.keywords else "positional" if call.args[1:] else "one"
        whole, used = ComposeCall(compose, variable, passes), frozenset([variable])
        for one in self._members(compose, compose):
            relies_on = Watch()
            relies_on.follow_transform(one)
            relies_on.include(watch)
            name, run = _transform_name(one), whole.runner([one], is_early=True)
            place = f"{getattr(one, '__module__', '')}.{name}"
            self.steps.append(
                Transform(name, used, used, run, place, relies_on, transform=one, call=whole)
            )
        return variable

    def _method(self, scope: Scope, called: ast.expr) -> Any:
        """Return the function behind `self.name` or `super().name`, or else None."""
        if not isinstance(called, ast.Attribute):
            return None
        kinds, holder = type(self.dataset).__mro__, ast.unparse(called.value)
        if holder == "super()" and "__class__" in scope.cells:
            kinds = kinds[kinds.index(scope.cells["__class__"].cell_contents) + 1 :]
        elif holder != scope.self_name or called.attr in vars(self.dataset):
            return None
        return next((vars(kind)[called.attr] for kind in kinds if called.attr in vars(kind)), None)

    def _add_method(self, scope: Scope, call: ast.Call, is_tail: bool) -> str:
        inner = self._scope(self._method(scope, call.func))
        keywords = {one.arg: one.value for one in call.keywords if one.arg}
        is_starred = any(isinstance(one, ast.Starred) for one in call.args)
        if not inner or is_starred or len(keywords) < len(call.keywords):
            return ""
        *early, last = inner.node.body
        returns_early = any(isinstance(n, ast.Return) for one in early for n in own_nodes(one))
        if not isinstance(last, ast.Return) or (returns_early and not is_tail):
            return ""
        try:
            given = inspect.signature(inner.function).bind(None, *call.args, **keywords).arguments
        except TypeError:
            return ""
        nodes = list(given.items())[1:]
        variables = {name: self._add_argument(scope, node) for name, node in nodes}
        result = None if is_tail else self._variable()
        self.add_call(inner, variables, result)
        return result or RESULT

    def add_call(self, scope: Scope, arguments: dict[str, str], result: str | None) -> None:
        """Add the steps of a method, whose parameters get these variables or their defaults."""
        parameters = list(inspect.signature(scope.function).parameters.values())[1:]
        sources = {scope.key(name): variable for name, variable in arguments.items()}
        defaults = {scope.key(one.name): one.default for one in parameters}

        def enter(variables: Variables) -> None:
            variables.update(defaults)
            for key, source in sources.items():
                variables[key] = variables[source]

        self.steps.append(Step("", frozenset(sources.values()), frozenset(defaults), enter))
        whole = Watch()
        whole.follow_function(scope.function, self.dataset)
        self._assigned |= whole.assigned
        self._open.append(scope.function)
        self.add_body(scope, scope.node.body, result)
        self._open.pop()

    def add_whole(self) -> None:
        """Add a single step for a Dataset that cannot be taken apart."""
        dataset, relies_on = self.dataset, Watch()

        def read(variables: Variables) -> None:
            variables[RESULT] = dataset[variables[INDEX]]

        if isinstance(function := without_seeding(type(dataset).__getitem__), types.FunctionType):
            relies_on.follow_function(function, dataset)
        name = f"{type(dataset).__name__}[index]"
        place = f"{type(dataset).__module__}.{type(dataset).__name__}"
        fields = frozenset([INDEX]), frozenset([RESULT]), read, place, relies_on
        self.steps.append(Step(name, *fields))


def pipeline_of(dataset: Any) -> Pipeline:
    """Return the steps by which a Dataset makes a sample from its index."""
    parser = _Parser(dataset)
    scope = Scope.of(type(dataset).__getitem__, dataset, "")
    is_ours = scope and scope.function.__module__.startswith(__package__ or "")
    if scope and hasattr(dataset, "__dict__") and scope.node.args.args[1:] and not is_ours:
        parser.add_call(scope, {scope.function.__code__.co_varnames[1]: INDEX}, None)
    else:
        parser.add_whole()
    assigned = {name for step in parser.steps for name in step.relies_on.assigned}
    for watch in (parser.watch, *(step.relies_on for step in parser.steps)):
        watch.forget(assigned)
    return Pipeline(dataset, parser.steps, parser.watch)

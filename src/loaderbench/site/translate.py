"""The adviser's rules as JavaScript, so that the form and the command have one source.

It takes the little of Python that those modules use, and raises on the rest. A dataclass is a plain
object, so it must be built with all its fields by name. static/python.js has the built-ins.
"""

import ast
import inspect
import json
import re
from types import ModuleType

OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"},
    **{ast.Eq: "===", ast.NotEq: "!==", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
}
METHODS = {
    "append": "push",
    "index": "indexOf",
    "replace": "replaceAll",
    "strip": "trim",
    "upper": "toUpperCase",
}


def _joined(nodes: list[ast.expr]) -> str:
    return ", ".join(map(_expression, nodes))


def _parameters(arguments: ast.arguments) -> str:
    plain = [""] * (len(arguments.args) - len(arguments.defaults))
    defaults = [*plain, *(f" = {_expression(default)}" for default in arguments.defaults)]
    return ", ".join(f"${a.arg}{d}" for a, d in zip(arguments.args, defaults, strict=True))


def _comparison(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> str:
    if isinstance(operator, ast.In):
        return f"{_expression(right)}.includes({_expression(left)})"
    if isinstance(operator, ast.NotIn):
        return f"!{_comparison(left, ast.In(), right)}"
    return f"{_expression(left)} {OPERATORS[type(operator)]} {_expression(right)}"


def _call(node: ast.Call) -> str:
    named = ", ".join(f"{word.arg}: {_expression(word.value)}" for word in node.keywords)
    match node.func:
        case ast.Name(name) if name[0].isupper() and not node.args:
            return f"({{{named}}})"
        case ast.Attribute(value, "join"):
            return f"{_joined(node.args)}.join({_expression(value)})"
        case ast.Attribute(value, name) if name in METHODS:
            return f"{_expression(value)}.{METHODS[name]}({_joined(node.args)})"
        case ast.Name("min" | "max"):
            return f"{_expression(node.func)}([{_joined(node.args)}], {{{named}}})"
        case _ if not named:
            return f"{_expression(node.func)}({_joined(node.args)})"
    raise ValueError(f"{ast.unparse(node)} has no translation")


def _expression(node: ast.expr) -> str:
    js = _expression
    match node:
        case ast.Constant(value):
            return json.dumps(value)
        case ast.Name(name):
            return f"${name}"  # so that none is a word of JavaScript's
        case ast.Attribute(value, name):
            return f"{js(value)}.{name}"
        case ast.Subscript(value, index):
            return f"{js(value)}[{js(index)}]"
        case ast.Starred(value):
            return f"...{js(value)}"
        case ast.List(items) | ast.Tuple(items):
            return f"[{_joined(items)}]"
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return (
                f"({{{', '.join(f'{js(k)}: {js(v)}' if k else f'...{js(v)}' for k, v in pairs)}}})"
            )
        case ast.BinOp(left, ast.FloorDiv(), right):
            return f"Math.floor({js(left)} / {js(right)})"
        case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
            return f"({js(left)} {OPERATORS[type(operator)]} {js(right)})"
        case ast.UnaryOp(ast.Not(), operand):
            return f"!truth({js(operand)})"
        case ast.BoolOp(operator, values):
            lazy = ", ".join(f"() => {js(value)}" for value in values)
            return f"firstThatIs({json.dumps(isinstance(operator, ast.Or))}, [{lazy}])"
        case ast.Compare(left, operators, rights):
            return f"({' && '.join(map(_comparison, [left, *rights], operators, rights))})"
        case ast.IfExp(test, body, otherwise):
            return f"(truth({js(test)}) ? {js(body)} : {js(otherwise)})"
        case ast.Lambda(arguments, body):
            return f"(({_parameters(arguments)}) => {js(body)})"
        case ast.ListComp(item, [ast.comprehension(target, source, tests)]):
            kept = "".join(f".filter(({js(target)}) => truth({js(test)}))" for test in tests)
            return f"{js(source)}{kept}.map(({js(target)}) => {js(item)})"
        case ast.JoinedStr(parts):
            return f"[{_joined(parts)}].join('')"
        case ast.FormattedValue(value, conversion, style):
            shown = f"format({js(value)}, {js(style) if style else json.dumps('')})"
            return f"`'${{{shown}}}'`" if conversion == ord("r") else shown
        case ast.Call():
            return _call(node)
    raise ValueError(f"{ast.unparse(node)} has no translation")


def _block(statements: list[ast.stmt]) -> str:
    return "".join(map(_statement, statements))


def _statement(node: ast.stmt) -> str:
    js = _expression
    match node:
        case ast.Import() | ast.ImportFrom() | ast.Expr(ast.Constant()):
            return ""
        case ast.FunctionDef(name, arguments, body):
            return f"function ${name}({_parameters(arguments)}) {{\n{_block(body)}}}\n"
        case ast.Assign([target], value):
            declared = "" if isinstance(target, ast.Attribute) else "var "
            return f"{declared}{js(target)} = {js(value)};\n"
        case ast.If(test, body, otherwise):
            return f"if (truth({js(test)})) {{\n{_block(body)}}} else {{\n{_block(otherwise)}}}\n"
        case ast.For(target, source, body, []):
            return f"for (var {js(target)} of {js(source)}) {{\n{_block(body)}}}\n"
        case ast.Return(ast.expr() as value):
            return f"return {js(value)};\n"
        case ast.Raise(ast.Call(_, [message])):
            return f"throw new RangeError({js(message)});\n"
        case ast.Expr(value):
            return f"{js(value)};\n"
    raise ValueError(f"{ast.unparse(node)} has no translation")


def javascript(modules: list[ModuleType]) -> str:
    """Their functions and constants in one scope, each with a `$` before its name."""
    code = "".join(_block(ast.parse(inspect.getsource(module)).body) for module in modules)
    functions = re.findall(r"^function (\S+)\(", code, re.MULTILINE)
    if len(set(functions)) < len(functions):
        raise ValueError("two of the modules have a function of the same name")
    return f'"use strict";\n{code}'

"""This module joins the imports of a recipe and its `main`, as a person would write them."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterable

LINE_LENGTH = 100


def _group(module: str) -> int:
    top = module.partition(".")[0]
    if top == "__future__":
        return 0
    return 1 if top in sys.stdlib_module_names else 3 if top == "loaderbench" else 2


def merged(statements: Iterable[ast.stmt]) -> str:
    """Return the imports in sorted groups, with none twice: standard library, others, the kit."""
    whole: set[str] = set()
    parts: defaultdict[str, set[str]] = defaultdict(set)
    for statement in statements:
        if isinstance(statement, ast.Import):
            whole.update(map(ast.unparse, statement.names))
        elif isinstance(statement, ast.ImportFrom):
            parts[statement.module or ""].update(map(ast.unparse, statement.names))
    groups: defaultdict[int, list[str]] = defaultdict(list)
    for module in sorted(whole, key=str.lower):
        groups[_group(module.split()[0])].append(f"import {module}")
    for module in sorted(parts, key=str.lower):
        names = sorted(parts[module])
        line = f"from {module} import {', '.join(names)}"
        if len(line) > LINE_LENGTH:
            line = "\n".join([f"from {module} import (", *(f"    {name}," for name in names), ")"])
        groups[_group(module)].append(line)
    return "\n\n".join("\n".join(groups[number]) for number in sorted(groups))


def used_by(code: str, offered: str) -> list[ast.stmt]:
    """Return those of the `offered` imports whose names `code` mentions."""
    names = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    statements = ast.parse(offered).body
    for statement in statements:
        assert isinstance(statement, ast.Import | ast.ImportFrom)
        statement.names = [a for a in statement.names if (a.asname or a.name) in names]
    return [statement for statement in statements if getattr(statement, "names", None)]

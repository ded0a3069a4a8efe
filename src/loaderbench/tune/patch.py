"""This module writes an edit into a copy of the user's file, at the call that builds the loader."""

import ast
import difflib
import io
import os
import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loaderbench.trial.messages import Site
from loaderbench.tune.edit import Edit, keywords, literal

POSITIONS = {"num_workers": 5, "pin_memory": 7, "timeout": 9, "multiprocessing_context": 11}
"""DataLoader also takes these arguments by their place."""
WITHOUT_WORKERS = {
    "prefetch_factor": None,
    "persistent_workers": False,
    "multiprocessing_context": None,
    "timeout": 0,
}
_COMPREHENSIONS = ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp
Replacement = tuple[int, int, str]


class NoSafePatch(Exception):
    """The message says why no call of the user's can take the edit."""


@dataclass(frozen=True)
class Patch:
    file: Path
    line: int
    before: bytes
    after: bytes
    code: str
    """The code is the import, and the call as it is after the edit."""

    @property
    def place(self) -> str:
        return f"{os.path.relpath(self.file)}:{self.line}"

    def diff(self) -> bytes:
        """Return the unified diff that `git apply` takes in the current folder."""
        name = os.fsencode(Path(os.path.relpath(self.file)).as_posix())
        end = b"\t" if b" " in name else b""
        sides = (io.BytesIO(side).readlines() for side in (self.before, self.after))
        names = b"a/" + name + end, b"b/" + name + end
        lines = difflib.diff_bytes(difflib.unified_diff, next(sides), next(sides), *names)
        unended = b"\n\\ No newline at end of file\n"
        return b"".join(line if line.endswith(b"\n") else line + unended for line in lines)


class _Source:
    """A source is one of the user's files. Places in it are counted in bytes of UTF-8."""

    def __init__(self, file: str) -> None:
        self.path = Path(file)
        try:
            self.stored = self.path.read_bytes()
            self.encoding = tokenize.detect_encoding(io.BytesIO(self.stored).readline)[0]
            self.tree = ast.parse(self.stored)
        except (OSError, SyntaxError, ValueError) as error:
            raise NoSafePatch(f"{self.path.name} cannot be read: {error}") from None
        self.text = self.stored.decode(self.encoding).encode()
        self.lines = self.text.splitlines(keepends=True)
        self.newline = "\r\n" if b"\r\n" in b"".join(self.lines[:1]) else "\n"
        self.parents = {c: n for n in ast.walk(self.tree) for c in ast.iter_child_nodes(n)}

    def offset(self, line: int, column: int = 0) -> int:
        return sum(map(len, self.lines[: line - 1])) + column

    def span(self, node: Any) -> tuple[int, int]:
        start = self.offset(node.lineno, node.col_offset)
        return start, self.offset(node.end_lineno, node.end_col_offset)

    def call_at(self, site: Site) -> ast.Call | None:
        calls = [node for node in ast.walk(self.tree) if isinstance(node, ast.Call)]
        if site.end:
            found = [one for one in calls if [one.end_lineno, one.end_col_offset] == site.end]
        else:
            found = [one for one in calls if site.line in (one.lineno, one.func.end_lineno)]
            found = [one for one in found if not set(self.around(one)) & set(found)]
        return found[0] if len(found) == 1 else None

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """Yield what encloses a node, from the inside out."""
        while node in self.parents:
            yield (node := self.parents[node])

    def uses_of(self, name: str) -> int:
        nodes = ast.walk(self.tree)
        return sum(name in (getattr(n, "id", None), getattr(n, "attr", None)) for n in nodes)

    def free_name(self, name: str) -> str:
        """Return the name under which one of the kit's can be imported without hiding another."""
        fields = "id", "name", "asname", "arg"
        taken = {getattr(node, one, None) for node in ast.walk(self.tree) for one in fields}
        while name in taken:
            name = f"Kit{name}" if name[0].isupper() else f"kit_{name}"
        return name

    def changed(
        self, replacements: list[Replacement], start: int = 0, end: int | None = None
    ) -> str:
        text = self.text[start:end]
        for first, last, new in sorted(replacements, key=lambda one: one[:2], reverse=True):
            text = text[: first - start] + new.encode() + text[last - start :]
        return text.decode()


class _Editor:
    def __init__(self, source: _Source, call: ast.Call, edit: Edit) -> None:
        self.source, self.call, self.edit = source, call, edit
        self.imported: dict[str, str] = {}

    def _kits(self, name: str) -> str:
        return self.imported.setdefault(name, self.source.free_name(name))

    def _argument(self, name: str, position: int | None) -> ast.expr | None:
        if position is not None and position < len(self.call.args):
            return self.call.args[position]
        return next((one.value for one in self.call.keywords if one.arg == name), None)

    def _value(self, name: str, value: Any) -> str:
        """Write an argument's value so that it also suits a run with the script's workers at 0."""
        workers = self._argument("num_workers", POSITIONS["num_workers"])
        is_an_option = isinstance(workers, ast.Name | ast.Attribute | ast.Subscript)
        needs_workers = name in WITHOUT_WORKERS and value != WITHOUT_WORKERS[name]
        if not (workers and is_an_option and needs_workers) or "num_workers" in self.edit.arguments:
            return literal(value)
        count = ast.unparse(workers)
        return f"{count} > 0" if value is True else f"{literal(value)} if {count} else None"

    def _added(self, arguments: dict[str, Any]) -> Replacement:
        """Add arguments after the last one, each on a line of its own where that one has."""
        source, call = self.source, self.call
        last: Any = max([*call.args, *call.keywords], key=source.span)
        indent = source.lines[last.lineno - 1][: last.col_offset].decode()
        gap = " " if indent.strip() else source.newline + indent
        end = source.span(last)[1]
        brackets = re.match(rb"(\s*\))*", source.text[end : source.span(call)[1] - 1])
        end += brackets.end() if brackets else 0
        return end, end, "".join(f",{gap}{n}={self._value(n, v)}" for n, v in arguments.items())

    def in_the_call(self) -> list[Replacement]:
        """Change the arguments of the user's own call of DataLoader."""
        span, edit, missing = self.source.span, self.edit, {}
        found: list[Replacement] = []
        unwanted = WITHOUT_WORKERS if edit.arguments.get("num_workers") == 0 else {}
        for name, value in (unwanted | edit.arguments).items():
            if node := self._argument(name, POSITIONS.get(name)):
                found.append((*span(node), self._value(name, value)))
            elif name in edit.arguments:
                missing[name] = value
        if missing:
            found.append(self._added(missing))
        if edit.changes and (dataset := self._argument("dataset", 0)):
            start, end = span(dataset)
            inner = ", ".join(
                [self.source.text[start:end].decode(), *edit.written_changes(self._kits)]
            )
            found.append((start, end, f"{self._kits('rewritten')}({inner})"))
        if edit.use_kit:
            found.append((*span(self.call.func), self._kits("DataLoader")))
        return found

    def around_the_call(self) -> list[Replacement]:
        """Hand the loader that the call returns to `tuned`."""
        start, end = self.source.span(self.call)
        arguments = [*self.edit.written_changes(self._kits), *self.edit.written_options()]
        more = "".join(f", {one}" for one in arguments)
        return [(start, start, f"{self._kits('tuned')}("), (end, end, f"{more})")]

    def import_line(self) -> str:
        names = (n if n == own else f"{n} as {own}" for n, own in sorted(self.imported.items()))
        return f"from loaderbench.kit import {', '.join(names)}" if self.imported else ""

    def _import(self) -> list[Replacement]:
        """Put the import after the last one above the call, or else right above its statement."""
        source = self.source
        *_, top, _ = self.call, *source.around(self.call)
        above = source.tree.body[: source.tree.body.index(top)]  # type: ignore[arg-type]
        imports = [node for node in above if isinstance(node, ast.Import | ast.ImportFrom)]
        first = min(node.lineno for node in [top, *getattr(top, "decorator_list", [])])  # type: ignore[union-attr]
        start = source.offset(min(first, (imports[-1].end_lineno or 0) + 1) if imports else first)
        return [(start, start, self.import_line() + source.newline)] if self.imported else []

    def patch(self, *, is_direct: bool) -> Patch:
        source, call = self.source, self.call
        is_spelled_out = all(one.arg for one in call.keywords) and not any(
            isinstance(one, ast.Starred) for one in call.args
        )
        is_torchs = ast.unparse(call.func).endswith("DataLoader")
        edit_it = (
            self.in_the_call if is_direct and is_spelled_out and is_torchs else self.around_the_call
        )
        replacements = edit_it()
        text = source.changed([*replacements, *self._import()])
        code = f"{self.import_line()}\n{source.changed(replacements, *source.span(call))}".strip()
        return Patch(source.path, call.lineno, source.stored, text.encode(source.encoding), code)


def _returns_with(source: _Source, call: ast.Call) -> tuple[str, list[ast.expr], set[str]]:
    """Return the function around a call, what that returns, and the texts that mean its value."""
    function = next((n for n in source.around(call) if isinstance(n, ast.FunctionDef)), None)
    nodes = ast.walk(function) if function else ()
    returned = [node.value for node in nodes if isinstance(node, ast.Return) and node.value]
    texts = {ast.unparse(one) for one in [call, *getattr(source.parents[call], "targets", [])]}
    return function.name if function else "", returned, texts


def _why_not(source: _Source, call: ast.Call, site: Site, sources: list[_Source]) -> str:
    """Say why a call may build other loaders too, which nobody has checked, or return ''."""
    place = f"{source.path.name}:{call.lineno}"
    if site.is_shared or any(isinstance(node, _COMPREHENSIONS) for node in source.around(call)):
        return f"{place} builds other loaders too"
    function, returned, texts = _returns_with(source, call)
    is_handed_out = any(ast.unparse(part) in texts for one in returned for part in ast.walk(one))
    if is_handed_out and sum(one.uses_of(function) for one in sources) > 1:
        return f"{place} is in {function}(), which may build other loaders too"
    if not source.path.is_relative_to(Path.cwd().resolve()):
        return f"{source.path.name} is outside the current folder"
    return ""


def patch_for(edit: Edit, sites: list[Site]) -> Patch:
    """Return the edit as a patch of the innermost call that builds only this loader."""
    sources = {file: _Source(file) for file in {site.file for site in sites}}
    calls = [(site, sources[site.file], sources[site.file].call_at(site)) for site in sites]
    reasons = []
    for place, (site, source, call) in enumerate(calls):
        if not call:
            continue
        outer = (node for _, s, one in calls[place:] if one for node in s.around(one))
        is_in_a_loop = any(isinstance(node, ast.For | ast.While) for node in outer)
        if is_in_a_loop and any(name == "Cache" for name, _ in edit.changes):
            raise NoSafePatch(
                "the loader is built in a loop, where each one would fill a new cache"
            )
        if not (reason := _why_not(source, call, site, list(sources.values()))):
            return _Editor(source, call, edit).patch(is_direct=site.is_direct)
        reasons.append(reason)
        _, returned, texts = _returns_with(source, call)
        if texts.isdisjoint(map(ast.unparse, returned)):  # so its caller does not get the loader
            break
    raise NoSafePatch(next(iter(reasons), "no call in your files builds the loader"))


def code_without_a_patch(edit: Edit, bare_batch_size: int = 0) -> str:
    """Return lines that apply an edit to a variable `loader`, or that build one for a Dataset."""
    changes = edit.written_changes()
    names = [name for name, _ in edit.changes]
    if bare_batch_size:
        names += ["DataLoader"] if edit.use_kit else []
        names += ["rewritten"] if changes else []
        dataset = f"rewritten(dataset, {', '.join(changes)})" if changes else "dataset"
        arguments = keywords({"batch_size": bare_batch_size} | edit.arguments)
        call = f"DataLoader({', '.join([dataset, *arguments])})"
    else:
        names.append("tuned")
        options = edit.written_options()
        call = f"loader = tuned({', '.join(['loader', *changes, *options])})"
    return f"from loaderbench.kit import {', '.join(sorted(names))}\n{call}" if names else call

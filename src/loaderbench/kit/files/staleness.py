"""This module fingerprints a converted copy by its sources, and its function's text and values."""

import functools
import hashlib
import inspect
import marshal
import os
import pickle
import re
import sys
import sysconfig
import types
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from loaderbench.kit.files.labels import PathLike

_LIBRARIES = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))


def state_of_sources(folder: PathLike, sources: Sequence[PathLike]) -> str:
    """Return a hash of the names, sizes and modification times of the `sources`.

    Names are relative to `folder`, so data that is moved with its copy is not converted again.
    """
    state = hashlib.sha256()
    for source in sources:
        info, name = os.stat(source), os.path.relpath(source, folder)
        state.update(os.fsencode(f"\0{name}\0{info.st_size}\0{info.st_mtime_ns}"))
    return state.hexdigest()


def text_of(function: Any) -> str:
    """Return the source of `function`, or its bytecode if it was typed at a prompt."""
    function = inspect.unwrap(getattr(function, "func", function))
    if not inspect.isroutine(function):
        function = type(function).__call__
    if not hasattr(function, "__code__"):
        return str(function.__qualname__)
    try:
        return inspect.getsource(function)
    except OSError:
        return marshal.dumps(function.__code__, 2).decode("latin-1")


def _names(code: types.CodeType) -> set[str]:
    inner = (_names(one) for one in code.co_consts if isinstance(one, types.CodeType))
    return set(code.co_names).union(*inner)


def values_of(function: Any) -> Iterator[Any]:
    """Yield the defaults and the outer variables of a function that is not a library's.

    `args.scale` yields only the scale, so that ranks agree although `args.rank` differs.
    """
    if isinstance(function, functools.partial):
        yield from (*function.args, *function.keywords.values(), *values_of(function.func))
    if not (code := getattr(function, "__code__", None)):
        return
    is_installed = code.co_filename.startswith(_LIBRARIES) or "-packages" in code.co_filename
    if is_installed and "<" not in function.__qualname__:
        return
    yield from (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
    scope = {name: function.__globals__.get(name) for name in sorted(_names(code))}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            scope[name] = cell.cell_contents
    if inspect.ismethod(function):
        scope[code.co_varnames[0]] = function.__self__
    text = text_of(function)
    body = text.partition(":")[2] if inspect.ismethod(function) else text
    for name, value in scope.items():
        fields = set(re.findall(rf"(?<![\w.]){name}\b(?:\.(\w+))?", body))
        if not fields and f".{name}" in body:
            continue  # only an attribute has this name
        if fields == {"append"} or re.search(rf"(nonlocal|global) [\w, ]*\b{name}\b", body):
            continue  # a log or a counter
        if fields and fields <= getattr(value, "__dict__", {}).keys():
            yield from (vars(value)[field] for field in sorted(fields))
        else:
            yield value


class _Hasher(pickle.Pickler):
    """This pickler hashes its bytes, and writes equal values alike in every process."""

    def __init__(self) -> None:
        self.hash, self.functions = hashlib.sha256(), set[Any]()
        super().__init__(types.SimpleNamespace(write=self.hash.update), protocol=4)
        self.fast = True

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, types.FunctionType | types.MethodType):
            is_new = value not in self.functions
            self.functions.add(value)
            package = sys.modules.get(str(value.__module__).partition(".")[0])
            version = str(getattr(package, "__version__", ""))
            return [text_of(value), version, *values_of(value)] if is_new else value.__name__
        if isinstance(value, types.ModuleType | type):
            return value.__name__
        if callable(value) and hasattr(value, "__wrapped__"):
            return [value.__wrapped__]
        if isinstance(value, set | frozenset):
            return sorted(map(fingerprint, value))
        if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
            return [str(value.dtype), value.detach().cpu().double().numpy()]
        return None


def fingerprint(*values: Any) -> str:
    """Return a hash of the pickled `values`, in which a function counts by its text and values."""
    hasher = _Hasher()
    hasher.dump([os.environ.get("LOADERBENCH_PIXEL_RANGE"), values])
    return hasher.hash.hexdigest()

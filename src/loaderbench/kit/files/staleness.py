"""Telling whether a converted copy is still what its sources and its function would give."""

import dis
import hashlib
import inspect
import io
import itertools
import logging
import os
import pickle
import re
import sys
import sysconfig
import threading
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from loaderbench.kit.files.errors import Ambiguous
from loaderbench.kit.files.labels import PathLike

_ATOMS = {type(None), type(...), bool, int, float, complex, str, bytes, range}
_PLUMBING = (type(threading.Lock()), type(threading.RLock()), threading.local, logging.Logger)
_INSTALLED = (sysconfig.get_path("stdlib"), __file__.rpartition(f"{os.sep}kit{os.sep}")[0])
_OF_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")


def _is_installed(file: str | None) -> bool:
    return bool(file and (file.startswith(_INSTALLED) or re.search(r"(site|dist)-packages", file)))


def _is_library(module: str) -> bool:
    found = sys.modules.get(module)
    is_built_in = module.partition(".")[0] in sys.stdlib_module_names
    return is_built_in or _is_installed(getattr(found, "__file__", None))


def _named(module: str, name: str = "") -> tuple[Any, ...]:
    return module, name, str(getattr(sys.modules.get(module.split(".")[0]), "__version__", ""))


def _loads(code: types.CodeType) -> Iterator[list[str]]:
    """Each variable that the code reads, with the attributes that it then reads of it."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for at, step in enumerate(steps):
        if re.search("LOAD_(GLOBAL|NAME|DEREF|FAST)", step.opname):
            *others, name = [step.argval] if isinstance(step.argval, str) else step.argval
            reads = itertools.takewhile(lambda one: one.opname in _OF_ATTRIBUTES, steps[at + 1 :])
            yield from [*([other] for other in others), [name, *(one.argval for one in reads)]]
    for constant in code.co_consts:
        yield from _loads(constant) if isinstance(constant, types.CodeType) else ()


def _used_by(function: Any, *bound: Any) -> list[Any]:
    """Of `args.scale` it is only the scale, so that another `args.rank` changes nothing."""
    code = function.__code__
    is_installed = _is_installed(code.co_filename)
    if is_installed and _is_library(function.__module__) and "<" not in function.__qualname__:
        return [_named(function.__module__, function.__qualname__), bound]
    scope = {} if is_installed else dict(function.__globals__)
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            scope[name] = cell.cell_contents
    used = [code, function.__defaults__, function.__kwdefaults__]
    if code.co_argcount and "super" not in code.co_names:
        scope |= dict(zip(code.co_varnames, bound, strict=False))
    else:
        used += bound
    for name, *attributes in _loads(code):
        value = scope.get(name)
        for attribute in attributes:
            if type(value) in (list, set) and attribute in ("append", "extend", "add"):
                value = None  # a log, unless it is also read somewhere
            found = inspect.getattr_static(value, attribute, property())
            if hasattr(found, "__get__") and not isinstance(found, types.FunctionType):
                break  # what a property will give depends on all of the object
            value = getattr(value, attribute)
        used.append(value)
    return used


def _parts(value: Any) -> Any:
    """What decides how `value` behaves. A library's code counts by its name and its version."""
    if isinstance(value, types.MethodType) and isinstance(value.__func__, types.FunctionType):
        return _used_by(value.__func__, value.__self__)
    if isinstance(value, types.FunctionType):
        return _used_by(value)
    if isinstance(value, types.CodeType):
        return value.co_code, value.co_consts, value.co_names
    if isinstance(value, type | types.ModuleType):
        module = value.__module__ if isinstance(value, type) else value.__name__
        own = {} if _is_library(module) else vars(value)
        kept = [part for name, part in own.items() if name[0] != "_" or not name.endswith("_")]
        kept = [part for part in kept if type(part).__module__ != "_abc"]
        methods = [part for part in own.values() if isinstance(part, types.FunctionType)]
        return _named(module, value.__name__), kept, methods, getattr(value, "__bases__", ())
    if isinstance(value, sys.modules["torch"].Tensor if "torch" in sys.modules else ()):
        flat = value.detach().cpu().contiguous().view(-1).view(sys.modules["torch"].uint8)
        return str(value.dtype), tuple(value.shape), flat.numpy()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        contents = hashlib.sha256(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        return repr(value.dtype), value.shape, contents.digest(), getattr(value, "mask", None)
    if isinstance(value, property):
        return value.fget
    if isinstance(value, _PLUMBING) or (isinstance(value, io.IOBase) and value.writable()):
        return None
    if inspect.isdatadescriptor(value):
        return None
    if (inner := inspect.getattr_static(value, "__wrapped__", None)) is not None:
        return value.__wrapped__ if inspect.isdatadescriptor(inner) else inner
    reduce = pickle.dispatch_table.get(type(value))  # type: ignore[attr-defined]
    how = reduce(value) if reduce else value.__reduce_ex__(4)
    return how if isinstance(how, str) else [list(x) if isinstance(x, Iterator) else x for x in how]


def _digest(value: Any, seen: dict[int, tuple[Any, str]], opaque: list[str]) -> str:
    if type(value) in _ATOMS:
        return repr(value)
    if id(value) not in seen:
        seen[id(value)] = value, "itself"
        try:
            if type(value) in (list, tuple, set, frozenset):
                parts = value
            else:
                parts = value.items() if type(value) is dict else [_parts(value)]
        except Exception:  # as for anything that cannot be pickled
            opaque.append(type(value).__name__)
            parts = []
        order = sorted if isinstance(value, set | frozenset) else list
        text = repr([type(value).__name__, order(_digest(part, seen, opaque) for part in parts)])
        seen[id(value)] = value, hashlib.sha256(text.encode()).hexdigest()
    return seen[id(value)][1]


def state_of_sources(folder: PathLike, sources: Sequence[PathLike]) -> str:
    """Names are relative, so a folder that is moved with its copy is not converted again."""
    state = hashlib.sha256()
    for source in sources:
        info, name = os.stat(source), os.path.relpath(source, folder)
        state.update(os.fsencode(f"\0{name}\0{info.st_size}\0{info.st_mtime_ns}"))
    return state.hexdigest()


def fingerprint(sources_state: str, function: Callable[..., Any], recipe: str) -> str:
    """It covers the function's code, and the values and functions that it uses."""
    opaque: list[str] = []
    settings = sources_state, recipe, os.environ.get("LOADERBENCH_PIXEL_RANGE")
    state = _digest((settings, function), {}, opaque)
    if opaque and not recipe:
        raise Ambiguous(
            f"the conversion uses an object of the type {opaque[0]}, in which a change cannot be "
            'seen: pass recipe="v1", and change that text whenever the object changes'
        )
    return state

"""This module walks objects by name, and sizes large containers from a few of their items."""

import functools
import gc
import itertools
import linecache
import mmap
import os
import sys
import sysconfig
import types
import weakref
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from . import private
from .batches import is_a, is_plain_tensor, is_tensor, leaves

MOST_OBJECTS = 6000
MOST_CHILDREN = 48
LEAST_LENGTH = 4
"""A container with fewer items than this is not tracked."""
SAMPLED_ITEMS = 12
LONGEST_CHAIN = 20_000
SHARED_REFERENCES = 64
OWN_REFERENCES = 6
"""An item with more references than this has other holders, which share its size."""
CO_OPTIMIZED = 1
BEFORE_CODE = ": "
WRAPPING_ITERATORS = (map, filter, zip, enumerate, itertools.chain, itertools.islice)
ITERATORS = (types.GeneratorType, itertools.cycle, *WRAPPING_ITERATORS)
ATOMS = (str, bytes, int, float, complex, type(None), range)
OPAQUE = (
    type,
    types.ModuleType,
    types.FunctionType,
    types.MethodType,
    types.FrameType,
    weakref.ref,
)
PLAIN_MODULES = {"builtins", "datetime", "decimal", "numpy", "pathlib", "types", "uuid", "weakref"}
VIEWS, OPAQUE_PREFIX = "views of larger arrays", "opaque: "
SECOND_NAME = "second name"
"""This label replaces the content of a container that is also tracked under another name."""
OUR_LOADER = "loaderbench.kit.loading"
"""What the kit's loader keeps is only a sign of the batches that the script keeps."""
DICT_VALUES: type = type({}.values())
LARGE_CACHE = 1024
"""An lru_cache whose `maxsize` is below this is not tracked."""
LRU_CACHE = type(functools.lru_cache(len))
PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
NOT_THE_USERS = (sysconfig.get_path("stdlib"), PACKAGE + os.sep)

delivered: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
"""`delivered` holds the live tensors that a loader has handed to the script, by their id."""


@functools.cache
def is_users(filename: str) -> bool:
    """Return whether a source file is the user's own code, and not a library's.

    A compiled module's frames name a source that is not here, such as h5py/h5f.pyx.
    """
    if not os.path.isabs(filename) and not os.path.exists(filename):
        return False
    return not filename.startswith(NOT_THE_USERS) and "-packages" + os.sep not in filename


def _is_users_class(kind: type) -> bool:
    source = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return bool(source and is_users(source))


def line_at(filename: str, number: int) -> str:
    """Return a file's name and a line number, followed by the code on that line."""
    code = linecache.getline(filename, number).strip()[:200]
    return f"{os.path.basename(filename)}:{number}{BEFORE_CODE if code else ''}{code}"


def users_line() -> str:
    """Return the innermost line of the user's own code on this thread's stack."""
    frame: Any = sys._getframe(1)
    while frame.f_back and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    return line_at(frame.f_code.co_filename, frame.f_lineno)


def attributes(value: Any) -> dict[str, Any]:
    found = {}
    with suppress(AttributeError, TypeError):
        found.update(object.__getattribute__(value, "__dict__"))
    for kind in type(value).__mro__:
        if "__slots__" in vars(kind):
            for name, slot in vars(kind).items():
                if type(slot) is types.MemberDescriptorType:
                    with suppress(AttributeError):
                        found[name] = slot.__get__(value)
    return found


def items_of(value: Any) -> Any:
    """Return a container's Python objects as a sized collection, or None for other values."""
    kind = type(value)
    if issubclass(kind, dict):
        return dict.values(value)
    if issubclass(kind, list | tuple | deque | set | frozenset) or kind is DICT_VALUES:
        return value
    if is_a(value, "numpy", "flatiter"):
        return value
    if is_a(value, "numpy", "ndarray") and value.dtype == object:
        return value.flat
    if kind is itertools.cycle:
        return next((part for part in gc.get_referents(value) if type(part) is list), None)
    if kind is LRU_CACHE and value.cache_parameters()["maxsize"] is None:
        tables = [part for part in gc.get_referents(value) if type(part) is dict]
        return next((t.values() for t in tables if t is not vars(value)), None)
    if kind is LRU_CACHE and value.cache_parameters()["maxsize"] >= LARGE_CACHE:
        keys_and_results = [part for part in gc.get_referents(value) if type(part) is not type]
        return keys_and_results[1 : 2 * value.cache_info().currsize : 2]
    return None


def spread(items: Any, count: int, phase: float = 0.5) -> list[Any]:
    """Return `count` evenly spaced items, or the first ones if `items` cannot be indexed."""
    if not hasattr(type(items), "__getitem__") or len(items) <= count:
        return list(itertools.islice(items, count))
    return [items[int((n + phase) * len(items) / count)] for n in range(count)]


def is_mapped(array: Any) -> bool:
    while getattr(array, "base", None) is not None:
        array = array.base
    return isinstance(array, mmap.mmap)


def size_of(value: Any, depth: int = 4, *, buffers: bool = True, whole: bool = False) -> float:
    """Estimate the size of a value in bytes.

    Without `buffers`, only the part that reference counts are written into counts.

    With `whole`, a part that has several holders counts in full for each.
    """
    if issubclass(type(value), OPAQUE) or sys.getrefcount(value) > SHARED_REFERENCES:
        return 0
    if is_tensor(value):
        return 300 + buffers * value.numel() * value.element_size()
    if is_a(value, "PIL.Image", "Image"):
        return 300 + buffers * value.width * value.height * len(value.getbands())
    items = items_of(value)
    if items is None and is_a(value, "numpy", "ndarray"):
        return 100 + (buffers and not is_mapped(value)) * value.nbytes
    if issubclass(type(value), ATOMS):
        return sys.getsizeof(value) if buffers else min(sys.getsizeof(value), mmap.PAGESIZE)
    items = attributes(value).values() if items is None else items
    sample = spread(items, SAMPLED_ITEMS) if depth else []
    shares = (
        size_of(item, depth - 1, buffers=buffers, whole=whole)
        / (1 if whole else max(1, sys.getrefcount(item) - OWN_REFERENCES))
        for item in sample
    )
    return 64 + len(items) * (8 + sum(shares) / max(1, len(sample)))


def holds(items: Any) -> str:
    """Return 'graph', 'batches' or 'arrays' if most sampled items are such, or else ''."""
    parts = [list(leaves(item)) for item in spread(items, SAMPLED_ITEMS)]
    sample = [list(filter(is_tensor, item)) for item in parts]
    tests = {
        "graph": lambda tensor: tensor.grad_fn is not None,
        "batches": lambda tensor: any(
            id(t) in delivered for t in (tensor, getattr(tensor, private.VIEWED))
        ),
    }
    for name, test in tests.items():
        if 2 * sum(any(map(test, tensors)) for tensors in sample) > len(sample):
            return name
    decoded = (("torch", "Tensor"), ("numpy", "ndarray"), ("PIL.Image", "Image"))
    arrays = sum(any(is_a(part, *kind) for part in item for kind in decoded) for item in parts)
    return "arrays" if 2 * arrays > len(parts) else ""


def _opaque_kind(item: Any, depth: int = 3) -> str:
    kind = type(item)
    if is_tensor(item) or is_a(item, "numpy", "ndarray"):
        whole = getattr(item, private.VIEWED) if is_tensor(item) else item.base
        is_view = getattr(whole, "nbytes", 0) > 4 * item.nbytes and not is_mapped(item)
        return VIEWS if is_view else ""
    module = (kind.__module__ or "").partition(".")[0]
    parts = items_of(item)
    if parts is None and module not in PLAIN_MODULES and not _is_users_class(kind):
        return f"{module}'s {kind.__name__}"
    parts = attributes(item).values() if parts is None and not issubclass(kind, OPAQUE) else parts
    inside = (
        _opaque_kind(part, depth - 1) for part in spread(() if parts is None else parts, 8) if depth
    )
    return next(filter(None, inside), "")


def opaque_items(items: Any) -> str:
    """Name the kind of most items if it can hold more memory than Python counts, or return ''."""
    kinds = Counter(map(_opaque_kind, spread(items, 4)))
    return next((kind for kind, count in kinds.most_common(1) if 2 * count > kinds.total()), "")


def chain_length(tensor: Any) -> int:
    """Count the autograd nodes along a tensor's oldest path.

    `total += loss` adds one node for each step.
    """
    node, length = tensor.grad_fn, 0
    while node is not None and length < LONGEST_CHAIN:
        inputs = [edge for edge, _ in node.next_functions if edge is not None]
        if hasattr(node, private.NODE_NUMBER):
            node = min(inputs, key=lambda edge: getattr(edge, private.NODE_NUMBER)(), default=None)
        else:  # before torch 2.1. A running sum is a chain of nodes of one kind.
            node = next((edge for edge in inputs if type(edge) is type(node)), None)
        length += 1
    return length


def _sources(name: str, parts: list[Any]) -> list[tuple[str, Any]]:
    cycle_name = name.replace("an iterator", "an itertools.cycle")
    return [(cycle_name if type(part) is itertools.cycle else name, part) for part in parts]


def children(name: str, value: Any) -> Iterable[tuple[str, Any]]:
    if is_a(value, "pandas", "DataFrame") or is_a(value, "pandas", "Series"):
        return [(name, array) for array in private.arrays_of(value)]
    if type(value) is types.GeneratorType and value.gi_frame:
        # What a `for` loop draws from has no variable.
        sources = [part for part in gc.get_referents(value) if type(part) in ITERATORS]
        source_name = f"an iterator in {_place_of(value.gi_code)}"
        return [*_variables_of(value.gi_frame), *_sources(source_name, sources)]
    if type(value) in WRAPPING_ITERATORS:
        return _sources(name, gc.get_referents(value))
    items, inside = items_of(value), []
    if items is not None and len(items) <= MOST_CHILDREN:
        pairs = dict.items(value) if isinstance(value, dict) else enumerate(items)
        inside = [(f"{name}[{k!r}]" if type(k) in ATOMS else name, item) for k, item in list(pairs)]
    if (type(value).__module__ or "").startswith(OUR_LOADER):
        return [(name, part) for key, part in attributes(value).items() if key == "dataset"]
    # A user's or a dataset's own class says more than the way that led to it.
    named = _is_users_class(type(value)) or is_a(value, "torch.utils.data", "Dataset")
    owner = type(value).__name__ if named else name
    parts = attributes(value)
    if is_a(value, "torch.nn", "Module"):  # as the user writes them
        parts |= parts.pop(private.SUBMODULES, {})
    return inside + [(f"{owner}.{key}", part) for key, part in parts.items()]


def walk(roots: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Yield each object near the roots once, breadth first, under a name that the user knows."""
    queue = deque((name, value, 0) for name, value in roots)
    seen: dict[int, Any] = {}
    while queue and len(seen) < MOST_OBJECTS:
        name, value, depth = queue.popleft()
        small = issubclass(type(value), ATOMS) and sys.getsizeof(value) < 2**20
        if small or id(value) in seen or issubclass(type(value), OPAQUE):
            continue
        seen[id(value)] = value
        yield name, value
        if (depth < 10 or type(value) is types.GeneratorType) and not is_a(
            value, *private.ITERATOR
        ):
            with suppress(Exception):  # another thread may be changing it
                queue.extend((n, v, depth + 1) for n, v in children(name, value))


def _scan(select: Callable[[list[Any]], Iterable[Any]]) -> list[Any]:
    """Return what `select` lazily draws from the list of all objects on the heap.

    The scan is one call that runs no Python code, and so lets no other thread run.

    A thread that is building a tuple gets a SystemError if anything else refers to that tuple.
    """
    heap: list[Any] = []
    found: list[Any] = []
    fill, empty = map(heap.extend, map(gc.get_objects, [None])), map(list.clear, [heap])
    selected = select(heap)
    was_enabled = gc.isenabled()
    gc.disable()  # a collection would run its callbacks
    try:
        found.extend(itertools.chain(fill, selected, empty))
        return found[1:-1]
    finally:
        found.clear()  # it can hold itself, and would keep all the others until a collection
        if was_enabled:
            gc.enable()


def instances_of(kinds: Iterable[type]) -> list[Any]:
    """Return every object on the heap whose type is one of `kinds`."""
    is_wanted = set(map(id, kinds)).__contains__
    return _scan(lambda heap: itertools.compress(heap, map(is_wanted, map(id, map(type, heap)))))


def count_closable() -> Counter[type]:
    """Count the libraries' objects on the heap that have a `close` method, by their classes."""
    counts = Counter(_scan(lambda heap: map(type, heap)))
    closable = (kind for kind in counts if any("close" in vars(base) for base in kind.__mro__))
    packages = {kind: str(kind.__module__).partition(".")[0] for kind in closable}
    return Counter({k: counts[k] for k in packages if packages[k] not in sys.stdlib_module_names})


def host_tensors() -> list[Any]:
    """Return every plain CPU tensor on the heap."""
    tensors = filter(is_plain_tensor, instances_of([sys.modules["torch"].Tensor]))
    return [tensor for tensor in tensors if tensor.is_cpu]


@functools.lru_cache(maxsize=1)
def _users_modules(count: int) -> list[types.ModuleType]:
    """Return the user's modules. The search is repeated when the `count` of all has changed."""
    modules = (one for one in list(sys.modules.values()) if type(one) is types.ModuleType)
    sources = ((one, vars(one).get("__file__")) for one in modules)
    return [one for one, source in sources if isinstance(source, str) and is_users(source)]


def global_variables() -> Iterator[tuple[str, Any]]:
    for module in _users_modules(len(sys.modules)):
        source = os.path.basename(vars(module).get("__file__") or "")
        for name, value in list(vars(module).items()):
            if not name.startswith("__"):
                yield f"{name} in {source}", value
            if isinstance(value, type) and value.__module__ == module.__name__:
                yield from ((f"{name}.{k}", v) for k, v in list(vars(value).items()))


def _place_of(code: types.CodeType) -> str:
    file = code.co_filename.rpartition("-packages" + os.sep)[2]
    return f"{code.co_name}() of {os.path.basename(file) if file == code.co_filename else file}"


def _variables_of(frame: Any) -> list[tuple[str, Any]]:
    code, snapshot = frame.f_code, frame.f_locals
    pairs = list(snapshot.items())
    # Before 3.13 the frame keeps this copy, which would keep the script's tensors alive.
    if type(snapshot) is dict and not frame.f_trace and "locals" not in code.co_names:
        snapshot.clear()
    place = _place_of(code)
    return [(f"{name} in {place}", value) for name, value in pairs]


def local_variables(frame: Any) -> Iterator[tuple[str, Any]]:
    while frame:
        if frame.f_code.co_flags & CO_OPTIMIZED and is_users(frame.f_code.co_filename):
            yield from _variables_of(frame)
        frame = frame.f_back


def library_variables(frame: Any) -> Iterator[Any]:
    """Yield the values of the variables in the libraries' functions on a stack."""
    while frame:
        if frame.f_code.co_flags & CO_OPTIMIZED and "-packages" in frame.f_code.co_filename:
            yield from (value for _, value in _variables_of(frame))
        frame = frame.f_back

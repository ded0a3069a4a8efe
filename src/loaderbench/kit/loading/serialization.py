"""A state is stored as numbers, strings, lists and dicts, which `torch.load` and `json` accept.

The user's own objects in it are pickled. As `torch.load` cannot see into those pickles, they are
checked here, so that a checkpoint from a stranger cannot call just any function.
"""

import base64
import dataclasses
import enum
import functools
import io
import pickle
import re
import sys
import typing
from typing import Any

import torch

from loaderbench.kit.loading.failures import CannotResume
from loaderbench.kit.loading.rngs import is_users_module

_DATA = re.compile(
    r"builtins\.(bytearray|complex|dict|float|frozenset|int|list|range|set|slice|str|tuple)"
    r"|collections\.(Counter|OrderedDict|defaultdict|deque)|array\.(array|_array_reconstructor)"
    r"|datetime\.(date|datetime|time|timedelta|timezone)|decimal\.Decimal|fractions\.Fraction"
    r"|pathlib(\._local)?\.\w*Path|random\.Random|uuid\.UUID"
    r"|types\.SimpleNamespace|argparse\.Namespace"
    r"|numpy\.(dtype|ndarray)|numpy\._?core\.(multiarray\.(_reconstruct|scalar)|numeric\._frombuffer)"
    r"|numpy\.random\.\w+\.(__\w+_ctor|__pyx_unpickle_SeedSequence|SeedSequence)"
    r"|numpy\.random\.\w+\.(MT19937|PCG64|PCG64DXSM|Philox|SFC64)"
    r"|torch\.(Size|device|_C\.Generator|_utils\._rebuild_(tensor_v[23]|parameter))"
)


def _is_data_class(kind: Any) -> bool:
    if isinstance(kind, torch.dtype):
        return True
    return isinstance(kind, type) and (
        is_users_module(kind.__module__)
        or dataclasses.is_dataclass(kind)
        or issubclass(kind, enum.Enum)
        or _is_record(kind)
    )


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            return lambda data: torch.load(io.BytesIO(data), weights_only=True)
        if _DATA.fullmatch(f"{module}.{name}"):
            return super().find_class(module, name)
        found = super().find_class(module, name) if module in sys.modules else None
        allowed: Any = getattr(torch.serialization, "get_safe_globals", list)()  # torch 2.4
        if _is_data_class(found) or found in allowed:
            return found
        raise CannotResume(
            f"the state holds a {module}.{name}. If you trust the checkpoint, import that and "
            "pass it to torch.serialization.add_safe_globals."
        )


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields")


def to_plain(value: Any) -> Any:
    if _is_record(type(value)):
        return {name: to_plain(part) for name, part in value._asdict().items()}
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, list | tuple) and value and type(value[0]) is not int:
        return [to_plain(part) for part in value]
    return value


_field_types = functools.cache(typing.get_type_hints)


def from_plain(kind: Any, plain: Any) -> Any:
    """Build a value of type `kind` from plain values, by that type's annotations."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if plain is None:
        return None
    if type(None) in arguments:
        return from_plain(arguments[0], plain)
    if kind is bytes:
        return pickle.dumps(_DataUnpickler(io.BytesIO(base64.b64decode(plain))).load())
    if origin is list or (origin is tuple and arguments[-1] is ...):
        return origin(from_plain(arguments[0], part) for part in plain)
    if origin is None and _is_record(kind):
        types = _field_types(kind)
        return kind(**{name: from_plain(types[name], plain[name]) for name in types})
    return plain

"""This module finds torch's DataLoader inside an object that wraps one."""

from typing import Any

from torch.utils.data import DataLoader


def vars_of(value: Any) -> dict[str, Any] | None:
    slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
    found = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return (found | getattr(value, "__dict__", {})) or None


def torch_loader_in(made: Any) -> Any:
    """Return `made` if it is a DataLoader, or the one that it wraps (as `WebLoader`), or None."""
    if DataLoader in type(made).__mro__:
        return made
    for value in (vars_of(made) or {}).values() if hasattr(type(made), "__iter__") else []:
        for part in value[:1] if type(value) is list else [value]:
            if DataLoader in type(part).__mro__:
                return part
    return None

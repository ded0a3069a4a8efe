"""An edit is all that separates a case from the user's own loader."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from loaderbench.contract import Settings
from loaderbench.contract.settings import TORCHS_NAMES


@dataclass(frozen=True)
class Edit:
    changes: list[tuple[str, dict[str, Any]]]
    """Each change is the name of one of the kit's classes, with its arguments."""
    use_kit: bool
    arguments: dict[str, Any]
    """These arguments of DataLoader differ from the user's. No other one is touched."""

    def __bool__(self) -> bool:
        return bool(self.changes or self.use_kit or self.arguments)

    def written_changes(self, name_of: Callable[[str], str] = str) -> list[str]:
        """Return the code of each change. `name_of` gives its class's name in that code."""
        return [f"{name_of(name)}({', '.join(keywords(given))})" for name, given in self.changes]

    def written_options(self) -> list[str]:
        """Return the code of the keyword arguments of `tuned`."""
        return keywords(({"use_kit": True} if self.use_kit else {}) | self.arguments)


def changed_arguments(own: Settings, new: Settings) -> dict[str, Any]:
    """Return the arguments that give a loader with the settings `own` the settings `new`."""
    before = vars(own) | ({} if own.workers else {"persistent": False})
    names = list(TORCHS_NAMES) if new.workers else ["workers", "pin"]
    return {
        TORCHS_NAMES[name]: vars(new)[name] for name in names if vars(new)[name] != before[name]
    }


def literal(value: Any) -> str:
    """Write a value as Python, with double quotes around a string where it can have them."""
    is_simple = isinstance(value, str) and value.isascii() and '"' not in value
    return json.dumps(value) if is_simple else ascii(value)


def keywords(arguments: dict[str, Any]) -> list[str]:
    return [f"{name}={literal(value)}" for name, value in arguments.items()]

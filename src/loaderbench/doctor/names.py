"""This module turns the agent's name for an object into the code that reaches it in the script."""

import re


def expression(name: str) -> str:
    """Return the expression by which the script reaches the object of this name.

    `Captions.items` is `self.items`, and `losses in main() of train.py` is `losses`.
    """
    variable, inside, place = name.partition(" in ")
    if inside:
        return variable + place.partition(".py")[2]
    return re.sub(r"^[A-Z_]\w*\.", "self.", name)


def scope(name: str) -> str:
    """Return a few words that say where `expression(name)` is valid."""
    _, inside, place = name.partition(" in ")
    return "".join(place.partition(".py")[:2]) if inside else name.partition(".")[0]


def is_code(name: str) -> bool:
    """Return whether a script could write this name, which "an itertools.cycle" is not."""
    return not name.startswith(("a ", "an "))

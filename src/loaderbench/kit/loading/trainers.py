"""A trainer fetches ahead of the model, and ends epochs without saying so.

None tells a loader how many of its batches were used, so the loader finds the trainer's objects
among its callers and asks them. `in_lightning` and `in_accelerate` know what to ask.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def callers_in(package: str, variable: str = "self") -> Iterator[Any]:
    """Yield the value of a variable in each calling function that belongs to a package."""
    frame: Any = sys._getframe() if package in sys.modules else None
    while frame:
        if str(frame.f_globals.get("__name__")).startswith(f"{package}."):
            yield frame.f_locals.get(variable)
        frame = frame.f_back


@contextmanager
def reading(package: str) -> Iterator[None]:
    """Turn a missing attribute into an error that names this version of the trainer."""
    try:
        yield
    except AttributeError as error:
        version = getattr(sys.modules[package], "__version__", "")
        raise RuntimeError(
            f"loaderbench's DataLoader cannot follow {package} {version}, in which {error}. "
            "Use torch's DataLoader, or a version that loaderbench's docs name."
        ) from error


class Script:
    """This class stands for a plain loop, which uses each batch. Trainers are subclasses."""

    most_unused = 0
    longest_look = 1
    """A pass that is left after so many batches was only a look at the data, and no epoch."""
    is_lightning = False

    def unused(self, delivered: int) -> int:
        """Return how many of the latest batches the model has yet to see."""
        return 0

    def has_finished(self) -> bool:
        """Tell whether the epoch is over, whatever is left of the pass."""
        return False

    def epoch(self) -> int | None:
        """Return the trainer's number for the epoch of a pass that begins now."""
        return None

    def epoch_to_restore(self) -> int | None:
        """Return the epoch that a state keeps, and later hands to `before_resuming`."""
        return None

    def before_resuming(self, epoch: int) -> None:
        """Tell the trainer's objects their epoch, before any index is drawn."""

    def withheld_state(self, loader: Any) -> dict[str, Any] | None:
        """Return the state that the trainer has read from a checkpoint and will not load."""
        return None

"""A trainer fetches ahead of the model, and ends epochs without saying so.

None tells a loader how many of its batches were used, so the loader finds the trainer's objects
among its callers and asks them. `in_lightning` and `in_accelerate` know what to ask.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


def callers_in(package: str, variable: str = "self") -> Iterator[Any]:
    """These are the values of a variable in the calling functions that belong to a package."""
    frame: Any = sys._getframe() if package in sys.modules else None
    while frame:
        if str(frame.f_globals.get("__name__")).startswith(f"{package}."):
            yield frame.f_locals.get(variable)
        frame = frame.f_back


@contextmanager
def reading(package: str) -> Iterator[None]:
    """A missing attribute means that this version of the trainer has moved it."""
    try:
        yield
    except AttributeError as error:
        version = getattr(sys.modules[package], "__version__", "")
        raise RuntimeError(
            f"loaderbench's DataLoader cannot follow {package} {version}, in which {error}. "
            "Use torch's DataLoader, or a version that loaderbench's docs name."
        ) from error


class Script:
    """A plain loop uses each batch that it takes. The trainers are subclasses."""

    most_unused = 0
    longest_look = 1
    """A pass that is left after so many batches was only a look at the data, and no epoch."""
    is_lightning = False

    def unused(self, delivered: int) -> int:
        """The model has yet to see so many of the latest batches."""
        return 0

    def has_finished(self) -> bool:
        """This says whether the epoch is over, whatever is left of the pass."""
        return False

    def epoch(self) -> int | None:
        """A pass that begins now is this epoch, by the trainer's count."""
        return None

    def epoch_to_restore(self) -> int | None:
        """A state keeps this number, and hands it to `before_resuming`."""
        return None

    def before_resuming(self, epoch: int) -> None:
        """The trainer's objects are told their epoch before any index is drawn."""

    def withheld_state(self, loader: Any) -> dict[str, Any] | None:
        """This is the state that the trainer has read from a checkpoint and will not load."""
        return None

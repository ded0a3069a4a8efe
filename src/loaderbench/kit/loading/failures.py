"""This module carries the errors of a Dataset to the training loop."""

import pickle
import reprlib
import traceback
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple


class Skipped(NamedTuple):
    """This names a sample that was left out, and the type and text of its error."""

    sample_index: Any
    error: str


class WorkerDied(RuntimeError):
    """A worker process ended without being asked to."""


class CannotResume(ValueError):
    """This error says that a resumed run would not go on as the unbroken one did."""

    def __str__(self) -> str:
        return f"cannot resume: {self.args[0]}"


class _Verbatim(str):
    """This string is its own `repr`.

    A `KeyError` shows the `repr` of its message, which would put a traceback on one line.
    """

    def __repr__(self) -> str:
        return str(self)


def blame(error: BaseException, index: Any) -> None:
    """Note in an error, and in its traceback, the index of the sample that raised it."""
    note = f"It was raised by sample {reprlib.repr(index)}."
    with suppress(AttributeError):  # a frozen dataclass
        error.sample_index = index  # type: ignore[attr-defined]
        if hasattr(error, "add_note"):
            error.add_note(note)
        elif isinstance(error, OSError) and error.strerror:  # Python 3.10 has no notes
            error.strerror += f" ({note})"
        elif len(error.args) == 1 and isinstance(error.args[0], str):
            error.args = (f"{error.args[0]} ({note})",)


def _pickled(value: Any) -> bytes:
    try:
        return pickle.dumps(value)
    except Exception:
        return pickle.dumps(None)


@dataclass
class Failure:
    """A failure is a worker's error. Its parts are pickled apart, as any of them may refuse."""

    message: str
    kinds: list[bytes]
    attributes: dict[str, bytes]

    @classmethod
    def of(cls, error: BaseException, worker: int) -> "Failure":
        where = f"DataLoader worker process {worker}"
        if hasattr(error, "sample_index"):
            where += f", at sample {reprlib.repr(error.sample_index)}"
        attributes = dict(vars(error))
        if notes := attributes.pop("__notes__", None):
            error.__notes__ = [n for n in notes if not n.startswith("It was raised by sample")]
        if isinstance(error, OSError):
            attributes["errno"] = error.errno
        original = "".join(traceback.format_exception(error))
        return cls(
            f"Caught {type(error).__name__} in {where}.\nOriginal {original}",
            [_pickled(kind) for kind in type(error).__mro__ if issubclass(kind, BaseException)],
            {name: _pickled(value) for name, value in attributes.items()},
        )

    def rebuilt(self) -> BaseException:
        """Return the error in its own class, or in the nearest base that can be imported."""
        error: BaseException = RuntimeError()
        for pickled in self.kinds:
            with suppress(Exception):
                kind = pickle.loads(pickled)
                error = kind.__new__(kind)  # its `__init__` may want any arguments
                break
        for name, value in self.attributes.items():
            with suppress(Exception):
                setattr(error, name, pickle.loads(value))
        with suppress(AttributeError):
            error.args = (_Verbatim(self.message),)
        with suppress(Exception):
            if self.message in str(error):
                return error
        BaseException.__setattr__(error, "__cause__", RuntimeError(self.message))
        return error

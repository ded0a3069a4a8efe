"""A probe is the part of a cause that runs inside the script, and hears of loaders' events.

A cause's module that defines `class Watcher(Probe)` is loaded there, so it may import only the
standard library, `..agent` and `..cause`.
"""

import functools
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import schema
from .recorder import Recorder

CAUSES = Path(__file__).parents[1] / "causes"


class Probe:
    """A probe receives the events of one process, in which `name` is that of a loader."""

    def __init__(self, note: Callable[..., None]) -> None:
        self.note = note
        """`note` records keywords with JSON values, and `Evidence.notes` returns them."""

    def made(self, name: str, loader: Any) -> None: ...

    def began(self, name: str, loader: Any) -> None:
        """Handle the start of an epoch."""

    def delivered(self, name: str, batch: Any) -> None: ...

    def backward(self) -> None:
        """Handle a call of `backward`, before the gradients are computed."""

    def ended(self, name: str, dataset: Any, error: Exception) -> None:
        """Handle the end of an epoch, which came with StopIteration or with another error."""

    def fetching(self, indices: Any) -> None:
        """Handle the start of a fetch.

        This method and `fetch_failed` are called in the process that reads the Dataset.
        """

    def fetch_failed(self, dataset: Any, indices: Any, error: Exception) -> None: ...

    def crashed(self, error: BaseException) -> None:
        """Handle the error with which the script is ending."""


@functools.cache
def watchers() -> dict[str, type[Probe]]:
    files = (f for f in sorted(CAUSES.glob("*.py")) if b"\nclass Watcher(" in f.read_bytes())
    modules = (importlib.import_module(f"..causes.{file.stem}", __package__) for file in files)
    return {module.CAUSE.id: module.Watcher for module in modules}


class Probes:
    def __init__(self, recorder: Recorder) -> None:
        def note(cause: str, **fields: Any) -> None:
            recorder.write(schema.Note(cause, fields))

        self._guard = recorder.guard
        probes = [kind(functools.partial(note, cause)) for cause, kind in watchers().items()]
        self._listeners = {
            event: [getattr(probe, event) for probe in probes if event in vars(type(probe))]
            for event in vars(Probe)
            if not event.startswith("_")
        }

    def tell(self, event: str, *arguments: Any) -> None:
        for listener in self._listeners[event]:
            with self._guard:
                listener(*arguments)

"""Several iterators of a loader may be open at once, and its state follows the training loop's."""

import warnings
from typing import Any, NamedTuple

import torch

from loaderbench.kit.loading.epoch import Epoch
from loaderbench.kit.loading.failures import CannotResume
from loaderbench.kit.loading.private import is_profiling
from loaderbench.kit.loading.progress import Progress, Role

LOOK_OR_EPOCH = (
    "the resumed pass was left at its start. That may have been a look at the data, or the end of "
    "the epoch. Look before load_state_dict, or call loader.set_epoch(epoch) before each epoch."
)
_TWO_ITERATORS = (
    "two iterators of the loader were open, and either may have been the training loop's. Delete "
    "the one that is no longer used, or call loader.set_epoch(epoch) before each epoch."
)
_MOVED = (
    "a second iterator changed the sampler or the stream that the training loop was reading. Look "
    "at the data through a loader with a sampler and a Dataset of its own."
)


class _Paused(NamedTuple):
    """This pass was open when another one began or went on."""

    progress: Progress
    shared_state: Any


def _is_the_loops(progress: Progress) -> bool:
    role = progress.role
    return role.trainer.is_lightning or (role.is_announced and not progress.is_a_look)


class OpenPasses:
    """This follows the passes whose iterators are alive. `current` is the one last used."""

    def __init__(self) -> None:
        self.current: Progress | None = None
        self._alive: set[Progress] = set()
        self._paused: list[_Paused] = []
        self._continued_by: dict[Progress, Progress] = {}
        """Persistent workers serve one pass, so that older iterators go on with the latest."""
        self._driver: Progress | None = None
        """The iterator of this pass was the last to be used, whichever pass it goes on with."""

    def __reduce__(self) -> tuple[Any, ...]:
        return OpenPasses, ()

    def is_open(self, progress: Progress) -> bool:
        has_ended = self._continued_by.get(progress, progress).ended
        return progress in self._alive and not (has_ended or progress.role.trainer.has_finished())

    def pause(self) -> None:
        if self.current and self._driver and self.is_open(self._driver):
            self._paused.append(_Paused(self._driver, self._driver.shared_state()))

    def forget_paused(self) -> None:
        self._paused.clear()

    def add(self, progress: Progress, *, replaces: bool = False) -> None:
        if replaces:
            self._paused = [one for one in self._paused if one.progress is self._driver]
            self._continued_by = dict.fromkeys(self._alive, progress)
        self._alive.add(progress)
        self.current = self._driver = progress

    def switch_to(self, progress: Progress) -> None:
        paused = next((one for one in self._paused if one.progress is progress), None)
        self._paused = [one for one in self._paused if one is not paused]
        if successor := self._continued_by.get(progress):
            if paused:
                successor.role, self._driver = progress.role._replace(resumed=None), progress
            self.current = successor
            return
        if progress is self.current:
            return
        self.pause()
        self.current = self._driver = progress
        if paused and paused.shared_state != progress.shared_state():
            progress.obstacle = _MOVED
        if progress.tracker:
            progress.positions[0] = progress.tracker.after_second_iterator(progress.positions[0])

    def drop(self, progress: Progress) -> None:
        """Forget a pass whose iterator is gone, so that the loop's pass is current again."""
        self._alive.discard(progress)
        self._continued_by.pop(progress, None)
        self._paused = [one for one in self._paused if one.progress is not progress]
        if progress is self._driver:
            self._driver, outer = None, self._outer()
            if outer and ((progress.is_a_look and not progress.ended) or _is_the_loops(outer)):
                self.switch_to(outer)

    def _outer(self) -> Progress | None:
        """Return the paused pass that is most likely the training loop's."""
        passes = [one.progress for one in reversed(self._paused) if self.is_open(one.progress)]
        passes.sort(key=lambda one: (not one.role.is_announced, one.is_a_look))
        return passes[0] if passes else None

    def settle(self) -> str | None:
        """Make the loop's pass current, or return a text that says why it is not known."""
        outer, current = self._outer(), self.current
        if not (outer and current) or current.role.is_announced:
            return None
        if _is_the_loops(outer):
            self.switch_to(outer)
        elif self.is_open(current) and not current.is_a_look:
            self.forget_paused()  # the script saves from within this pass
        elif not outer.is_a_look:
            return _TWO_ITERATORS
        return None


class LoaderIterator:
    """`iter(loader)` returns one of these, whose lifetime tells whether its pass is still open."""

    def __init__(self, epoch: Epoch, passes: OpenPasses, interrupts: Role | None) -> None:
        self._epoch, self._progress, self._passes = epoch, epoch.progress, passes
        self._interrupts = interrupts
        """A resumed pass in this role has just begun, and may itself be a look that was kept."""

    def __iter__(self) -> "LoaderIterator":
        return self

    def __len__(self) -> int:
        return len(self._epoch.sampler)

    def __getstate__(self) -> None:
        raise NotImplementedError("a DataLoader's iterator cannot be pickled: use `state_dict`")

    def __del__(self) -> None:
        self._passes.drop(self._progress)

    def _object_to_more_than_a_look(self, role: Role) -> None:
        if not (role.is_announced or (role.resumed and role.resumed.complete)):
            raise CannotResume(LOOK_OR_EPOCH)
        self._interrupts = None
        warnings.warn(
            "This pass does not go on from the state that was loaded, as an iterator that is still "
            "open does so. If that was only a look at the data, look before load_state_dict.",
            stacklevel=3,
        )

    def __next__(self) -> Any:
        if self._passes.current is not self._progress:
            self._passes.switch_to(self._progress)
            while self._epoch.successor:
                self._epoch = self._epoch.successor
        if self._interrupts and self._progress.used >= self._progress.role.trainer.longest_look:
            self._object_to_more_than_a_look(self._interrupts)
        if not is_profiling():
            return self._epoch.next_batch()
        with torch.autograd.profiler.record_function(
            "enumerate(DataLoader)#LoaderIterator.__next__"
        ):
            return self._epoch.next_batch()

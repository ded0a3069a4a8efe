"""This module holds all that the loader reads of Accelerate, and changes in it."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

from torch.utils.data import DataLoader

from loaderbench.kit.loading.trainers import Script, callers_in, reading

PACKAGE = "accelerate"


def trainer_of(loader: Any) -> Script | None:
    for wrapper in callers_in(PACKAGE):
        if DataLoader in wrapper.__class__.__mro__:  # as each of its wrappers claims
            with reading(PACKAGE):
                if wrapper.base_dataloader is loader:
                    return Accelerate(wrapper, loader)
    return None


class Accelerate(Script):
    def __init__(self, wrapper: Any, loader: Any) -> None:
        from accelerate import data_loader  # type: ignore[import-untyped]

        self._wrapper = weakref.ref(wrapper)
        self._counts = not issubclass(type(wrapper), data_loader.SkipDataLoader)
        self._iteration = wrapper.iteration if self._counts else 0
        if issubclass(type(wrapper), data_loader.DataLoaderDispatcher):  # rank 0 fetches for all
            self.most_unused = 1 if wrapper.split_batches else wrapper.state.num_processes
        else:
            self.most_unused = int(self._counts)
        self.longest_look = max(1, self.most_unused)
        self.has_finished()  # so that a version without its counters fails now
        _leave_the_state_to(loader, wrapper)

    def has_finished(self) -> bool:
        if (wrapper := self._wrapper()) is None:
            return False
        with reading(PACKAGE):
            has_gone_on = self._counts and wrapper.iteration > self._iteration
            return bool(has_gone_on or wrapper.end_of_dataloader)

    def unused(self, delivered: int) -> int:
        if self.has_finished() or not (self.most_unused and delivered):
            return 0
        return (delivered - 1) % self.most_unused + 1

    def epoch(self) -> int | None:
        return self._iteration if self._counts else None

    def epoch_to_restore(self) -> int:
        return int(self._iteration + self.has_finished())

    def before_resuming(self, epoch: int) -> None:
        """Tell Accelerate's wrapper the epoch that is resumed.

        A new wrapper would begin at epoch 0, and tell the sampler so.
        """
        if (wrapper := self._wrapper()) is not None and epoch > self._iteration:
            self._iteration = epoch
            wrapper.set_epoch(epoch)


def _nothing() -> None:
    pass


def _leave_the_state_to(loader: Any, wrapper: Any) -> None:
    """Make Accelerate's wrapper ask the loader for its state.

    The wrapper would answer with a state from before the model's latest step.
    """
    if wrapper._update_state_dict is not _nothing or wrapper.state_dict != loader.state_dict:
        wrapper.state_dict, wrapper._update_state_dict = loader.state_dict, _nothing


def adopt(rebuilt: Callable[[Any, Any], Any]) -> None:
    """Make Accelerate use `rebuilt(loader, original)` for each loader that it builds."""
    from accelerate import data_loader

    with reading(PACKAGE):
        adapter = data_loader.DataLoaderAdapter
    usual = getattr(adapter.__init__, "__wrapped__", adapter.__init__)

    @functools.wraps(usual)
    def adopting(wrapper: Any, *arguments: Any, **options: Any) -> None:
        usual(wrapper, *arguments, **options)
        originals = (one for one in callers_in(PACKAGE, "dataloader") if one is not None)
        with reading(PACKAGE):
            if not wrapper.use_stateful_dataloader:
                wrapper.base_dataloader = rebuilt(wrapper.base_dataloader, next(originals, None))
                _leave_the_state_to(wrapper.base_dataloader, wrapper)

    adapter.__init__ = adopting

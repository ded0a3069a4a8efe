"""Lightning and Accelerate, which fetch ahead of the model and end epochs without saying so.

Neither tells a loader how many of its batches were used, so the loader finds their objects among
its callers, and asks them. Nothing here imports either library, but `adopt_accelerate`.
"""

import functools
import math
import sys
import weakref
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import torch.distributed

from loaderbench.kit.loading import owned
from loaderbench.kit.loading.order import samplers_of, tell_epoch
from loaderbench.kit.ranks import is_distributed

_ACCELERATE = "accelerate.data_loader"


def _callers(module_ending: str) -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        if str(frame.f_globals.get("__name__")).endswith(module_ending):
            yield frame
        frame = frame.f_back


class Script:
    """A plain loop, which uses each batch that it takes."""

    most_unused = 0
    longest_look = 1
    """A pass that is left after so many batches was only a look at the data, and no epoch."""
    is_lightning = False

    def unused(self, delivered: int) -> int:
        """How many of the latest batches the model has yet to see."""
        return 0

    def has_finished(self) -> bool:
        """Whether the epoch is over, whatever is left of the pass."""
        return False

    def notes(self) -> dict[str, Any]:
        """What a state has to hold for this trainer."""
        return {}

    def withheld_state(self, loader: Any) -> dict[str, Any] | None:
        return None

    def before_resuming(self, notes: dict[str, Any]) -> None:
        pass


class Lightning(Script):
    longest_look, is_lightning = 0, True

    def __init__(self, loop: Any, loader: Any) -> None:
        self._loop, self._samplers = weakref.ref(loop), samplers_of(loader)
        self._prefetched = getattr(getattr(loop, "_data_fetcher", None), "prefetch_batches", 0)
        self.most_unused = self._prefetched + 1

    def _batches(self) -> Any:
        loop = self._loop()
        return loop and loop.epoch_loop.batch_progress

    def unused(self, delivered: int) -> int:
        if not (batches := self._batches()):
            return 0
        interrupted = batches.current.ready - batches.current.processed
        loop: Any = self._loop()
        looks_ahead = loop.max_batches == math.inf and not batches.is_last_batch
        return min(delivered, interrupted + self._prefetched * looks_ahead)

    def has_finished(self) -> bool:
        if not (batches := self._batches()) or batches.current.ready > batches.current.processed:
            return False
        loop: Any = self._loop()
        return bool(batches.is_last_batch or 0 < loop.max_batches <= batches.current.processed)

    def notes(self) -> dict[str, Any]:
        loop: Any = self._loop()
        return {"next_epoch": loop.epoch_progress.current.started} if self.has_finished() else {}

    def withheld_state(self, loader: Any) -> dict[str, Any] | None:
        """Lightning does not load the loaders' states from a checkpoint at the end of an epoch."""
        loop: Any = self._loop()
        states = getattr(loop, "_combined_loader_states_to_load", [])
        loaders = [one for one in loop._combined_loader.flattened if owned.has_state(one)]
        if len(states) != len(loaders):
            return None
        at = [one is loader for one in loaders].index(True)
        state, states[at] = states[at], {}
        return state if "format_version" in state else None

    def before_resuming(self, notes: dict[str, Any]) -> None:
        """Lightning would set the epoch only after the workers have drawn their first indices."""
        if "next_epoch" in notes:
            tell_epoch(self._samplers, notes["next_epoch"])


def _nothing() -> None:
    pass


class Accelerate(Script):
    def __init__(self, wrapper: Any, loader: Any) -> None:
        self._wrapper, self.iteration = weakref.ref(wrapper), getattr(wrapper, "iteration", 0)
        if hasattr(wrapper, "split_batches"):  # the first rank fetches for all
            self.most_unused = 1 if wrapper.split_batches else wrapper.state.num_processes
        else:
            self.most_unused = int(hasattr(wrapper, "iteration"))
        self.longest_look = max(1, self.most_unused)
        leave_the_state_to(loader, wrapper)

    def has_finished(self) -> bool:
        wrapper = self._wrapper()
        has_gone_on = getattr(wrapper, "iteration", 0) > self.iteration
        return has_gone_on or getattr(wrapper, "end_of_dataloader", False)

    def unused(self, delivered: int) -> int:
        if self.has_finished() or not (self.most_unused and delivered):
            return 0
        return (delivered - 1) % self.most_unused + 1

    def notes(self) -> dict[str, Any]:
        return {"iteration": self.iteration + self.has_finished()}

    def before_resuming(self, notes: dict[str, Any]) -> None:
        """A new wrapper would begin at epoch 0, and tell the sampler so."""
        wrapper = self._wrapper()
        if wrapper is not None and notes.get("iteration", 0) > self.iteration:
            self.iteration = notes["iteration"]
            wrapper.set_epoch(self.iteration)


def leave_the_state_to(loader: Any, wrapper: Any) -> None:
    """The wrapper would answer with a state from before the model's latest step."""
    wrapper.state_dict, wrapper._update_state_dict = loader.state_dict, _nothing


def trainer_of(loader: Any) -> Script:
    """Who is calling the loader."""
    for frame in _callers(_ACCELERATE):
        if getattr(wrapper := frame.f_locals.get("self"), "base_dataloader", None) is loader:
            return Accelerate(wrapper, loader)
    for frame in _callers(".loops.fit_loop"):
        combined = getattr(loop := frame.f_locals.get("self"), "_combined_loader", None)
        if combined is not None and any(one is loader for one in combined.flattened):
            return Lightning(loop, loader)
    return Script()


def rank_and_count() -> tuple[int, int]:
    if is_distributed():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1


def is_lightning_checkpoint() -> bool:
    return any(_callers(".utilities.combined_loader"))


def states_of_all_ranks(state: dict[str, Any]) -> list[Any]:
    """Lightning stores the first rank's checkpoint, and gives it to every rank.

    After an exception a rank may be saving alone, and must not wait for the others.
    """
    states: list[Any] = [None] * rank_and_count()[1]
    if sys.exc_info()[0] is None:
        torch.distributed.all_gather_object(states, state)
    return states


def state_of_this_rank(state: dict[str, Any]) -> dict[str, Any]:
    (rank, count), states = rank_and_count(), state.get("ranks", [state])
    if len(states) == count and states[rank] is not None:
        return dict(states[rank])
    obstacle = f"the checkpoint does not hold the loader's place on each of {count} ranks."
    return {
        "format_version": state["format_version"],
        "epoch": state["epoch"],
        "obstacle": obstacle,
    }


def adopt_accelerate(rebuilt: Callable[[Any, Any], Any]) -> None:
    """`rebuilt(loader, original)` replaces each loader that Accelerate builds from an original."""
    from accelerate.data_loader import DataLoaderAdapter  # type: ignore[import-untyped]

    usual = getattr(DataLoaderAdapter.__init__, "__wrapped__", DataLoaderAdapter.__init__)

    @functools.wraps(usual)
    def adopting(wrapper: Any, *arguments: Any, **options: Any) -> None:
        usual(wrapper, *arguments, **options)
        if not wrapper.use_stateful_dataloader:
            originals = (frame.f_locals.get("dataloader") for frame in _callers(_ACCELERATE))
            original = next((one for one in originals if one is not None), None)
            wrapper.base_dataloader = rebuilt(wrapper.base_dataloader, original)
            leave_the_state_to(wrapper.base_dataloader, wrapper)

    DataLoaderAdapter.__init__ = adopting

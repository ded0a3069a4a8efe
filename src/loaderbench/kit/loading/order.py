"""An epoch's indices, drawn from the sampler in such a way that they can be drawn again."""

import copy
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, IterableDataset

from loaderbench.kit.loading import owned, seeds
from loaderbench.kit.loading.failures import CannotResume
from loaderbench.kit.loading.fingerprints import fingerprint, of_indices

Draw = tuple[int, Any]
"""A batch's number in its epoch, and its indices."""


def nested(sampler: Any) -> Iterator[Any]:
    """A sampler and those that it wraps."""
    seen = set()
    while sampler is not None and id(sampler) not in seen:
        seen.add(id(sampler))
        yield sampler
        inner = getattr(sampler, "batch_sampler", None)
        sampler = getattr(sampler, "sampler", None) if inner is None else inner


def samplers_of(loader: Any) -> list[Any]:
    return [*nested(loader.batch_sampler), *nested(loader.sampler)]


def tell_epoch(listeners: list[Any], epoch: int) -> None:
    for listener in listeners:
        if hasattr(listener, "set_epoch"):
            listener.set_epoch(epoch)


def length_of(loader: Any) -> int | None:
    try:
        return len(loader)
    except (TypeError, NotImplementedError):
        return None


def _plain(indices: Any) -> Any:
    """`torch.load` refuses NumPy's types."""
    if type(indices) in (list, tuple):
        return type(indices)(map(_plain, indices))
    if isinstance(indices, np.ndarray):
        return {"ndarray": indices.tolist()}
    return indices.item() if isinstance(indices, np.generic) else indices


def _rebuilt(plain: Any) -> Any:
    if type(plain) in (list, tuple):
        return type(plain)(map(_rebuilt, plain))
    is_array = isinstance(plain, dict) and list(plain) == ["ndarray"]
    return np.array(plain["ndarray"]) if is_array else plain


class _Watched:
    """A sampler whose iterator can be reached, although a `BatchSampler` hides it."""

    def __init__(self, sampler: Any) -> None:
        self.sampler = sampler
        self.iterator: Any = None
        self._is_open = False

    def open_at(self, state: Any) -> None:
        self.iterator, self._is_open = iter(self.sampler), True
        if state is not None:
            owned.load(self.iterator, state)

    def __iter__(self) -> Any:
        if not self._is_open:
            self.iterator = iter(self.sampler)
        self._is_open = False
        return self.iterator


class Order:
    """It draws from the generators when torch does, and as often, so that all later draws agree."""

    def __init__(self, sampler: Any, generator: torch.Generator | None, dataset: Any) -> None:
        self._sampler, self._generator, self._dataset = sampler, generator, dataset
        self._is_stream = isinstance(dataset, IterableDataset)
        self._samplers = list(nested(sampler))
        named = [generator, *(getattr(one, "generator", None) for one in self._samplers)]
        self._generators = [one for one in named if isinstance(one, torch.Generator)]
        self._numbered = [one for one in (*self._samplers, dataset) if owned.has_epoch(one)]
        self._stateful = [one for one in self._samplers if owned.has_state(one)]
        self._is_batched = type(sampler) is BatchSampler
        self._watched = _Watched(sampler.sampler if self._is_batched else sampler)
        self._begun: dict[str, Any] | None = None
        self._after_first: dict[str, Any] | None = None
        self._tells_position = False
        self.drawn, self.ended, self._digest = 0, False, 0
        self._last: Any = None

    def chance(self) -> dict[str, Any]:
        """All that the next draws are known to depend on."""
        others = owned.generators(self._sampler, but=self._dataset)
        return {
            "global": seeds.random_state(),
            "generators": [seeds.generator_state(one) for one in self._generators],
            "owned": {
                path: owned.generator_state(one)
                for path, one in others.items()
                if one not in self._generators
            },
            "epochs": self.epochs(),
        }

    def restore(self, chance: dict[str, Any]) -> None:
        seeds.set_random_state(chance["global"])
        for generator, state in zip(self._generators, chance["generators"], strict=False):
            seeds.set_generator_state(generator, state)
        for path, generator in owned.generators(self._sampler, but=self._dataset).items():
            if path in chance["owned"]:
                owned.set_generator_state(generator, chance["owned"][path])
        self.set_epochs(chance["epochs"])

    def epochs(self) -> list[int]:
        """Of the samplers and the Dataset that have a `set_epoch`."""
        return [one.epoch for one in self._numbered]

    def set_epochs(self, epochs: list[int]) -> None:
        for one, epoch in zip(self._numbered, epochs, strict=False):
            if one.epoch != epoch:
                one.set_epoch(epoch)

    def _states(self, *, of_iterator: bool = True) -> dict[str, Any] | None:
        """What the samplers themselves save. A failure must not stop a run that never resumes."""
        iterator = self._watched.iterator
        of_iterator = of_iterator and owned.has_state(iterator)
        if not self._stateful and not of_iterator:
            return None
        with suppress(Exception):
            states = {"samplers": [one.state_dict() for one in self._stateful]}
            return copy.deepcopy(
                states | {"iterator": iterator.state_dict() if of_iterator else None}
            )
        return None

    def _attributes(self) -> int:
        return owned.attributes_fingerprint(self._sampler, but=self._dataset)

    def _iterate(self) -> None:
        watched, sampler = self._watched, self._sampler
        if self._is_batched:
            self._indices = iter(BatchSampler(watched, sampler.batch_size, sampler.drop_last))
        else:
            self._indices = iter(watched)

    def ending(self) -> dict[str, Any] | None:
        """What the next pass has to know of this one, if the samplers carry anything over."""
        has_changed = self._begun and self._begun["attributes_at_start"] != self._attributes()
        return self.state([]) | {"earlier": None} if self._after_first or has_changed else None

    def begin(
        self, *, new_seed: bool, has_workers: bool, earlier: dict[str, Any] | None = None
    ) -> int | None:
        """Returns the seed for new workers."""
        self._tells_position = bool(earlier and earlier["after_first"])
        self._begun = {
            "earlier": earlier,
            "how": {"new_seed": new_seed, "has_workers": has_workers},
            "at_start": self.chance(),
            "at_first_draw": None,
            "states_at_start": self._states(of_iterator=False),
            "attributes_at_start": self._attributes(),
        }
        self._iterate()
        if not new_seed:
            return None
        seed = int(torch.empty((), dtype=torch.int64).random_(generator=self._generator))
        if has_workers:
            self._iterate()
        return seed

    def draw(self) -> Draw | None:
        if not self.drawn and self._begun and not self._begun["at_first_draw"]:
            self._begun["at_first_draw"] = self.chance()
        try:
            self._last = next(self._indices)
        except StopIteration:
            self.ended = True
            return None
        self.drawn += 1
        if self._is_stream:
            return self.drawn - 1, self._last
        self._digest = of_indices(self._last, self._digest)
        if self.drawn <= 2:
            self._note_whether_states_tell_the_position()
        return self.drawn - 1, self._last

    def _note_whether_states_tell_the_position(self) -> None:
        """They do not if they hold only an epoch, or if another sampler keeps indices waiting."""
        watched = self._watched
        if not (owned.has_state(watched.sampler) or owned.has_state(watched.iterator)):
            return
        states = self._states()
        if self.drawn == 1:
            if states and not self._has_run_out():
                first = {"states": states, "digest": self._digest, "chance": self.chance()}
                self._after_first = first
        elif self._after_first and states:
            first = self._after_first["states"]
            self._tells_position = fingerprint(states, whole=True) != fingerprint(first, whole=True)

    def _has_run_out(self) -> bool:
        """A short batch means that the sampler inside has ended, and may have started again."""
        is_short = self._is_batched and self._last and len(self._last) < self._sampler.batch_size
        return self.ended or bool(is_short)

    def state(self, pending: list[Draw]) -> dict[str, Any]:
        now, states = self.chance(), self._states()
        if self._begun is None:
            return {"how": None, "now": now, "states": states}
        state = self._begun | {
            "at_first_draw": self._begun["at_first_draw"] or now,
            "now": now,
            "states": states,
            "attributes": self._attributes(),
            "drawn": self.drawn,
            "ended": self.ended,
            "has_run_out": self._has_run_out(),
            "digest": self._digest,
            "after_first": self._after_first if self._tells_position else None,
            "pending": [number for number, _ in pending],
        }
        if self._is_stream:  # whose draws only ask for a batch
            state |= {"drawn": 0, "pending": []}
        if state["after_first"]:
            state["indices"] = [_plain(indices) for _, indices in pending]
        if state["after_first"] or (self.drawn and not self._tells_position):
            state["earlier"] = None  # the draws themselves show whether the pass has begun alike
        return state

    def _load(self, states: dict[str, Any] | None, *, between_passes: bool = False) -> None:
        if states is None:
            return
        if len(states["samplers"]) != len(self._stateful):
            raise CannotResume("the loader has other samplers than it had")
        load = owned.load_between_passes if between_passes else owned.load
        for sampler, state in reversed(list(zip(self._stateful, states["samplers"], strict=True))):
            load(sampler, state)

    def _jump(self, state: dict[str, Any], to: dict[str, Any], chance: Any, drawn: int) -> None:
        self.restore(state["at_start"])
        self._load(to["states"])
        self._watched.open_at(to["states"]["iterator"])
        self._iterate()
        self.restore(chance)
        self.drawn, self.ended, self._digest = drawn, False, to["digest"]

    def _restart(self, state: dict[str, Any]) -> None:
        if state["earlier"]:
            self.finish(state["earlier"], runs_out=False)
        else:
            self._load(state["states_at_start"], between_passes=True)
        self.restore(state["at_start"])
        self.drawn, self.ended, self._digest = 0, False, 0
        self._last = self._after_first = None
        self.begin(**state["how"], earlier=state["earlier"])
        self.restore(state["at_first_draw"])

    def _draw_again(self, state: dict[str, Any]) -> list[Draw] | None:
        """The pending draws, or None if the sampler gives other indices than it gave."""
        wanted, count = set(state["pending"]), state["drawn"] + state["ended"] - self.drawn
        draws = (self.draw() for _ in range(count))
        kept = [draw for draw in draws if draw and draw[0] in wanted]
        if (self.drawn, self.ended) != (state["drawn"], state["ended"]):
            return None
        if state["digest"] is None:  # format 1 has only the last draw, and only of plain numbers
            last = self._last if isinstance(self._last, list) else [self._last]
            is_same = not self.drawn or state["last"] == _plain(last)
            return kept if is_same else None
        return kept if self._digest == state["digest"] else None

    def go_to(self, state: dict[str, Any], *, is_over: bool = False) -> list[Draw]:
        """Go to where `state` was taken, but for its "now". Returns the pending draws."""
        first, pending = state["after_first"], None
        if first:
            pending = list(zip(state["pending"], _rebuilt(state["indices"]), strict=True))
        if self._is_stream:
            self.restore(state["at_start"])
            self.begin(**state["how"])
        elif first and not (state["has_run_out"] or is_over):
            self._jump(state, state, state["now"], state["drawn"])
        elif not (first and self._reaches_from(first, state)):
            self._restart(state)
            if (drawn_again := self._draw_again(state)) is not None:
                pending = drawn_again
            elif first and state["has_run_out"]:
                self._load(state["states"], between_passes=True)
                self._indices, self.drawn, self.ended = iter(()), state["drawn"], True
            else:
                raise CannotResume(
                    "the sampler gives other indices than it gave before. Build the loader as it "
                    "was built then. A sampler of your own needs a generator among its attributes, "
                    "or state_dict and load_state_dict."
                )
        self._begun = {key: state[key] for key in _BEGUN}
        if first:
            self._after_first, self._tells_position = first, True
        return pending or []

    def _reaches_from(self, first: dict[str, Any], state: dict[str, Any]) -> bool:
        self._jump(state, first, first["chance"], 1)
        return self._draw_again(state) is not None

    def finish(self, state: dict[str, Any], *, runs_out: bool) -> None:
        """Leave the sampler and the generators as a pass that is over left them.

        With `runs_out` the pass had given its last batch, and had yet to find that out.
        """
        if state["how"] is None:
            self._load(state["states"], between_passes=True)
            self.restore(state["now"])
            return
        unchanged = state["attributes"] in (state["attributes_at_start"], self._attributes())
        matters = state["states"] is not None or not unchanged
        runs_out = runs_out and not (state["ended"] or self._is_stream)
        if not self._is_stream and (matters or runs_out):
            try:
                self.go_to(state, is_over=True)
            except CannotResume:
                if matters:
                    raise
                runs_out = False
        self.restore(state["now"])
        if runs_out:
            self.draw()  # a sampler may draw random numbers, or count an epoch, as it ends
        else:
            self._load(state["states"], between_passes=True)  # the script may have changed it since
            self.restore(state["now"])


_BEGUN = "earlier", "how", "at_start", "at_first_draw", "states_at_start", "attributes_at_start"

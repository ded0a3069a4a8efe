"""An order draws an epoch's indices from the sampler so that they can be drawn again."""

import pickle
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from torch.utils.data import BatchSampler, IterableDataset

from loaderbench.kit.loading import rngs, seeds, stateful
from loaderbench.kit.loading.failures import CannotResume
from loaderbench.kit.loading.fingerprints import checksum, of_indices
from loaderbench.kit.loading.state import (
    FirstDraw,
    OrderState,
    PassStart,
    SamplerInputs,
    SamplerStates,
)

Draw = tuple[int, Any]
"""A draw is a batch's number in its epoch, and its indices."""


def nested(sampler: Any) -> Iterator[Any]:
    """Yield a sampler and those that it wraps."""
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


def index_sampler(loader: Any) -> Any:
    return loader.sampler if loader.batch_sampler is None else loader.batch_sampler


class _Watched:
    """This keeps a sampler's iterator within reach, although a `BatchSampler` hides it."""

    def __init__(self, sampler: Any) -> None:
        self.sampler = sampler
        self.iterator: Any = None
        self._is_open = False

    def open_at(self, state: bytes | None) -> None:
        self.iterator, self._is_open = iter(self.sampler), True
        if state is not None:
            stateful.load(self.iterator, state)

    def __iter__(self) -> Any:
        if not self._is_open:
            self.iterator = iter(self.sampler)
        self._is_open = False
        return self.iterator


class Order:
    """An order draws from the RNGs when torch does, and as often, so that all later draws agree."""

    def __init__(self, loader: Any, search: rngs.RngSearch, *, has_processes: bool) -> None:
        sampler, dataset = index_sampler(loader), loader.dataset
        self._sampler, self._generator, self._dataset = sampler, loader.generator, dataset
        self._search, self._roots = search, {"": sampler}
        if has_processes:  # whose workers begin with copies of these objects' RNGs
            self._roots |= {"dataset": dataset, "collate_fn": loader.collate_fn}
        self._is_stream = isinstance(dataset, IterableDataset)
        samplers = list(nested(sampler))
        named = [loader.generator, *(getattr(one, "generator", None) for one in samplers)]
        self._generators = [one for one in named if isinstance(one, torch.Generator)]
        self._numbered = [one for one in (*samplers, dataset) if stateful.has_epoch(one)]
        self._stateful = [one for one in samplers if stateful.has_state(one)]
        self._is_batched = type(sampler) is BatchSampler
        self._watched = _Watched(sampler.sampler if self._is_batched else sampler)
        self._start: PassStart | None = None
        self._earlier: OrderState | None = None
        self._after_first: FirstDraw | None = None
        self._tells_position = False
        self.drawn, self.ended, self._digest = 0, False, 0
        self._last: Any = None

    def _rngs(self) -> dict[str, Any]:
        if self._is_stream and len(self._roots) == 1:
            return {}
        found = self._search.find(self._roots, but=self._dataset)
        return {path: one for path, one in found.items() if one not in self._generators}

    def inputs(self) -> SamplerInputs:
        generators = [seeds.generator_state(one) for one in self._generators]
        others = rngs.states_of(self._rngs())
        return SamplerInputs(seeds.random_state(), generators, others, self.epochs())

    def restore_rngs(self, inputs: SamplerInputs) -> None:
        seeds.set_random_state(inputs.global_rng)
        for generator, state in zip(self._generators, inputs.generators, strict=False):
            seeds.set_generator_state(generator, state)
        if inputs.rngs:
            rngs.set_states(self._rngs(), inputs.rngs)

    def restore(self, inputs: SamplerInputs) -> None:
        self.restore_rngs(inputs)
        self.set_epochs(inputs.epochs)

    def epochs(self) -> list[int]:
        """Return the epochs of the samplers and the Dataset that have a `set_epoch`."""
        return [int(one.epoch) for one in self._numbered]

    def set_epochs(self, epochs: list[int]) -> None:
        for one, epoch in zip(self._numbered, epochs, strict=False):
            if one.epoch != epoch:
                one.set_epoch(epoch)

    def _states(self, *, of_iterator: bool = True) -> SamplerStates | None:
        """Return the states of the samplers, or None if they have none or fail to give them.

        A sampler that fails to give its state must not stop a run that never resumes.
        """
        iterator = self._watched.iterator
        of_iterator = of_iterator and stateful.has_state(iterator)
        if self._stateful or of_iterator:
            with suppress(Exception):
                return SamplerStates(
                    [pickle.dumps(one.state_dict()) for one in self._stateful],
                    pickle.dumps(iterator.state_dict()) if of_iterator else None,
                )
        return None

    def _attributes(self) -> int:
        return stateful.attributes_fingerprint(self._sampler, but=self._dataset)

    def shared_state(self) -> Any:
        """Return a checksum of the samplers, which all iterators of the loader share."""
        return stateful.state_checksum(*self._stateful), self._attributes()

    def _iterate(self) -> None:
        watched, sampler = self._watched, self._sampler
        if self._is_batched:
            self._indices = iter(BatchSampler(watched, sampler.batch_size, sampler.drop_last))
        else:
            self._indices = iter(watched)

    def ending(self) -> OrderState | None:
        """Return the state that the samplers carry over into the next pass, or None."""
        has_changed = self._start and self._start.attributes != self._attributes()
        return self.state([])._replace(earlier=None) if self._after_first or has_changed else None

    def begin(self, *, new_seed: bool, has_workers: bool, earlier: OrderState | None = None) -> int:
        """Begin a pass, and return the seed for new workers, or 0 without `new_seed`."""
        self._earlier, self._tells_position = earlier, bool(earlier and earlier.after_first)
        inputs, states = self.inputs(), self._states(of_iterator=False)
        self._start = PassStart(new_seed, has_workers, inputs, None, states, self._attributes())
        self._iterate()
        if not new_seed:
            return 0
        seed = int(torch.empty((), dtype=torch.int64).random_(generator=self._generator))
        if has_workers:
            self._iterate()
        return seed

    def draw(self) -> Draw | None:
        if self.ended:
            return None
        if not self.drawn and self._start and not self._start.first_draw_inputs:
            self._start = self._start._replace(first_draw_inputs=self.inputs())
        try:
            self._last = next(self._indices)
        except StopIteration:
            self.ended = True
            return None
        self.drawn += 1
        if not self._is_stream:
            self._digest = of_indices(self._last, self._digest)
            if self.drawn <= 2:
                self._note_whether_states_tell_the_position()
        return self.drawn - 1, self._last

    def _note_whether_states_tell_the_position(self) -> None:
        """Note whether the samplers' states say how far a pass has got.

        They do not if they hold only an epoch, or if another sampler keeps indices waiting.
        """
        watched = self._watched
        if not (stateful.has_state(watched.sampler) or stateful.has_state(watched.iterator)):
            return
        states = self._states()
        if self.drawn == 1:
            if states and not self._has_run_out():
                self._after_first = FirstDraw(states, self._digest, self.inputs())
        elif self._after_first and states:
            self._tells_position = _checksum(states) != _checksum(self._after_first.states)

    def _has_run_out(self) -> bool:
        """Tell whether the sampler has given its last indices.

        A short batch means that the sampler inside has ended, and may have started again.
        """
        is_short = self._is_batched and self._last and len(self._last) < self._sampler.batch_size
        return self.ended or bool(is_short)

    def state(self, pending: list[Draw]) -> OrderState:
        now, start = self.inputs(), self._start
        if not start:
            return OrderState(now, self._states())
        drawn, pending = (0, []) if self._is_stream else (self.drawn, pending)
        first = self._after_first if self._tells_position else None
        draws_suffice = first or (self.drawn and not self._tells_position)
        return OrderState(
            now,
            self._states(),
            start._replace(first_draw_inputs=start.first_draw_inputs or now),
            earlier=None if draws_suffice else self._earlier,
            attributes=self._attributes(),
            drawn=drawn,
            ended=self.ended,
            has_run_out=self._has_run_out(),
            digest=self._digest,
            after_first=first,
            pending=tuple(number for number, _ in pending),
            pending_indices=pickle.dumps([indices for _, indices in pending]) if first else None,
        )

    def _load(self, states: SamplerStates | None, *, between_passes: bool = False) -> None:
        if states is None:
            return
        if len(states.samplers) != len(self._stateful):
            raise CannotResume("the loader has other samplers than it had")
        load = stateful.load_between_passes if between_passes else stateful.load
        for sampler, state in reversed(list(zip(self._stateful, states.samplers, strict=True))):
            load(sampler, state)

    def _jump(self, start: PassStart, to: FirstDraw, drawn: int) -> None:
        self.restore(start.inputs)
        self._load(to.states)
        self._watched.open_at(to.states.iterator)
        self._iterate()
        self.restore(to.inputs)
        self.drawn, self.ended, self._digest = drawn, False, to.digest

    def _restart(self, start: PassStart, earlier: OrderState | None) -> None:
        if earlier:
            self.finish(earlier, runs_out=False)
        else:
            self._load(start.states, between_passes=True)
        self.restore(start.inputs)
        self.drawn, self.ended, self._digest = 0, False, 0
        self._last = self._after_first = None
        self.begin(new_seed=start.new_seed, has_workers=start.has_workers, earlier=earlier)
        self.restore(start.first_draw_inputs or start.inputs)

    def _draw_again(self, state: OrderState) -> list[Draw] | None:
        """Draw up to `state`. Return the pending draws, or None if the indices now differ."""
        wanted, count = set(state.pending), state.drawn + state.ended - self.drawn
        draws = (self.draw() for _ in range(count))
        kept = [draw for draw in draws if draw and draw[0] in wanted]
        if (self.drawn, self.ended) != (state.drawn, state.ended):
            return None
        if state.last_indices is None:
            return kept if self._digest == state.digest else None
        last = self._last if isinstance(self._last, list) else [self._last]
        last = [one.item() if isinstance(one, np.generic) else one for one in last]
        return kept if not self.drawn or state.last_indices == last else None

    def go_to(self, state: OrderState, *, is_over: bool = False) -> list[Draw]:
        """Move the samplers to the place of `state` in its pass, and return the pending draws."""
        start, first, pending = state.start, state.after_first, []
        assert start
        if state.pending_indices:
            pending = list(zip(state.pending, pickle.loads(state.pending_indices), strict=True))
        if self._is_stream:
            self.restore(start.inputs)
            self.begin(new_seed=start.new_seed, has_workers=start.has_workers)
        elif first and state.states and not (state.has_run_out or is_over):
            self._jump(start, FirstDraw(state.states, state.digest, state.now), state.drawn)
        elif not (first and self._reaches_from(start, first, state)):
            self._restart(start, state.earlier)
            if (drawn_again := self._draw_again(state)) is not None:
                pending = drawn_again
            elif first and state.has_run_out:
                self._load(state.states, between_passes=True)
                self.drawn, self.ended = state.drawn, True
            else:
                raise CannotResume(
                    "the sampler gives other indices than it gave before. Build the loader as it "
                    "was built then. A sampler of your own needs a generator that it refers to, "
                    "or state_dict and load_state_dict."
                )
        self._start, self._earlier = start, state.earlier
        if first:
            self._after_first, self._tells_position = first, True
        return pending

    def _reaches_from(self, start: PassStart, first: FirstDraw, state: OrderState) -> bool:
        self._jump(start, first, 1)
        return self._draw_again(state) is not None

    def finish(self, state: OrderState, *, runs_out: bool) -> None:
        """Leave the samplers and the RNGs as the finished pass of `state` left them.

        With `runs_out` the pass had given its last batch, and had yet to find that out.
        """
        runs_out = runs_out and bool(state.start) and not (state.ended or self._is_stream)
        if state.start and not self._is_stream:
            unchanged = state.attributes in (state.start.attributes, self._attributes())
            matters = state.states is not None or not unchanged
            try:
                if matters or runs_out:
                    self.go_to(state, is_over=True)
            except CannotResume:
                if matters:
                    raise
                runs_out = False
        self.restore(state.now)
        if runs_out:
            self.draw()  # a sampler may draw random numbers, or count an epoch, as it ends
        else:
            self._load(state.states, between_passes=True)  # the script may have changed it since
            self.restore(state.now)


def _checksum(states: SamplerStates) -> int | str:
    return checksum([pickle.loads(one) for one in (*states.samplers, states.iterator) if one])

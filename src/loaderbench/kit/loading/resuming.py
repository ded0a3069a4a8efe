"""Saving where a loader stands, and going on from there exactly or not at all."""

import warnings
from typing import Any

from loaderbench.kit.loading import owned, seeds, starting
from loaderbench.kit.loading.bookkeeper import Bookkeeper
from loaderbench.kit.loading.epoch import Epoch
from loaderbench.kit.loading.failures import CannotResume, Skipped
from loaderbench.kit.loading.local import InlinePool
from loaderbench.kit.loading.migration import STATE_VERSION
from loaderbench.kit.loading.passes import (
    Passes,
    State,
    is_stream,
    of_a_pass_that_is_over,
    order_of,
    persisting_of,
)
from loaderbench.kit.loading.places import Place
from loaderbench.kit.loading.trainers import Script


class ResumablePasses(Passes):
    def __init__(self) -> None:
        super().__init__()
        self.to_resume: State | None = None
        self._resumed: State | None = None
        """What the latest pass went on from."""
        self._has_looked = False

    def begin(self, loader: Any, trainer: Script) -> Epoch:
        state, self.to_resume = self.to_resume or self._again_after_a_look(loader), None
        self._has_looked, self._resumed = state is self._resumed, None
        if state is None:
            self._note_the_end(loader)
        self._trainer = trainer
        if state is None:
            return self._begin_anew(loader)
        before = order_of(loader).chance()
        try:
            epoch = self._resume(loader, state)
        except CannotResume as error:
            self.progress = loader._iterator = None
            if not self._trainer.is_lightning:
                self.to_resume = state
                raise
            warnings.warn(f"{error} The epoch starts again, as torch's loader does.", stacklevel=3)
            order_of(loader).restore(before)
            return self._begin_anew(loader)
        self._resumed = state
        return epoch

    def _used_since_resuming(self) -> int | None:
        if not (self._resumed and self.progress):
            return None
        state = self._resumed
        before = 0 if state["complete"] else state["delivered"] + state.get("to_drop", 0)
        return self._used(self.progress) - before

    def _unread(self) -> State | None:
        """The state that was loaded, while nothing has been read since.

        A Dataset or sampler may act on its loaded state only when it is next read.
        """
        state = self._resumed
        if not state or state["complete"] or self._used_since_resuming() != 0:
            return None
        assert self.progress
        if self.progress.ended:
            return None
        now = state["order"]["now"] | {"global": seeds.random_state()}
        now["epochs"] = self.progress.order.epochs()
        return state | {"order": state["order"] | {"now": now}}

    def _again_after_a_look(self, loader: Any) -> State | None:
        """`next(iter(loader))` must not use up the rest of the epoch that was to be resumed."""
        state, progress, taken = self._resumed, self.progress, self._used_since_resuming()
        if not (state and progress) or taken is None or self._is_complete(loader, progress):
            return None
        if self._trainer.is_lightning:
            return state if state["complete"] and taken <= 0 else None
        if taken > self._trainer.longest_look or self._trainer.has_finished():
            return None
        if self.told_epoch == self._epoch:
            return state
        if self.told_epoch is None and state["complete"]:
            return None if self._has_looked else state
        if self.told_epoch is None and self._used(progress) != self._cut_at:
            raise CannotResume(
                f"the resumed pass was left after {taken} batches. That may have been a look at "
                "the data, or the end of the epoch. Look before load_state_dict, or call "
                "loader.set_epoch(epoch) before each epoch."
            )
        unread = None if loader.num_workers else self._unread()
        return unread and self._as_left(loader, unread)

    def _as_left(self, loader: Any, state: State) -> State:
        left = {"complete": True, "runs_out": False, "passes": state["passes"] + 1}
        return state | left | {"epoch": self._next_epoch(loader), "trainer": self._trainer.notes()}

    def state(self, loader: Any) -> State:
        if self.to_resume:
            return self.to_resume
        state = {
            "format_version": STATE_VERSION,
            "passes": self._count,
            "cut_at": self._cut_at,
            "trainer": self._trainer.notes(),
            "workers": loader.num_workers,
            "batch_size": loader.batch_size,
        }
        if not self.progress:
            own = []
            if not starting.has_processes(loader):
                own = [Place().after(Bookkeeper(loader.dataset, in_worker=False).now()).plain()]
            order = order_of(loader).state([])
            unbegun = {"complete": True, "runs_out": False, "order": order, "base_seed": None}
            return state | unbegun | {"epoch": self._next_epoch(loader), "places": own}
        is_left = self.told_epoch is not None or self._trainer.has_finished()
        if unread := self._unread():
            return self._as_left(loader, unread) if is_left else unread
        unused = 0 if is_left else self._trainer.unused(self.progress.delivered)
        progress, randoms = self.progress.before(unused)
        runs_out = self._is_complete(loader, progress)
        complete, persisting = runs_out or is_left, persisting_of(loader)
        places = progress.places
        if complete and persisting and not progress.keeper:
            places = persisting[1].last_places()
        pending = [(number, indices) for number, (_, indices) in progress.pending.items()]
        return state | {
            "epoch": self._next_epoch(loader) if complete else self._epoch,
            "passes": progress.number + complete,
            "complete": complete,
            "runs_out": runs_out and not is_left,
            "order": progress.order.state(pending),
            "base_seed": progress.base_seed,
            "places": [place.plain() for place in places],
            "turn": next((worker for worker, _ in progress.pending.values()), progress.turn),
            "delivered": progress.delivered,
            "skipped": [tuple(one) for one in progress.skipped],
            "randoms": randoms,
        }

    def load(self, loader: Any, state: State) -> None:
        """Epochs are set now, so that the script's own `set_epoch` calls come after."""
        if "order" in state:
            order, epochs = order_of(loader), state["order"]["now"]["epochs"]
            if not self.progress and len(epochs) == len(order.epochs()):
                epochs = list(map(max, epochs, order.epochs()))
            order.set_epochs(epochs)
        self.to_resume, self._resumed, self.told_epoch = state, None, None
        loader._iterator = None

    def _resume(self, loader: Any, state: State) -> Epoch:
        self.progress = loader._iterator = None
        if obstacle := state.get("obstacle"):
            raise CannotResume(obstacle)
        told, self.told_epoch = self.told_epoch, None
        is_over = state["complete"] or (told is not None and told > state["epoch"])
        self._epoch = state["epoch"] if told is None else told
        self._count, self._cut_at = state["passes"], state["cut_at"]
        self._trainer.before_resuming(state["trainer"])
        if not is_over:
            return self._resume_within(loader, state)
        self._count += not state["complete"]
        return self._resume_between(loader, state)

    def _places(self, loader: Any, state: State, *, is_over: bool = False) -> list[Place]:
        places = [Place.from_plain(plain) for plain in state["places"]]
        counts_batches = not is_over or owned.has_state(loader.dataset)
        counts_batches = counts_batches or any(place.changes_itself for place in places)
        has_read = counts_batches and any(place.batches for place in places)
        if has_read and state["batch_size"] != loader.batch_size:
            raise CannotResume(f"a stream resumes only in batches of {state['batch_size']}.")
        if state["workers"] == loader.num_workers and places:
            return places
        if places and (owned.has_state(loader.dataset) or (is_stream(loader) and not is_over)):
            raise CannotResume(f"this Dataset resumes only with its {state['workers']} workers.")
        return [Place()] * max(1, loader.num_workers)

    def _resume_within(self, loader: Any, state: State) -> Epoch:
        order, places, saved = order_of(loader), self._places(loader, state), state["order"]
        redo, keeper = order.go_to(saved), None
        if starting.has_processes(loader):
            resumed = starting.Resumed(places, self._count)
            workers = starting.start_processes(loader, state["base_seed"], resumed)
        else:
            keeper = Bookkeeper(loader.dataset, in_worker=False, earlier=places[0])
            workers = self._start_here(loader, keeper, state["base_seed"])
            with seeds.random_state_kept():
                starting.rewind_own_dataset(loader, keeper, places[0], workers.pool)
            if isinstance(workers.pool, InlinePool):
                workers.pool.randoms.extend(state["randoms"])
                if places[0].is_earlier:
                    keeper.begin_pass(workers.pool.fetcher)
        order.restore(saved["at_first_draw" if state.get("to_drop") else "now"])
        epoch = self._run(
            loader, workers, order, places, keeper=keeper, redo=redo, turn=state["turn"]
        )
        epoch.progress.delivered = state["delivered"]
        epoch.progress.skipped += [Skipped(*one) for one in state["skipped"]]
        if state.get("to_drop"):
            for _ in range(state["to_drop"]):
                next(epoch, None)
            order.restore(saved["now"])
        return epoch

    def _resume_between(self, loader: Any, state: State) -> Epoch:
        finished, saved = order_of(loader), state["order"]
        chosen, then = finished.epochs(), saved["now"]["epochs"]
        outlives = loader.persistent_workers and state["base_seed"] is not None
        place = None
        lasts = outlives or not (loader.num_workers and state["workers"]) or loader.use_threads
        places = of_a_pass_that_is_over(self._places(loader, state, is_over=True)) if lasts else []
        if not starting.has_processes(loader):
            place = places[0]
            finished.set_epochs(saved["at_start"]["epochs"] if saved["how"] else then)
            starting.rewind_own_dataset(loader, Bookkeeper(loader.dataset, in_worker=False), place)
        finished.finish(saved, runs_out=state["runs_out"])
        epochs = zip(chosen, then, finished.epochs(), strict=False)
        finished.set_epochs([after if mine == old else mine for mine, old, after in epochs])
        if len(then) != len(chosen):
            finished.set_epochs(chosen)
        ending = finished.ending()
        if not outlives:
            return self._begin_anew(loader, ending, place if place and place.leads_on else None)
        order = order_of(loader)
        order.begin(new_seed=False, has_workers=True, earlier=ending)
        if not starting.has_processes(loader):
            keeper = Bookkeeper(loader.dataset, in_worker=False)
            workers = self._start_here(loader, keeper, state["base_seed"])
            return self._run(loader, workers, order, keeper=keeper)
        resumed = starting.Resumed(places, self._count)
        workers = starting.start_processes(loader, state["base_seed"], resumed)
        return self._run(loader, workers, order, places)

"""A loader's passes over its data: beginning one, saving where it stands, and resuming it."""

import collections
import os
import warnings
from typing import Any

from torch.utils.data import IterableDataset

from loaderbench.kit.loading import owned, seeds, starting
from loaderbench.kit.loading.blocks import BlockPool
from loaderbench.kit.loading.bookkeeper import Bookkeeper
from loaderbench.kit.loading.epoch import Epoch, Rules, Workers
from loaderbench.kit.loading.failures import CannotResume, Skipped
from loaderbench.kit.loading.local import InlinePool
from loaderbench.kit.loading.migration import STATE_VERSION
from loaderbench.kit.loading.order import Draw, Order
from loaderbench.kit.loading.pinning import can_pin
from loaderbench.kit.loading.places import Place
from loaderbench.kit.loading.progress import Progress
from loaderbench.kit.loading.trainers import Accelerate, Script, length_of

State = dict[str, Any]


def _indices(loader: Any) -> Any:
    return loader.sampler if loader.batch_sampler is None else loader.batch_sampler


def _order(loader: Any) -> Order:
    return Order(_indices(loader), loader.generator, loader.dataset)


def _is_stream(loader: Any) -> bool:
    return isinstance(loader.dataset, IterableDataset)


def _persisting(loader: Any) -> tuple[Workers, Epoch] | None:
    """It is kept under torch's own name, which Lightning clears to stop the workers."""
    kept = loader._iterator
    return kept if kept and kept[0].pool and kept[0].pid == os.getpid() else None


def _of_a_pass_that_is_over(places: list[Place]) -> list[Place]:
    return [place._replace(is_earlier=True) for place in places]


class Passes:
    """It is given the loader in each call, as a cycle would keep persistent workers alive."""

    def __init__(self) -> None:
        self.progress: Progress | None = None
        self.to_resume: State | None = None
        self.told_epoch: int | None = None
        """What `set_epoch` has said since the latest pass began."""
        self._count = self._epoch = 0
        self._cut_at: int | None = None
        """After how many batches the script last ended an epoch early."""
        self._resumed: State | None = None
        """What the latest pass went on from."""
        self._has_looked = False
        self._trainer = Script()
        self._blocks: BlockPool | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"progress": None, "_blocks": None, "_trainer": Script()}

    def _used(self, progress: Progress) -> int:
        return progress.delivered - self._trainer.unused(progress.delivered)

    def _is_complete(self, loader: Any, progress: Progress) -> bool:
        if progress.ended or progress.pending or _is_stream(loader):
            return progress.ended
        length = length_of(loader)
        return progress.order.ended or (length is not None and progress.order.drawn >= length)

    def _next_epoch(self, loader: Any) -> int:
        if self.told_epoch is not None:
            return self.told_epoch
        if not (progress := self.progress):
            return self._epoch
        has_finished = self._is_complete(loader, progress) or self._trainer.has_finished()
        return self._epoch + (has_finished or self._used(progress) > self._trainer.longest_look)

    def begin(self, loader: Any, trainer: Script) -> Epoch:
        state, self.to_resume = self.to_resume or self._again_after_a_look(loader), None
        self._has_looked, self._resumed = state is self._resumed, None
        if state is None:
            self._note_the_end(loader)
        self._trainer = trainer
        if state is None:
            return self._begin_anew(loader)
        before = _order(loader).chance()
        try:
            epoch = self._resume(loader, state)
        except CannotResume as error:
            self.progress = loader._iterator = None
            if not self._trainer.is_lightning:
                self.to_resume = state
                raise
            warnings.warn(f"{error} The epoch starts again, as torch's loader does.", stacklevel=3)
            _order(loader).restore(before)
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

    def _note_the_end(self, loader: Any) -> None:
        progress = self.progress
        if progress and not self._is_complete(loader, progress):
            used = self._used(progress)
            self._cut_at = used if used > self._trainer.longest_look else self._cut_at
        self._epoch, self.told_epoch = self._next_epoch(loader), None

    def _begin_anew(
        self, loader: Any, ending: State | None = None, earlier: Place | None = None
    ) -> Epoch:
        """`ending` and `earlier` say how the pass before left the samplers and the own Dataset."""
        persisting = _persisting(loader)
        places = persisting[1].last_places() if persisting else None
        if self.progress:
            ending = self.progress.order.ending()
            if self.progress.places[0].tells_position:
                earlier = self.progress.current_places()[0]
        self.progress = None  # which closes a stream that was left, before it is opened again
        order = _order(loader)
        seed = (
            order.begin(new_seed=not persisting, has_workers=loader.num_workers > 0, earlier=ending)
            or 0
        )
        if persisting and starting.has_processes(loader):
            assert places
            epoch = self._run(loader, persisting[0], order, _of_a_pass_that_is_over(places))
        elif starting.has_processes(loader):
            epoch = self._run(loader, starting.start_processes(loader, seed), order)
        else:
            keeper = Bookkeeper(loader.dataset, in_worker=False, earlier=earlier)
            workers = persisting[0] if persisting else self._start_here(loader, keeper, seed)
            if isinstance(workers.pool, InlinePool):
                keeper.begin_pass(workers.pool.fetcher)
            places = _of_a_pass_that_is_over([earlier]) if earlier else None
            epoch = self._run(loader, workers, order, places, keeper=keeper)
        if persisting:
            persisting[1].abandon(epoch)
        return epoch

    def _start_here(self, loader: Any, keeper: Bookkeeper, seed: int) -> Workers:
        self._blocks = self._blocks or BlockPool()
        return starting.start_here(loader, self._blocks, keeper, seed)

    def _run(
        self,
        loader: Any,
        workers: Workers,
        order: Order,
        places: list[Place] | None = None,
        *,
        keeper: Bookkeeper | None = None,
        redo: list[Draw] | None = None,
        turn: int = 0,
    ) -> Epoch:
        if isinstance(self._trainer, Accelerate):  # which builds a new loader to skip batches
            self._count = max(self._count, self._trainer.iteration)
        places = places or [Place()] * max(1, loader.num_workers)
        steps: Any = collections.deque(maxlen=self._trainer.most_unused * 2)
        self.progress = Progress(self._count, order, workers.base_seed, places, keeper, steps)
        self.progress.turn = turn
        self._count += 1
        rules = Rules(
            workers=loader.num_workers,
            prefetch=loader.prefetch_factor or 1,
            lookahead=loader.lookahead if loader.num_workers else 0,
            in_order=loader.in_order,
            persistent=loader.persistent_workers and loader.num_workers > 0,
            timeout_s=loader.timeout,
            skip_errors=loader.skip_errors,
            pins_inline=loader.pin_memory and not loader.num_workers and can_pin(),
            promised=loader._IterableDataset_len_called if _is_stream(loader) else None,
        )
        epoch = Epoch(rules, workers, self.progress, _indices(loader), redo or [])
        if rules.persistent:
            loader._iterator = workers, epoch
        return epoch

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
            order = _order(loader).state([])
            unbegun = {"complete": True, "runs_out": False, "order": order, "base_seed": None}
            return state | unbegun | {"epoch": self._next_epoch(loader), "places": own}
        is_left = self.told_epoch is not None or self._trainer.has_finished()
        if unread := self._unread():
            return self._as_left(loader, unread) if is_left else unread
        unused = 0 if is_left else self._trainer.unused(self.progress.delivered)
        progress, randoms = self.progress.before(unused)
        runs_out = self._is_complete(loader, progress)
        complete, persisting = runs_out or is_left, _persisting(loader)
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
            order, epochs = _order(loader), state["order"]["now"]["epochs"]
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

    def _places(self, loader: Any, state: State) -> list[Place]:
        places = [Place.from_plain(plain) for plain in state["places"]]
        if state["batch_size"] != loader.batch_size and any(place.batches for place in places):
            raise CannotResume(f"a stream resumes only in batches of {state['batch_size']}.")
        if state["workers"] == loader.num_workers and places:
            return places
        if places and (_is_stream(loader) or owned.has_state(loader.dataset)):
            raise CannotResume(f"this Dataset resumes only with its {state['workers']} workers.")
        return [Place()] * max(1, loader.num_workers)

    def _resume_within(self, loader: Any, state: State) -> Epoch:
        order, places, saved = _order(loader), self._places(loader, state), state["order"]
        redo = []
        if _is_stream(loader):
            order.restore(saved["at_start"])
            order.begin(**saved["how"])
        else:
            redo = order.go_to(saved)
        keeper = None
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
        finished, saved = _order(loader), state["order"]
        chosen, then = finished.epochs(), saved["now"]["epochs"]
        outlives = loader.persistent_workers and state["base_seed"] is not None
        place = None
        if not starting.has_processes(loader) and state["places"]:
            place = self._places(loader, state)[0]._replace(is_earlier=True)
            finished.set_epochs(saved["at_start"]["epochs"] if saved["how"] else then)
            starting.rewind_own_dataset(loader, Bookkeeper(loader.dataset, in_worker=False), place)
        if _is_stream(loader):
            finished.restore(saved["now"])
        else:
            finished.finish(saved, runs_out=state["runs_out"])
        epochs = zip(chosen, then, finished.epochs(), strict=False)
        finished.set_epochs([after if mine == old else mine for mine, old, after in epochs])
        if len(then) != len(chosen):
            finished.set_epochs(chosen)
        ending = finished.ending()
        if not outlives:
            return self._begin_anew(
                loader, ending, place if place and place.tells_position else None
            )
        order = _order(loader)
        order.begin(new_seed=False, has_workers=True, earlier=ending)
        if not starting.has_processes(loader):
            keeper = Bookkeeper(loader.dataset, in_worker=False)
            workers = self._start_here(loader, keeper, state["base_seed"])
            return self._run(loader, workers, order, keeper=keeper)
        places = _of_a_pass_that_is_over(self._places(loader, state))
        resumed = starting.Resumed(places, self._count)
        workers = starting.start_processes(loader, state["base_seed"], resumed)
        return self._run(loader, workers, order, places)

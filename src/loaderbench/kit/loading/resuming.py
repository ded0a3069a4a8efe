"""This module saves where a loader stands, and goes on from there exactly or not at all."""

import pickle
import warnings
from typing import Any

from loaderbench.kit.loading import seeds, starting, stateful
from loaderbench.kit.loading.epoch import Epoch
from loaderbench.kit.loading.failures import CannotResume, Skipped
from loaderbench.kit.loading.iterators import LOOK_OR_EPOCH, LoaderIterator
from loaderbench.kit.loading.passes import (
    Passes,
    is_complete,
    is_stream,
    of_a_finished_pass,
    persisting_of,
)
from loaderbench.kit.loading.progress import Progress, Role
from loaderbench.kit.loading.state import LoaderState, OrderState, Position
from loaderbench.kit.loading.tracking import Tracker
from loaderbench.kit.loading.trainers import Script


def _used_since_resuming(progress: Progress, state: LoaderState) -> int:
    return progress.used - (0 if state.complete else state.delivered + state.to_drop)


def _unread(progress: Progress) -> LoaderState | None:
    """Return the state that was loaded, as long as nothing has been read since.

    A Dataset or sampler may act on its loaded state only when it is next read.
    """
    state = progress.role.resumed
    if not state or state.complete or progress.ended or _used_since_resuming(progress, state):
        return None
    assert state.order
    now = state.order.now._replace(global_rng=seeds.random_state(), epochs=progress.order.epochs())
    return state._replace(order=state.order._replace(now=now))


def _pickled(skipped: list[Skipped]) -> bytes:
    try:
        return pickle.dumps([tuple(one) for one in skipped])
    except Exception:  # the indices are only shown, so a text will do
        return pickle.dumps([(repr(index), error) for index, error in skipped])


class ResumablePasses(Passes):
    def __init__(self) -> None:
        super().__init__()
        self.to_resume: LoaderState | None = None
        self._has_looked = False

    def begin(self, loader: Any, trainer: Script) -> LoaderIterator:
        state, interrupts = self.to_resume, None
        is_announced = self.told_epoch is not None or trainer.is_lightning
        if not state and self._may_have_been_a_look(loader):
            state, interrupts = self._after_a_look(loader, trainer)
        self._has_looked = bool(state and not self.to_resume)
        self._was_told |= self.told_epoch is not None
        self.to_resume = None
        if state or is_announced:
            self.open.forget_paused()
        else:
            self.open.pause()
        role = Role(self._next_epoch(loader), trainer, is_announced, self._cut_at(loader))
        if self.open.current and not (state or is_announced):
            last = self.open.current.role
            role = role._replace(follows=last if last.is_announced else self._aside_from())
        told, self.told_epoch = self.told_epoch, None
        if state:
            epoch = self._resume_or_warn(loader, state, role, told)
        else:
            epoch = self._begin_anew(loader, role)
        return LoaderIterator(epoch, self.open, interrupts)

    def _aside_from(self) -> Role | None:
        """Return the role of the pass before, if this one was only a look between two epochs."""
        progress = self.open.current
        if not (progress and (follows := progress.role.follows)):
            return None
        if follows.trainer.is_lightning:
            return follows if follows.trainer.has_finished() else None
        was_a_look = progress.is_a_look and not (progress.ended or self.open.is_open(progress))
        return follows if was_a_look else None

    def _cut_at(self, loader: Any) -> int | None:
        if not (progress := self.open.current):
            return None
        was_cut = not (is_complete(loader, progress) or progress.is_a_look)
        return progress.used if was_cut else progress.role.cut_at

    def _may_have_been_a_look(self, loader: Any) -> bool:
        """Tell whether the current pass was resumed, and was left at its start."""
        progress = self.open.current
        if not (progress and progress.role.resumed) or is_complete(loader, progress):
            return False
        trainer, state = progress.role.trainer, progress.role.resumed
        if _used_since_resuming(progress, state) > trainer.longest_look:
            return False
        return state.complete if trainer.is_lightning else not trainer.has_finished()

    def _after_a_look(self, loader: Any, trainer: Script) -> tuple[LoaderState | None, Role | None]:
        """Undo a look at the first batch of a resumed pass.

        `next(iter(loader))` must not use up the rest of the epoch that was to be resumed. The
        result has the state to resume again, or the role of the pass that stays open.
        """
        progress = self.open.current
        assert progress
        role, state = progress.role, progress.role.resumed
        assert state
        if role.trainer.is_lightning:
            return state if trainer.is_lightning else None, None
        if self.told_epoch == role.epoch:
            return state, None
        if self.told_epoch is None:
            was_cut = progress.used == role.cut_at
            if self.open.is_open(progress) and not was_cut:
                return None, role
            if state.complete:
                return None if self._has_looked else state, None
            if not was_cut:
                raise CannotResume(LOOK_OR_EPOCH)
        unread = None if loader.num_workers else _unread(progress)
        return unread and self._as_left(loader, unread, role.trainer), None

    def _as_left(self, loader: Any, state: LoaderState, trainer: Script) -> LoaderState:
        return state._replace(
            complete=True,
            runs_out=False,
            passes=state.passes + 1,
            epoch=self._next_epoch(loader),
            trainer_epoch=trainer.epoch_to_restore(),
        )

    def state(self, loader: Any) -> LoaderState:
        if self.to_resume:
            return self.to_resume
        doubt = self.open.settle()
        size = loader.batch_size and int(loader.batch_size)
        state = LoaderState(
            self._next_epoch(loader), workers=int(loader.num_workers), batch_size=size
        )
        if not (progress := self.open.current):
            if not starting.has_processes(loader):
                (tracker := Tracker(self._job(loader), in_worker=False)).find_rngs()
                state = state._replace(positions=(Position().after(tracker.now()),))
            return state._replace(passes=self._number, order=self._order(loader).state([]))
        if obstacle := doubt or progress.obstacle:
            warnings.warn(f"This state cannot be resumed: {obstacle}", stacklevel=3)
            return LoaderState(progress.role.epoch, obstacle)
        trainer, aside_from = progress.role.trainer, self._aside_from()
        if aside_from and aside_from.trainer.is_lightning:
            trainer, state = aside_from.trainer, state._replace(epoch=aside_from.epoch + 1)
        is_left = self.told_epoch is not None or bool(aside_from) or trainer.has_finished()
        if unread := _unread(progress):
            return self._as_left(loader, unread, trainer) if is_left else unread
        progress, prefetched = progress.before(0 if is_left else trainer.unused(progress.delivered))
        runs_out = is_complete(loader, progress)
        complete, persisting = runs_out or is_left, persisting_of(loader)
        positions = progress.positions
        if complete and persisting and not progress.tracker:
            positions = persisting[1].last_positions()
        pending = [(number, indices) for number, (_, indices) in progress.pending.items()]
        workers = (worker for worker, _ in progress.pending.values())
        return state._replace(
            epoch=state.epoch if complete else progress.role.epoch,
            passes=progress.number + complete,
            complete=complete,
            runs_out=runs_out and not is_left,
            cut_at=progress.role.cut_at,
            trainer_epoch=trainer.epoch_to_restore(),
            order=progress.order.state([*pending, *progress.redo]),
            base_seed=progress.base_seed,
            positions=tuple(positions),
            next_worker=next(workers, progress.next_worker),
            delivered=progress.delivered,
            skipped=_pickled(progress.skipped),
            prefetched_rngs=tuple(prefetched),
        )

    def load(self, loader: Any, state: LoaderState) -> None:
        """Keep a state, from which the next pass resumes.

        Epochs are set now, so that the script's own `set_epoch` calls come after.
        """
        if state.order:
            order, epochs = self._order(loader), state.order.now.epochs
            if not self.open.current and len(epochs) == len(order.epochs()):
                epochs = list(map(max, epochs, order.epochs()))
            order.set_epochs(epochs)
        self.to_resume, self.told_epoch, loader._iterator = state, None, None

    def _resume_or_warn(
        self, loader: Any, state: LoaderState, role: Role, told: int | None
    ) -> Epoch:
        """Resume from `state`, or under Lightning warn if that is not possible.

        A Lightning script could not handle the error, so there the epoch starts again.
        """
        before = self._order(loader).inputs()
        self.open.current = loader._iterator = None
        role = role._replace(epoch=state.epoch if told is None else told, cut_at=state.cut_at)
        try:
            if state.obstacle or not state.order:
                raise CannotResume(state.obstacle)
            if state.trainer_epoch is not None:
                role.trainer.before_resuming(state.trainer_epoch)
            resumed = role._replace(resumed=state)
            if not state.complete and role.epoch <= state.epoch:
                return self._resume_within(loader, state, state.order, resumed)
            self._number = state.passes + (not state.complete)
            return self._resume_between(loader, state, state.order, resumed)
        except CannotResume as error:
            self.open.current = loader._iterator = None
            if not role.trainer.is_lightning:
                self.to_resume, self.told_epoch = state, told
                raise
            warnings.warn(f"{error} The epoch starts again, as torch's loader does.", stacklevel=4)
        self._order(loader).restore(before)
        return self._begin_anew(loader, role)

    def _positions(self, loader: Any, state: LoaderState, *, is_over: bool) -> list[Position]:
        positions, has_state = list(state.positions), stateful.has_state(loader.dataset)
        counts_batches = not is_over or has_state or any(one.changes_itself for one in positions)
        has_read = counts_batches and any(one.batches for one in positions)
        if has_read and state.batch_size != loader.batch_size:
            raise CannotResume(f"a stream resumes only in batches of {state.batch_size}.")
        if state.workers == loader.num_workers and positions:
            return positions
        if positions and (has_state or (is_stream(loader) and not is_over)):
            raise CannotResume(f"this Dataset resumes only with its {state.workers} workers.")
        return [Position()] * max(1, loader.num_workers)

    def _resume_within(
        self, loader: Any, state: LoaderState, saved: OrderState, role: Role
    ) -> Epoch:
        assert saved.start
        order, positions = self._order(loader), self._positions(loader, state, is_over=False)
        job, seed, number = self._job(loader), state.base_seed or 0, state.passes
        redo, tracker = order.go_to(saved), None
        if starting.has_processes(loader):
            order.restore_rngs(saved.start.inputs)  # which the workers began with
            workers = starting.start_processes(loader, job, seed, positions, number)
        else:
            tracker = Tracker(job, in_worker=False, earlier=positions[0])
            workers = self._start_here(loader, tracker, seed)
            order.restore_rngs(saved.now)
            with seeds.random_state_kept():
                starting.rewind_own_dataset(loader, job, tracker, positions[0], workers.inline)
            if workers.inline:
                workers.inline.prefetched_rngs.extend(state.prefetched_rngs)
                if positions[0].is_earlier:
                    tracker.begin_pass(workers.inline.fetcher)
        order.restore((state.to_drop and saved.start.first_draw_inputs) or saved.now)
        epoch = self._run(
            loader, number, role, workers, order, positions, tracker, redo, state.next_worker
        )
        epoch.progress.delivered = state.delivered
        if state.skipped:
            epoch.progress.skipped += [Skipped(*one) for one in pickle.loads(state.skipped)]
        if state.to_drop:
            for _ in zip(range(state.to_drop), iter(epoch.next_batch, epoch), strict=False):
                pass
            order.restore(saved.now)
        self.open.add(epoch.progress)
        return epoch

    def _resume_between(
        self, loader: Any, state: LoaderState, saved: OrderState, role: Role
    ) -> Epoch:
        finished, job = self._order(loader), self._job(loader)
        chosen, then = finished.epochs(), saved.now.epochs
        outlives = loader.persistent_workers and state.base_seed is not None
        positions, own = [], None
        if outlives or not (loader.num_workers and state.workers) or loader.use_threads:
            positions = of_a_finished_pass(self._positions(loader, state, is_over=True))
        if not starting.has_processes(loader):
            own = positions[0] if positions[0].affects_next_pass else None
            finished.set_epochs(saved.start.inputs.epochs if saved.start else then)
            starting.rewind_own_dataset(loader, job, Tracker(job, in_worker=False), positions[0])
        finished.finish(saved, runs_out=state.runs_out)
        epochs = zip(chosen, then, finished.epochs(), strict=False)
        finished.set_epochs([after if mine == old else mine for mine, old, after in epochs])
        if len(then) != len(chosen):
            finished.set_epochs(chosen)
        ending = finished.ending()
        if not outlives:
            return self._begin_anew(loader, role, ending, own)
        order, seed, tracker = self._order(loader), state.base_seed or 0, None
        number = self._number_of(loader, role, self._number, order)
        order.begin(new_seed=False, has_workers=True, earlier=ending)
        if starting.has_processes(loader):
            workers = starting.start_processes(loader, job, seed, positions, number)
        else:
            tracker, positions = Tracker(job, in_worker=False), []
            workers = self._start_here(loader, tracker, seed)
        epoch = self._run(loader, number, role, workers, order, positions, tracker)
        self.open.add(epoch.progress)
        return epoch

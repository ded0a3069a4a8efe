"""This module puts a copy of a Dataset back to a `Position`, and checks that it got there."""

import pickle

from loaderbench.kit.loading import rngs, seeds, stateful
from loaderbench.kit.loading.failures import CannotResume
from loaderbench.kit.loading.fetch import Fetcher, Task
from loaderbench.kit.loading.fingerprints import checksum, sampled
from loaderbench.kit.loading.state import Position, RestorePoint, has_checksum
from loaderbench.kit.loading.tracking import Tracker

COMPARED_BATCHES = 8


def rewind(
    tracker: Tracker, fetcher: Fetcher, position: Position, task: Task, *, lasts: bool
) -> None:
    """Put a copy of the Dataset back to `position`.

    `task` asks a stream for a batch. `lasts` says that this copy serves later epochs too.
    """
    if not tracker.is_stream:
        _load_and_repeat_tasks(tracker, fetcher, position)
    elif not (position.is_earlier or position.ended):
        _Stream(tracker, fetcher, position, task).go_to(behind=False)
    elif lasts:
        _Stream(tracker, fetcher, position, task).finish()
        fetcher.stream = None
    found, states = tracker.find_rngs(), position.snapshot.rngs
    rngs.set_states(found, states)
    if (missing := sorted(states.keys() - found.keys())) and not tracker.is_stream:
        owner = type(tracker.dataset).__name__ if missing[0].startswith(".") else ""
        raise CannotResume(
            f"the generator {owner}{missing[0]} does not exist yet. Make it in __init__ or in "
            "worker_init_fn."
        )
    if position.global_rng and tracker.in_worker:
        seeds.set_random_state(position.global_rng)
    tracker.go_on_from(position, fetcher)


def _restore_rngs(tracker: Tracker, point: RestorePoint) -> None:
    rngs.set_states(tracker.find_rngs(), point.snapshot.rngs)
    if point.global_rng:
        seeds.set_random_state(point.global_rng)


def _load_and_repeat_tasks(tracker: Tracker, fetcher: Fetcher, position: Position) -> None:
    latest = None if position.snapshot.dataset else position.latest
    snapshot = latest.snapshot if latest else position.snapshot
    if snapshot.error:
        raise CannotResume(snapshot.error)
    if snapshot.dataset:
        stateful.load(tracker.dataset, snapshot.dataset)
    if latest:
        _restore_rngs(tracker, latest)
        for task in position.tasks_since:
            fetcher.fetch(Task(*pickle.loads(task)))


class _Stream:
    def __init__(self, tracker: Tracker, fetcher: Fetcher, position: Position, task: Task) -> None:
        self._tracker, self._dataset = tracker, tracker.dataset
        self._fetcher, self._position, self._task = fetcher, position, task
        self._name = type(self._dataset).__name__
        self._draws_globally = False

    def finish(self) -> None:
        """Leave the Dataset as a finished pass left it, since the next may depend on that."""
        position, dataset = self._position, self._dataset
        is_own_iterator = hasattr(dataset, "__next__")
        state = (is_own_iterator and position.snapshot.iterator) or position.snapshot.dataset
        if stateful.is_hugging_face_stream(dataset):
            return
        if state and is_own_iterator:
            stateful.load_between_passes(dataset, state)
        elif state and position.tells_position is False:
            stateful.load(dataset, state)
        else:
            if position.start and (stateful.has_state(dataset) or position.changes_itself):
                # From a batch before, as a Dataset acts on a loaded state when it is next read.
                self.go_to(behind=not position.ended)
                if position.ended and not self._fetcher.fetch(self._task).exhausted:
                    raise CannotResume(f"the stream {self._name} is longer than it was")
            if state:
                stateful.load_between_passes(dataset, state)

    def go_to(self, *, behind: bool) -> None:
        position = self._position
        usable = [
            point
            for point in (position.latest, position.previous)
            if point and point.batches <= position.batches - behind and not point.snapshot.error
        ]
        if usable and position.tells_position:
            self._read_from(usable[0])
            return
        reason = next((one for one in position.checksums if isinstance(one, str)), None)
        if not reason and self._reads_as_before():
            return
        if usable and position.tells_position is None:
            self._read_from(usable[0])
        elif reason:
            raise CannotResume(
                f"the batches of the stream {self._name} cannot be compared with those that it "
                f"gave before, as {reason}. Give the stream state_dict and load_state_dict."
            )
        else:
            raise CannotResume(
                f"the stream {self._name} gives other batches than it gave before. Build the "
                "loader as it was built then. If the stream shuffles, give it a seeded "
                "generator of its own, or state_dict and load_state_dict."
            )

    def _open_at(self, point: RestorePoint) -> None:
        snapshot, self._fetcher.stream = point.snapshot, None
        stateful.forget_loaded_state(self._dataset)
        if snapshot.dataset:
            load = stateful.load if point.batches else stateful.load_between_passes
            load(self._dataset, snapshot.dataset)
        _restore_rngs(self._tracker, point)
        self._fetcher.begin_epoch()
        if snapshot.iterator:
            stateful.load(self._fetcher.stream, snapshot.iterator)
        if point.batches:
            _restore_rngs(self._tracker, point)
        elif self._position.first_global_rng:
            seeds.set_random_state(self._position.first_global_rng)

    def _read_from(self, point: RestorePoint, *, disturbed: bool = False) -> list[int | str]:
        """Read on from a restore point, and return the checksums of those batches."""
        position, jumps = self._position, dict(self._position.rng_jumps)
        self._open_at(point)
        checksums: list[int | str] = []
        global_rng = seeds.random_state()
        for number in range(point.batches + 1, position.batches + 1):
            if number - 1 in jumps:
                rngs.set_states(self._tracker.find_rngs(), jumps[number - 1])
            result = self._fetcher.fetch(self._task)
            if result.exhausted:
                return [*checksums, "the stream has ended"]
            if has_checksum(number) or number == position.last_checked:
                is_sampled = (number - 1).bit_length() < position.sampled_checksums
                checksums.append(sampled(result.batch) if is_sampled else checksum(result.batch))
                if number == 1 and checksums[0] != position.checksums[0]:
                    break
            if disturbed:
                seeds.seed_from("disturbed", number)
        self._draws_globally = seeds.random_state() != global_rng
        return checksums

    def _reads_as_before(self) -> bool:
        start, before = self._position.start, list(self._position.checksums)
        assert start
        again = self._read_from(start)
        if again == before or self._position.batches == 0:
            return True
        if self._tracker.in_worker or not self._draws_globally:
            return False
        if again[:1] != before[:1] or len(again) != len(before):
            return False
        # The loop drew from the global RNGs between the batches, and those draws are gone.
        # That is harmless if they only augmented, and then other draws lead to the same future.
        future = self._future()
        if self._read_from(start, disturbed=True)[:1] != before[:1] or self._future() != future:
            return False
        return self._read_from(start) == again

    def _future(self) -> list[int | str]:
        seeds.seed_from("future")
        return [checksum(self._fetcher.fetch(self._task).batch) for _ in range(COMPARED_BATCHES)]

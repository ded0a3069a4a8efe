"""Putting a copy of a Dataset back to a `Place`, and checking that it got there."""

import pickle
from typing import Any

from loaderbench.kit.loading import owned, seeds
from loaderbench.kit.loading.bookkeeper import Bookkeeper
from loaderbench.kit.loading.failures import CannotResume
from loaderbench.kit.loading.fetch import Fetcher, Task
from loaderbench.kit.loading.fingerprints import fingerprint
from loaderbench.kit.loading.places import Anchor, Place, has_mark

COMPARED_BATCHES = 8


def _set_generators(dataset: Any, states: dict[str, Any]) -> list[str]:
    """Returns the paths of those that the Dataset does not have."""
    found = owned.generators(dataset) if states else {}
    for path in found.keys() & states.keys():
        owned.set_generator_state(found[path], states[path])
    return sorted(states.keys() - found.keys())


def rewind(keeper: Bookkeeper, fetcher: Fetcher, place: Place, task: Task, *, lasts: bool) -> None:
    """`task` asks a stream for a batch. `lasts` says that this copy serves later epochs too."""
    dataset, saved = keeper.dataset, pickle.loads(place.saved) if place.saved else {}
    if not keeper.is_stream:
        if "error" in saved:
            raise CannotResume(saved["error"])
        if "dataset" in saved:
            owned.load(dataset, saved["dataset"])
    elif not (place.is_earlier or place.ended):
        _Stream(keeper, fetcher, place, task).go_to(behind=False)
    elif lasts:
        _Stream(keeper, fetcher, place, task).finish(saved)
        fetcher.stream = None
    missing = _set_generators(dataset, saved.get("generators", {}))
    if missing and not keeper.is_stream:
        raise CannotResume(
            f"the generator {type(dataset).__name__}{missing[0]} does not exist yet. Make it in "
            "__init__ or in worker_init_fn."
        )
    if place.random and keeper.in_worker:
        seeds.set_random_state(place.random)
    keeper.go_on_from(place, fetcher)


class _Stream:
    def __init__(self, keeper: Bookkeeper, fetcher: Fetcher, place: Place, task: Task) -> None:
        self._dataset, self._in_worker = keeper.dataset, keeper.in_worker
        self._fetcher, self._place, self._task = fetcher, place, task
        self._name = type(self._dataset).__name__

    def finish(self, saved: dict[str, Any]) -> None:
        """Leave the Dataset as a pass that is over left it, since the next may depend on that."""
        place, dataset = self._place, self._dataset
        state = saved.get("iterator" if hasattr(dataset, "__next__") else "dataset")
        state = saved.get("dataset") if state is None else state
        if owned.is_hugging_face_stream(dataset):
            return
        if state is not None and hasattr(dataset, "__next__"):
            owned.load_between_passes(dataset, state)
        elif state is not None and place.tells_position is False:
            owned.load(dataset, state)
        else:
            has_state = state is not None or (place.latest and owned.has_state(dataset))
            if place.start and (has_state or place.changes_itself):
                # From a batch before, as a Dataset acts on a loaded state when it is next read.
                self.go_to(behind=not place.ended)
                if place.ended and not self._fetcher.fetch(self._task).exhausted:
                    raise CannotResume(f"the stream {self._name} is longer than it was")
            if state is not None:
                owned.load_between_passes(dataset, state)

    def go_to(self, *, behind: bool) -> None:
        place = self._place
        usable = [
            anchor
            for anchor in (place.latest, place.previous)
            if anchor and anchor.batches <= place.batches - behind
            if "error" not in pickle.loads(anchor.saved)
        ]
        if usable and place.tells_position:
            self._read_from(usable[0])
        elif not self._reads_as_before():
            if not usable or place.tells_position is False:
                raise CannotResume(
                    f"the stream {self._name} gives other batches than it gave before. Build the "
                    "loader as it was built then. If the stream shuffles, give it a seeded "
                    "generator of its own, or state_dict and load_state_dict."
                )
            self._read_from(usable[0])

    def _read_from(self, anchor: Anchor, *, disturbed: bool = False) -> list[int]:
        """Returns the marks of the batches that it has read again."""
        place, saved = self._place, pickle.loads(anchor.saved)
        self._fetcher.stream = None
        owned.forget_loaded_state(self._dataset)
        if "dataset" in saved and anchor.batches:
            owned.load(self._dataset, saved["dataset"])
        elif "dataset" in saved:
            owned.load_between_passes(self._dataset, saved["dataset"])
        self._restore_chance(anchor.random, saved)
        self._fetcher.begin_epoch()
        if "iterator" in saved:
            owned.load(self._fetcher.stream, saved["iterator"])
        if anchor.batches:
            self._restore_chance(anchor.random, saved)
        elif place.first_random:
            seeds.set_random_state(place.first_random)
        marks: list[int] = []
        for number in range(anchor.batches + 1, place.batches + 1):
            result = self._fetcher.fetch(self._task)
            if result.exhausted:
                return [*marks, -1]
            if has_mark(number):
                marks.append(fingerprint(result.batch))
                if not anchor.batches and number == 1 and marks[0] != place.marks[0]:
                    break
            if disturbed:
                seeds.seed_from("disturbed", number)
        return marks

    def _restore_chance(self, random: seeds.RandomState | None, saved: dict[str, Any]) -> None:
        _set_generators(self._dataset, saved["generators"])
        if random:
            seeds.set_random_state(random)

    def _reads_as_before(self) -> bool:
        start, marks = self._place.start, list(self._place.marks)
        assert start
        again = self._read_from(start)
        if again == marks or self._place.batches == 0:
            return True
        if self._in_worker or again[:1] != marks[:1] or len(again) != len(marks):
            return False
        # The loop drew from the global generators between the batches, and those draws are gone.
        # That is harmless if they only augmented, and then other draws lead to the same future.
        future = self._future()
        if self._read_from(start, disturbed=True)[:1] != marks[:1] or self._future() != future:
            return False
        return self._read_from(start) == again

    def _future(self) -> list[int]:
        seeds.seed_from("future")
        return [fingerprint(self._fetcher.fetch(self._task).batch) for _ in range(COMPARED_BATCHES)]

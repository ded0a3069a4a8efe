"""Noting where a Dataset stands while it is read, in a worker or in the main process."""

import pickle
import time
from typing import Any

from torch.utils.data import IterableDataset

from loaderbench.kit.loading import owned, seeds
from loaderbench.kit.loading.fetch import Fetcher, Result, Task
from loaderbench.kit.loading.fingerprints import fingerprint
from loaderbench.kit.loading.places import Anchor, Changes, Place, has_mark

CHEAP_S = 1e-3
"""A worker saves a stream's state after every batch if that takes less than this."""
SAVING_SHARE = 0.005
"""Otherwise saving gets this share of the time, and resuming reads the batches since again."""
SENT_BYTES_PER_S = 2e8


def _fingerprint_of(states: dict[str, Any]) -> int:
    return fingerprint([states.get("dataset"), states.get("iterator")], whole=True)


class Bookkeeper:
    """In a worker, which runs ahead of the loop, it reports after each batch. Else it is asked."""

    def __init__(self, dataset: Any, *, in_worker: bool, earlier: Place | None = None) -> None:
        self.dataset, self.in_worker = dataset, in_worker
        self.is_stream = isinstance(dataset, IterableDataset)
        self.uses_state = not (self.is_stream and owned.loses_its_buffer(dataset))
        self._generators = owned.generators(dataset)
        self._dataset_has_state = self.uses_state and owned.has_state(dataset)
        self._tells_position: bool | None = owned.is_hugging_face_stream(dataset) or None
        self._follows_a_pass = bool(earlier and earlier.leads_on)
        """Until a batch is read, the end of that pass says best where such a Dataset stands."""
        if earlier and earlier.tells_position:
            self._tells_position = True
        self._iterator: Any = None
        self._changes: Changes = {}
        self._batches, self._is_reading = 0, False
        self._marks: tuple[int, ...] = ()
        self._attributes: int | None = None
        self._marked_state: int | None = None
        self._sent, self._next_saving = b"", 0.0

    def _states(self, *, of_dataset: bool = True) -> dict[str, Any]:
        generators = {path: owned.generator_state(one) for path, one in self._generators.items()}
        states: dict[str, Any] = {"generators": generators}
        owners = {"dataset": self.dataset, "iterator": self._iterator} if of_dataset else {}
        if self._iterator is self.dataset:
            owners.pop("dataset" if self._is_reading else "iterator", None)
        for name, owner in owners.items():
            if self.uses_state and owned.has_state(owner):
                try:
                    states[name] = owner.state_dict()
                except Exception as error:  # which must not stop a run that never resumes
                    states["error"] = f"{type(owner).__name__}.state_dict raised {error!r}"
        return states

    @staticmethod
    def _pickled(states: dict[str, Any]) -> bytes:
        try:
            return pickle.dumps(states)
        except Exception as error:
            why = f"the Dataset's state cannot be pickled: {error}"
            return pickle.dumps({"generators": states["generators"], "error": why})

    def _has_state(self) -> bool:
        return self._dataset_has_state or self._iterator is not None

    def _follow(self, fetcher: Fetcher) -> None:
        """A stream with a state is kept past a `break`, as closing it might change that state."""
        has_state = owned.has_state(fetcher.stream) or owned.has_state(self.dataset)
        self._iterator = fetcher.stream if has_state and self.uses_state else None
        self._is_reading = fetcher.stream is not None

    def _note_attributes(self) -> None:
        """A Dataset that hides the epoch it was told could not be put back, and is trusted."""
        if owned.has_epoch(self.dataset) or not hasattr(self.dataset, "set_epoch"):
            self._attributes = owned.attributes_fingerprint(self.dataset)

    def begin_pass(self, fetcher: Fetcher) -> None:
        if not self.is_stream:
            return
        self._iterator, self._is_reading = None, False
        owned.forget_loaded_state(self.dataset)
        self._note_attributes()
        random = seeds.random_state()
        is_own_iterator = hasattr(self.dataset, "__next__")
        has_start = not (is_own_iterator or owned.is_hugging_face_stream(self.dataset))
        saved = self._pickled(self._states(of_dataset=has_start))
        fetcher.begin_epoch()
        self._follow(fetcher)
        if is_own_iterator:
            saved = self._pickled(self._states() | pickle.loads(saved))
        self._batches, self._marks, self._marked_state, self._sent = 0, (), None, b""
        begun = Place(is_earlier=False, start=Anchor(0, random, saved))
        self._changes = begun._asdict() | {"tells_position": self._tells_position}
        del self._changes["random"]

    def go_on_from(self, place: Place, fetcher: Fetcher) -> None:
        """After the Dataset has been put back to `place`."""
        self.look_again()
        self._batches, self._marks = place.batches, place.marks
        self._tells_position = place.tells_position
        if self.is_stream:
            self._follow(fetcher)
            if place.batches == 1 and self._has_state():
                self._marked_state = _fingerprint_of(self._states())
            self._note_attributes()

    def fetch(self, fetcher: Fetcher, task: Task) -> Result:
        if not self.is_stream:
            result = fetcher.fetch(task)
            if self.in_worker:
                self._batches += 1
                if self._batches == 1:  # the first sample may have made some
                    self.look_again()
                self._note_saved(of_dataset=True)
        else:
            if not self._batches and not self.in_worker:
                self._changes["first_random"] = seeds.random_state()
            was_reading = self._is_reading
            result = fetcher.fetch(task)
            if was_reading:
                self._note_batch(result, ended=fetcher.stream is None)
        if self._changes:
            result.changes, self._changes = self._changes, {}
        return result

    def _note_saved(self, *, of_dataset: bool) -> None:
        if self._generators or (of_dataset and self._has_state()):
            saved = self._pickled(self._states(of_dataset=of_dataset))
            if saved != self._sent:
                self._changes["saved"] = self._sent = saved

    def _note_batch(self, result: Result, *, ended: bool) -> None:
        is_marked = False
        if not result.exhausted:
            self._batches += 1
            is_marked = has_mark(self._batches)
            if is_marked or self.in_worker:
                self._changes["batches"] = self._batches
            if is_marked:
                self._changes["marks"] = self._marks = (*self._marks, fingerprint(result.batch))
        if is_marked or ended:
            self.look_again()
            if self._attributes not in (None, owned.attributes_fingerprint(self.dataset)):
                self._changes["changes_itself"] = True
        if ended:
            self._changes["ended"], self._is_reading = True, False
            self._iterator = self._iterator if self._iterator is self.dataset else None
        elif self._iterator is not None and self._tells_position is not False:
            self._drop_anchor(is_marked)
        if self.in_worker:
            self._note_saved(of_dataset=ended or self._tells_position is False)

    def _drop_anchor(self, is_marked: bool) -> None:
        began = time.thread_time()
        if began < self._next_saving and not is_marked:
            return
        states = self._states()
        random = None if self.in_worker else seeds.random_state()
        anchor = self._changes["latest"] = Anchor(self._batches, random, self._pickled(states))
        cost = time.thread_time() - began + len(anchor.saved) / SENT_BYTES_PER_S
        is_cheap = self.in_worker and cost < CHEAP_S
        self._next_saving = 0 if is_cheap else began + cost / SAVING_SHARE
        if is_marked and not owned.is_hugging_face_stream(self.dataset):
            state = _fingerprint_of(states)
            if self._marked_state is not None:
                self._tells_position = state != self._marked_state and "error" not in states
                self._changes["tells_position"] = self._tells_position
            self._marked_state = state

    def now(self) -> Changes:
        """What `fetch` leaves out in the main process."""
        if self._changes and self._follows_a_pass:
            return {}
        saved = self._pickled(self._states())
        if not (self._is_reading and self._batches and self._has_state()):
            return self._changes | {"saved": saved, "batches": self._batches}
        anchor = Anchor(self._batches, seeds.random_state(), saved)
        return self._changes | {"saved": saved, "batches": self._batches, "latest": anchor}

    def look_again(self) -> None:
        """Reading may have made generators that the Dataset did not have before."""
        self._generators = owned.generators(self.dataset)

"""A tracker notes where a Dataset stands while it is read, in a worker or in the main process."""

import pickle
import time
from typing import Any

from torch.utils.data import IterableDataset

from loaderbench.kit.loading import rngs, seeds, stateful
from loaderbench.kit.loading.fetch import Fetcher, Job, Result, Task
from loaderbench.kit.loading.fingerprints import checksum
from loaderbench.kit.loading.state import Changes, Position, RestorePoint, Snapshot, has_checksum

CHEAP_S = 2e-4
"""A worker saves the Dataset's state after every batch if that takes less than this."""
SAVING_SHARE = 0.005
"""Otherwise saving gets this share of the time, and resuming reads the batches since again."""
SENT_BYTES_PER_S = 2e8
CHECKING_SHARE = 0.005
"""The checksum of a stream's latest batch gets this share of the time, the loop's included."""


class Tracker:
    """A tracker follows how far one copy of the Dataset has been read, and its RNGs.

    In a worker, which runs ahead of the loop, it reports after each batch. Else it is asked.
    """

    def __init__(self, job: Job, *, in_worker: bool, earlier: Position | None = None) -> None:
        self.dataset, self.in_worker, self._job = job.dataset, in_worker, job
        self.is_stream = isinstance(self.dataset, IterableDataset)
        self._rngs: dict[str, Any] = {}
        self._is_hugging_face = stateful.is_hugging_face_stream(self.dataset)
        self._uses_state = not (self.is_stream and stateful.loses_its_buffer(self.dataset))
        self._dataset_has_state = self._uses_state and stateful.has_state(self.dataset)
        self._tells_position: bool | None = self._is_hugging_face or None
        self._earlier = earlier if earlier and earlier.affects_next_pass else None
        """Until a batch is read, the end of that pass says best where such a Dataset stands."""
        if earlier and earlier.tells_position:
            self._tells_position = True
        self._iterator: Any = None
        self._changes: Changes = {}
        self._batches, self._is_reading = 0, False
        self._checksums: tuple[int | str, ...] = ()
        self._attributes: int | None = None
        self._compared_state: Any = None
        self._sent: Snapshot | None = None
        self._is_cheap, self._next_saving, self._next_check = True, 0.0, 0.0

    def find_rngs(self) -> dict[str, Any]:
        """Search the Dataset and the collate function for RNGs, as reading may make new ones."""
        self._rngs = self._job.search.find({"": self.dataset, "collate_fn": self._job.collate_fn})
        return self._rngs

    def _snapshot(self, *, with_states: bool = True) -> Snapshot:
        fields: dict[str, Any] = {"rngs": rngs.states_of(self._rngs)}
        if not (with_states and self._uses_state):
            return Snapshot(**fields)
        owners = {"dataset": self.dataset, "iterator": self._iterator}
        if self._iterator is self.dataset:
            del owners["dataset" if self._is_reading else "iterator"]
        began, size = time.thread_time(), 0
        for name, owner in owners.items():
            if stateful.has_state(owner):
                try:
                    fields[name] = pickle.dumps(owner.state_dict())
                    size += len(fields[name])
                except Exception as error:  # which must not stop a run that never resumes
                    fields["error"] = f"saving {type(owner).__name__}.state_dict raised {error!r}"
        self._note_cost(began, size)
        return Snapshot(**fields)

    def _note_cost(self, began: float, size: int) -> None:
        cost = time.thread_time() - began + size / SENT_BYTES_PER_S
        self._is_cheap, self._next_saving = cost < CHEAP_S, began + cost / SAVING_SHARE

    def _is_time_to_save(self) -> bool:
        return (self.in_worker and self._is_cheap) or time.thread_time() >= self._next_saving

    def _has_state(self) -> bool:
        return self._dataset_has_state or self._iterator is not None

    def _follow(self, fetcher: Fetcher) -> None:
        """Follow the stream that a fetcher is reading.

        A stream with a state is kept past a `break`, as closing it might change that state.
        """
        has_state = stateful.has_state(fetcher.stream) or stateful.has_state(self.dataset)
        self._iterator = fetcher.stream if has_state and self._uses_state else None
        self._is_reading = fetcher.stream is not None

    def _note_attributes(self) -> None:
        """Note a checksum of the Dataset's attributes.

        A Dataset that hides the epoch it was told could not be put back, and is trusted.
        """
        if stateful.has_epoch(self.dataset) or not hasattr(self.dataset, "set_epoch"):
            self._attributes = stateful.attributes_fingerprint(self.dataset)

    def begin_pass(self, fetcher: Fetcher) -> None:
        if not self.is_stream:
            return
        self._iterator, self._is_reading = None, False
        stateful.forget_loaded_state(self.dataset)
        self.find_rngs()
        self._note_attributes()
        global_rng, is_own_iterator = seeds.random_state(), hasattr(self.dataset, "__next__")
        has_start = not (is_own_iterator or self._is_hugging_face)
        saved = self._earlier.snapshot.dataset if self._earlier and self._earlier.ended else None
        snapshot = self._snapshot(with_states=has_start and not saved)
        if has_start and saved:  # which was taken a moment ago, and may be slow to take again
            snapshot = snapshot._replace(dataset=saved)
            self._note_cost(time.thread_time(), len(saved))
        fetcher.begin_epoch()
        self._follow(fetcher)
        if is_own_iterator:
            snapshot = self._snapshot()._replace(rngs=snapshot.rngs)
        self._batches, self._checksums, self._compared_state, self._sent = 0, (), None, None
        begun = Position(is_earlier=False, start=RestorePoint(0, global_rng, snapshot))
        self._changes = begun._asdict() | {"tells_position": self._tells_position}
        del self._changes["global_rng"]

    def go_on_from(self, position: Position, fetcher: Fetcher) -> None:
        """Track the Dataset from `position`, to which it has been put back."""
        self.find_rngs()
        self._batches, self._checksums = position.batches, position.checksums
        self._tells_position = position.tells_position
        if self.is_stream:
            self._follow(fetcher)
            if position.batches == 1 and self._has_state():
                self._compared_state = stateful.state_checksum(self.dataset, self._iterator)
            self._note_attributes()

    def fetch(self, fetcher: Fetcher, task: Task) -> Result:
        if self.is_stream:
            if not self._batches and not self.in_worker:
                self._changes["first_global_rng"] = seeds.random_state()
            result = fetcher.fetch(task)
            if self._is_reading:
                self._note_batch(result, ended=fetcher.stream is None)
        else:
            result = fetcher.fetch(task)
            if self.in_worker:
                self._note_task(task)
        if self._changes:
            result.changes, self._changes = self._changes, {}
        return result

    def _note_task(self, task: Task) -> None:
        self._batches += 1
        if has_checksum(self._batches):
            self.find_rngs()
        if self._dataset_has_state and self._is_time_to_save():
            latest = RestorePoint(0, None, self._snapshot())
            self._changes |= {"latest": latest, "tasks_since": ()}
        elif self._dataset_has_state:
            self._changes["tasks_since"] = (pickle.dumps(tuple(task)),)
        self._note_snapshot(with_states=False)

    def _note_snapshot(self, *, with_states: bool) -> None:
        if (snapshot := self._snapshot(with_states=with_states)) != self._sent:
            self._changes["snapshot"] = self._sent = snapshot

    def _note_batch(self, result: Result, *, ended: bool) -> None:
        is_checked = False
        if not result.exhausted:
            self._batches += 1
            is_checked = has_checksum(self._batches)
            if self.in_worker:
                self._changes["batches"] = self._batches
            if is_checked or (not self._tells_position and time.monotonic() >= self._next_check):
                self._note_checksum(result.batch)
        if self.in_worker and (is_checked or ended):
            self.find_rngs()
        if ended or (is_checked and self.in_worker):
            self._compare_attributes()
        if ended:
            self._changes["ended"], self._is_reading = True, False
            self._iterator = self._iterator if self._iterator is self.dataset else None
        elif self._iterator is not None and self._tells_position is not False:
            is_due = is_checked and (self._is_cheap or self._tells_position is None)
            if is_due or self._is_time_to_save():
                self._save_restore_point(compares=is_due and not self._is_hugging_face)
        if self.in_worker:
            is_wanted = self._tells_position is False and self._is_cheap
            self._note_snapshot(with_states=ended or is_wanted)

    def _note_checksum(self, batch: Any) -> None:
        began, lasting = time.monotonic(), self._checksums[: (self._batches - 1).bit_length()]
        self._checksums = *lasting, checksum(batch)
        self._changes["checksums"] = self._checksums
        self._changes["batches"] = self._changes["last_checked"] = self._batches
        self._next_check = began + (time.monotonic() - began) / CHECKING_SHARE

    def _compare_attributes(self) -> None:
        if self._attributes not in (None, stateful.attributes_fingerprint(self.dataset)):
            self._changes["changes_itself"], self._attributes = True, None

    def _save_restore_point(self, *, compares: bool) -> None:
        if self._batches == 1 and not self.in_worker:
            self.find_rngs()
        global_rng, snapshot = None if self.in_worker else seeds.random_state(), self._snapshot()
        self._changes["latest"] = RestorePoint(self._batches, global_rng, snapshot)
        if compares:
            state = stateful.state_checksum(self.dataset, self._iterator)
            if self._compared_state is not None:
                self._tells_position = state != self._compared_state and not snapshot.error
                self._changes["tells_position"] = self._tells_position
            self._compared_state = state

    def look_again(self) -> None:
        """Search for RNGs again, and compare the Dataset's attributes.

        In the main process, the slower checks wait until their result is needed.
        """
        self.find_rngs()
        if self._is_reading and self._batches:
            self._compare_attributes()

    def now(self) -> Changes:
        """Return the changes that `fetch` does not report in the main process."""
        if "start" in self._changes and self._earlier:
            return {}
        snapshot = self._snapshot()
        changes = self._changes | {"snapshot": snapshot, "batches": self._batches}
        if self._is_reading and self._batches and self._has_state():
            global_rng = seeds.random_state()
            changes["latest"] = RestorePoint(self._batches, global_rng, snapshot)
        return changes

    def shared_state(self) -> Any:
        """Return a value that changes if a second iterator moves this stream."""
        if not self.is_stream or self._is_hugging_face:
            return None
        return stateful.state_checksum(self.dataset), stateful.attributes_fingerprint(self.dataset)

    def after_second_iterator(self, position: Position) -> Position:
        """Return the position, mended for what a second iterator has changed.

        A Hugging Face stream now reports the second iterator's state, so it is read again.
        """
        if not self._is_reading:
            return position
        changes: Changes = {}
        if self._is_hugging_face:
            self._tells_position = changes["tells_position"] = False
        if states := rngs.states_of(self.find_rngs()):
            changes["rng_jumps"] = (*position.rng_jumps, (self._batches, states))
        if "start" in self._changes:
            self._changes |= changes
        return position._replace(**changes)

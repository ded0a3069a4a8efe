"""These classes make up a loader's state, and `serialization` turns them into plain values.

A field of type `bytes` is a pickle of something that the user's code has made.
"""

from typing import Any, NamedTuple

from loaderbench.kit.loading.seeds import GlobalRng

RngStates = dict[str, Any]
"""This maps the path of each RNG that `rngs.RngSearch` has found to its state."""
Changes = dict[str, Any]
"""This maps fields of a `Position` to their new values."""


class Snapshot(NamedTuple):
    """A snapshot holds one copy of a Dataset's RNG states, its `state_dict` and its iterator's."""

    rngs: RngStates
    dataset: bytes | None = None
    iterator: bytes | None = None
    error: str | None = None


class RestorePoint(NamedTuple):
    """A Dataset can be put back to a restore point, and be read on from there."""

    batches: int
    global_rng: GlobalRng | None
    snapshot: Snapshot


def has_checksum(batch: int) -> bool:
    """Tell whether a stream's batch always has a checksum, as 1, 2, 4, 8 and so on do."""
    return batch & (batch - 1) == 0


class Position(NamedTuple):
    """A position says where one copy of a Dataset stands. Its reader reports the `Changes`."""

    global_rng: GlobalRng | None = None
    """Only a worker process reports its global RNG state."""
    snapshot: Snapshot = Snapshot({})
    latest: RestorePoint | None = None
    tasks_since: tuple[bytes, ...] = ()
    """A Dataset that takes indices has done these tasks since `latest`. The rest is for streams."""
    is_earlier: bool = True
    """The position is that of an earlier pass until a batch of this one has been delivered."""
    batches: int = 0
    ended: bool = False
    checksums: tuple[int | str, ...] = ()
    """A text stands for a batch that has no checksum, and gives the reason."""
    last_checked: int = 0
    """The last checksum is of the batch with this number. The others are by `has_checksum`."""
    sampled_checksums: int = 0
    """So many of the checksums come from format 2, which took `fingerprints.sampled`."""
    start: RestorePoint | None = None
    previous: RestorePoint | None = None
    first_global_rng: GlobalRng | None = None
    """This is the RNG state before the first batch, as the loop may have drawn since `iter`."""
    rng_jumps: tuple[tuple[int, RngStates], ...] = ()
    """After so many batches, a second iterator left the Dataset's RNGs in these states."""
    tells_position: bool | None = None
    """This says whether the Dataset's state changes with every batch, once that is known."""
    changes_itself: bool = False
    """This says whether a pass changes the Dataset's attributes, on which the next may depend."""

    @property
    def affects_next_pass(self) -> bool:
        return self.changes_itself if self.tells_position is None else self.tells_position

    def after(self, changes: Changes) -> "Position":
        position = self._replace(**changes)
        if changes.get("tasks_since"):
            return position._replace(tasks_since=self.tasks_since + position.tasks_since)
        if not (latest := changes.get("latest")):
            return position
        is_later = (
            "previous" not in changes and self.latest and self.latest.batches < latest.batches
        )
        return position._replace(
            latest=latest._replace(global_rng=latest.global_rng or position.global_rng),
            previous=self.latest if is_later else position.previous,
        )


class SamplerInputs(NamedTuple):
    """A sampler's next draws are known to depend on these RNG states and epochs."""

    global_rng: GlobalRng
    generators: list[str]
    """These are the states of the `generator` arguments of the loader and its samplers."""
    rngs: RngStates
    epochs: list[int]


class SamplerStates(NamedTuple):
    """The samplers, and the iterator of the outermost, have returned these from `state_dict`."""

    samplers: list[bytes]
    iterator: bytes | None


class FirstDraw(NamedTuple):
    """This class holds the state of the samplers after the first draw of a pass."""

    states: SamplerStates
    digest: int
    inputs: SamplerInputs


class PassStart(NamedTuple):
    """A pass of the samplers can be begun again from this record of its start."""

    new_seed: bool
    has_workers: bool
    inputs: SamplerInputs
    first_draw_inputs: SamplerInputs | None = None
    states: SamplerStates | None = None
    attributes: int = 0


class OrderState(NamedTuple):
    """An order's state says how far the samplers have come. It has no `start` before any pass."""

    now: SamplerInputs
    states: SamplerStates | None = None
    start: PassStart | None = None
    earlier: "OrderState | None" = None
    """The pass before left the samplers like this, if they carry anything over."""
    attributes: int = 0
    drawn: int = 0
    ended: bool = False
    has_run_out: bool = False
    digest: int = 0
    """The digest covers every index that has been drawn."""
    last_indices: list[Any] | None = None
    """Format 1 has the last draw in place of a digest."""
    after_first: FirstDraw | None = None
    """It is kept only if the samplers' own states tell their position."""
    pending: tuple[int, ...] = ()
    """The batches with these numbers were drawn and not delivered."""
    pending_indices: bytes | None = None


class LoaderState(NamedTuple):
    """This is all that `DataLoader.state_dict` saves. One with an `obstacle` cannot be resumed."""

    epoch: int
    obstacle: str | None = None
    passes: int = 0
    """The pass that holds the next batch has this number."""
    complete: bool = True
    """The next batch begins a new pass."""
    runs_out: bool = False
    """The pass has given its last batch, although the samplers may not have noticed yet."""
    cut_at: int | None = None
    """The script last ended an epoch early after so many batches."""
    trainer_epoch: int | None = None
    workers: int = 0
    batch_size: int | None = None
    order: OrderState | None = None
    base_seed: int | None = None
    positions: tuple[Position, ...] = ()
    next_worker: int = 0
    delivered: int = 0
    to_drop: int = 0
    """Format 1 has no position for a stream, so that so many batches are read and dropped."""
    skipped: bytes | None = None
    prefetched_rngs: tuple[GlobalRng, ...] = ()
    """A trainer had fetched batches under these global RNG states, and not used them."""

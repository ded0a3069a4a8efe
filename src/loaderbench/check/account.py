"""This module counts what the ranks and workers yield in one epoch, and gives the account of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from loaderbench.check import mixing

EXAMPLES = 3
OPENING = 32
"""Two readers copy each other if this many of their first samples are the same, in one order."""
LEAST_TO_COPY = 8
LEAST_OVERLAP = 10
"""Without a list of the samples, it takes this many repeats for each reader to show an overlap."""
REPLACEMENT_SHARE = 0.05
"""Repeats by chance stand for sampling with replacement if they are this share of the epoch."""

Repeats = Literal["none", "padding", "chance", "overlap", "copies"]
"""This says why samples are repeated.

padding  The ranks' shares are filled up to one length.
chance   Each reader repeats its own too: it draws with replacement, or the data has equal samples.
overlap  Readers get each other's samples.
copies   Two readers yield the same samples in the same order.
"""


@dataclass
class Share:
    """A share is what one rank yields in one epoch."""

    ids: np.ndarray
    """Each sample has a number, by which all ranks know it."""
    sizes: np.ndarray
    """The array has the number of samples in each batch."""
    ended: bool = True
    workers: int = 0
    labels: np.ndarray | None = None
    """Each sample's class is a number from 0."""

    def worker_of_each(self) -> np.ndarray:
        """Return each sample's worker. Workers deliver in turn, until one of them runs out."""
        turns = np.arange(len(self.sizes)) % max(1, self.workers)
        return np.repeat(turns.astype(np.int16), self.sizes)


@dataclass
class Account:
    steps: list[int]
    """The list has each rank's number of batches, as far as its epoch was read."""
    ended: list[bool]
    batch_size: int
    samples: int
    """The ranks got this many samples together, repeats included."""
    total: int | None = None
    """The data has this many samples. None means that this is not known."""
    missing: int | None = None
    """This counts the samples that reach no rank, also those that `drop_last` leaves out."""
    is_drop_last: bool = False
    """This is true if `drop_last` explains the missing samples."""
    is_by_chance: bool = False
    """This is true if the sampler is known to draw by chance, and so to leave samples out."""
    repeated: int = 0
    """This counts each time that a sample comes again, also as padding."""
    repeats: Repeats = "none"
    between: Literal["ranks", "workers"] = "ranks"
    """The samples of an overlap or of copies are shared between these."""
    missing_examples: list[str] = field(default_factory=list)
    repeated_examples: list[str] = field(default_factory=list)
    mixing: float | None = None
    is_reshuffled: bool | None = None

    @property
    def is_whole(self) -> bool:
        return all(self.ended)

    @property
    def has_overlap(self) -> bool:
        return self.repeats in ("overlap", "copies")

    @property
    def is_with_replacement(self) -> bool:
        return self.repeats == "chance" and self.repeated >= REPLACEMENT_SHARE * self.samples

    @property
    def has_lost(self) -> bool:
        """Tell whether more samples are missing than `drop_last` or chance explain."""
        by_chance = self.repeated if self.repeats == "chance" else 0
        is_explained = self.is_drop_last or self.is_by_chance or self.is_with_replacement
        return (self.missing or 0) > by_chance and not is_explained

    @property
    def is_uneven(self) -> bool:
        """Tell whether one rank's epoch ends while another rank has more steps."""
        return any(e and n < max(self.steps) for n, e in zip(self.steps, self.ended, strict=True))

    @property
    def is_sound(self) -> bool:
        return not (self.has_overlap or self.has_lost or self.is_uneven)


def _readers(shares: list[Share], is_stream: bool) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the rank and the ids of each party that chooses its own samples.

    Those are the ranks, or for an iterable Dataset their workers.
    """
    for rank, share in enumerate(shares):
        if is_stream and share.workers > 1:
            workers = share.worker_of_each()
            yield from ((rank, share.ids[workers == one]) for one in range(share.workers))
        else:
            yield rank, share.ids


def _copying_ranks(readers: list[tuple[int, np.ndarray]]) -> tuple[int, int] | None:
    """Return the ranks of two readers that begin alike, which may be one rank twice."""
    seen: dict[bytes, int] = {}
    for rank, ids in readers:
        opening = ids[:OPENING]
        if len(np.unique(opening)) >= LEAST_TO_COPY:
            if opening.tobytes() in seen:
                return seen[opening.tobytes()], rank
            seen[opening.tobytes()] = rank
    return None


def _own_repeats(ids: np.ndarray, among: np.ndarray) -> int:
    own = ids[np.isin(ids, among)]
    return len(own) - len(np.unique(own))


def _is_padding(account: Account, shares: list[Share]) -> bool:
    """Tell whether the repeats only fill the ranks up, by single samples or to whole batches."""
    unit = 1 if account.missing else account.batch_size
    most = min(len(shares) * unit, account.samples - account.repeated)
    are_level = len(shares) > 1 and len({len(share.ids) for share in shares}) == 1
    return account.is_whole and are_level and account.repeated < most


def _most_dropped(account: Account, shares: list[Share], readers: int) -> int:
    """Return how many samples the `drop_last` of the sampler and of the loader could leave out."""
    are_level = len({len(share.ids) for share in shares}) == 1
    are_full = all((share.sizes == account.batch_size).all() for share in shares)
    of_the_sampler = len(shares) - 1 if are_level else 0
    return of_the_sampler + (readers * (account.batch_size - 1) if are_full else 0)


def _who_gets(sample: int, shares: list[Share]) -> str:
    names = []
    for rank, share in enumerate(shares):
        batches = np.searchsorted(
            np.cumsum(share.sizes), np.flatnonzero(share.ids == sample), "right"
        )
        for batch in batches[:EXAMPLES].tolist():
            words = [f"rank {rank}"] if len(shares) > 1 else []
            if share.workers > 1:
                words.append(f"worker {batch % share.workers}")
            names.append(" ".join(words))
    return ", ".join(list(dict.fromkeys(filter(None, names)))[:EXAMPLES])


def _mixing(shares: list[Share], ids: np.ndarray | None) -> float | None:
    known = [share.labels for share in shares if share.labels is not None]
    labels = np.concatenate(known) if len(known) == len(shares) else None
    return mixing.of_batches(np.concatenate([share.sizes for share in shares]), ids, labels)


def count(
    shares: list[Share],
    expected: np.ndarray | None = None,
    *,
    total: int | None = None,
    is_stream: bool = False,
    with_replacement: bool | None = None,
    ids_are_places: bool = True,
    name_of: Callable[[int], str] = "sample {}".format,
) -> Account:
    """Return the account of one epoch, from a share for each rank.

    `expected` says for each id from 0 how often the data has it. Without that list, the number of
    samples may be known as `total`. Where `with_replacement` is None, the repeats decide it.
    """
    ids = np.concatenate([share.ids for share in shares])
    account = Account(
        steps=[len(share.sizes) for share in shares],
        ended=[share.ended for share in shares],
        batch_size=max(int(share.sizes.max(initial=0)) for share in shares),
        samples=len(ids),
        is_by_chance=bool(with_replacement),
        total=total if expected is None else int(expected.sum()),
        mixing=_mixing(shares, ids if ids_are_places else None),
    )
    if expected is None:
        values, times = np.unique(ids, return_counts=True)
        again, account.repeated = values[times > 1], len(ids) - len(values)
        alone = again
        if total and account.is_whole:
            account.missing = max(0, total - len(values))
    else:
        times = np.bincount(ids, minlength=len(expected))
        wanted = np.pad(expected, (0, len(times) - len(expected)))
        again = np.flatnonzero(times > np.maximum(wanted, 1))
        alone = again[wanted[again] <= 1]  # equal samples come again in any reader
        account.repeated = int((times[again] - np.maximum(wanted[again], 1)).sum())
        if account.is_whole:
            lacking = np.flatnonzero(times < wanted)
            account.missing = int((wanted[lacking] - times[lacking]).sum())
            account.missing_examples = [name_of(one) for one in lacking[:EXAMPLES].tolist()]
    readers = list(_readers(shares, is_stream))
    account.is_drop_last = (
        0 < (account.missing or 0) <= _most_dropped(account, shares, len(readers))
    )
    if not account.repeated:
        return account

    for sample in again[:EXAMPLES].tolist():
        who = _who_gets(sample, shares)
        account.repeated_examples.append(f"{name_of(sample)} ({who})" if who else name_of(sample))
    if with_replacement is None:
        # By chance, one repeat in as many as there are readers falls within a single reader.
        own = sum(_own_repeats(own_ids, alone) for _, own_ids in readers)
        is_too_few = expected is None and account.repeated < LEAST_OVERLAP * len(readers)
        with_replacement = is_too_few or 4 * len(readers) * own >= account.repeated
    if ranks := _copying_ranks(readers):
        account.repeats, account.between = "copies", "workers" if ranks[0] == ranks[1] else "ranks"
    elif _is_padding(account, shares):
        account.repeats = "padding"
    elif with_replacement:
        account.repeats = "chance"
    else:
        in_a_rank = sum(_own_repeats(share.ids, alone) for share in shares)
        account.repeats = "overlap"
        account.between = "workers" if is_stream and in_a_rank == account.repeated else "ranks"
    return account

"""Rows of tokens can be packed or cut at other places, and still be the same text."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from loaderbench.check.profile import Profile
from loaderbench.check.record import Epoch, Record
from loaderbench.check.significance import SIGNIFICANT, two_means
from loaderbench.check.summaries import Summariser

LEAST_ROW = 16
LEAST_VOCABULARY = 16
MOST_TOKENS = 2**22
LEFT_OVER = 0.01
"""A packing may drop this share of the tokens, at the ends of its groups of documents."""
SHORT_RUN, LONG_RUN = 3, 12
LEAST_ERROR = 0.001
LEAST_FAMILIAR = 12
"""So many rows have to meet the reference's text, to show that they come from it."""


def fields_of(profile: Profile, summariser: Summariser) -> list[str]:
    """Return the fields that hold rows of tokens."""
    found = []
    for name, field in summariser.fields.items():
        values = profile.record.distinct(name)[:64]
        if field.holds_ids and all(len(value.shape) == 1 for value in values):
            tokens = np.concatenate(
                [np.zeros(0, int), *_rows(profile.record, [profile.first], name)]
            )
            is_long = max(value.shape[0] for value in values) >= LEAST_ROW
            if is_long and len(np.unique(tokens)) > LEAST_VOCABULARY:
                found.append(name)
    return found


def _rows(record: Record, epochs: Iterable[Epoch], name: str) -> list[np.ndarray]:
    arrays = (record.array(value) for epoch in epochs for value in epoch.column(name))
    return [array.astype(np.int64) for array in arrays if array is not None and array.size]


def _runs(row: np.ndarray, length: int) -> np.ndarray:
    """Return a hash of each run of neighbouring tokens."""
    hashes = np.zeros(max(0, len(row) - length + 1), np.int64)
    for offset in range(length if len(hashes) else 0):
        hashes = hashes * 1_000_003 + row[offset : offset + len(hashes)]
    return hashes


def _familiar(rows: list[np.ndarray], known: list[np.ndarray], length: int) -> np.ndarray:
    """Return for each row which of its runs of tokens occur in the known rows.

    The columns are the share of all its runs, its first run, and its last run.
    """
    seen = np.unique(np.concatenate([np.zeros(1, np.int64), *(_runs(r, length) for r in known)]))
    found = []
    for runs in filter(len, (_runs(row, length) for row in rows)):
        is_known = seen[np.searchsorted(seen, runs) % len(seen)] == runs
        found.append((is_known.mean(), is_known[0], is_known[-1]))
    return np.array(found, float).reshape(-1, 3)


def _counts(first: list[np.ndarray], second: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the tokens of two lists of rows, and how often each list has each of them."""
    sides = [np.concatenate([np.zeros(0, np.int64), *rows]) for rows in (first, second)]
    tokens, numbers = np.unique(np.concatenate(sides), return_inverse=True)
    parts = np.split(numbers, [len(sides[0])])
    return tokens, np.array([np.bincount(part, minlength=len(tokens)) for part in parts])


def _left_over(rows: list[np.ndarray], *records: Record) -> float:
    """Return how many tokens may be left at the end of an epoch, in each worker's last row."""
    lost_rows = max(
        max(1, record.stream_workers) * (record.batch_samples if record.drops_some else 1)
        for record in records
    )
    return max(lost_rows * max(map(len, rows)), LEFT_OVER * sum(map(len, rows)))


def is_whole_text(right: Profile, got: Profile, names: list[str]) -> bool:
    """Tell whether each epoch of the reference holds one text, which another packing could too."""
    if not (names and right.first.ended and right.second.ended and got.first.ended):
        return False
    first, second = (
        _rows(right.record, [epoch], names[0]) for epoch in (right.first, right.second)
    )
    counts = _counts(first, second)[1]
    is_same = np.abs(counts[0] - counts[1]).sum() <= 2 * _left_over(first, right.record)
    return bool(is_same) and not right.labels


def packing_fault(right: Profile, got: Profile, name: str, title: str) -> str:
    """Say how the tokens of the contender's epochs differ from those of the reference's."""
    ours = _rows(right.record, [right.first], name)
    for epoch in (one for one in (got.first, got.second) if one.ended):
        theirs = _rows(got.record, [epoch], name)
        tokens, (before, after) = _counts(ours, theirs)
        allowed, change = _left_over(ours, right.record, got.record), after - before
        lost, gained = -change[change < 0].sum(), change[change > 0].sum()
        is_gone = np.abs(change) > 20 + 0.5 * np.maximum(before, after)
        if is_gone.any():
            n = int(np.argmax(np.abs(change) * is_gone))
            count = f"{after[n]:,} times, against {before[n]:,} in {title}"
            return f'"{name}" has the token {tokens[n]} {count}'
        if max(lost, gained) > allowed:
            return (
                f'"{name}" lacks {lost:,} of the {before.sum():,} tokens of {title}, and has '
                f"{gained:,} others"
            )
        if _familiar(theirs[:1024], ours, SHORT_RUN)[:, 0].mean() < 0.5:
            return f'"{name}" has the tokens of {title}, but in another order within its rows'
    return ""


def _limited(rows: list[np.ndarray]) -> list[np.ndarray]:
    return rows[: int(np.searchsorted(np.cumsum(list(map(len, rows))), MOST_TOKENS)) + 1]


def _held_out(side: Profile, other: Profile, name: str, length: int) -> list[list[np.ndarray]]:
    """Return how familiar each loader's last two epochs are from the first one's earlier epochs."""
    known = _limited(_rows(side.record, [side.first, *side.natural[:-2]], name))
    return [
        [_familiar(_limited(_rows(one.record, [e], name)), known, length) for e in one.natural[-2:]]
        for one in (side, other)
    ]


def _is_less_familiar(own: list[np.ndarray], other: list[np.ndarray]) -> np.ndarray:
    """Test each column of `_familiar`. An epoch may favour a few files, so both have to agree."""
    pairs = zip(own, other, strict=True)
    return np.all(
        [two_means(b, a, np.full(3, LEAST_ERROR)) > SIGNIFICANT for a, b in pairs], axis=0
    )


class Source(NamedTuple):
    fault: str = ""
    is_shared: bool = False
    """This is true if the rows are shown to come from the reference's text."""


def source_of(right: Profile, got: Profile, names: list[str], title: str) -> Source:
    """Tell whether rows that are cut at random come from all of the reference's text, and no other.

    If they do, a loader's rows meet the other's earlier rows as often as they meet its own.
    """
    if min(len(right.natural), len(got.natural)) < 2:
        return Source()
    own, theirs = _held_out(right, got, names[0], LONG_RUN)
    met, also_met = (np.concatenate(side)[:, 0] > 0.25 for side in (own, theirs))
    is_shared = bool(also_met.sum() >= max(LEAST_FAMILIAR, met.mean() * len(also_met) / 3))
    if not (right.shuffles and got.shuffles):
        return Source(is_shared=is_shared)
    if _is_less_familiar(own, theirs)[0]:
        return Source(f'the rows of "{names[0]}" come from another text than {title}\'s')
    if _is_less_familiar(*_held_out(got, right, names[0], LONG_RUN))[0]:
        return Source(f'the rows of "{names[0]}" come from only a part of {title}\'s text')
    for name in names:
        is_strange = _is_less_familiar(*_held_out(right, got, name, SHORT_RUN))
        for where in itertools.compress(("within", "at the start of", "at the end of"), is_strange):
            return Source(f'the tokens {where} the rows of "{name}" do not follow {title}\'s text')
    return Source(is_shared=is_shared)

"""This module finds augmentation that a cache or a seed has frozen.

It counts how often a field comes back unchanged in a later unseeded epoch, on each side.
"""

import itertools
import math
from collections import Counter
from typing import NamedTuple

from loaderbench.check.profile import Keys, Profile
from loaderbench.check.record import Epoch, Role
from loaderbench.check.significance import SIGNIFICANT

LEAST_EXCESS = 0.03
MOST_EPOCHS = 8


class Repeats(NamedTuple):
    share: float
    draws: float
    """The share is as exact as one from this many independent draws."""


def _repeats(keys: Keys | None, name: str, epochs: list[Epoch]) -> Repeats:
    """Measure how often a sample has the very value that an earlier epoch gave it."""
    hits, tries = Counter[tuple[int, int]](), Counter[tuple[int, int]]()
    drawn = set()
    for (_, before), (number, after) in itertools.combinations(enumerate(epochs[:MOST_EPOCHS]), 2):
        values, met = set(before.column(name)), set(keys(before)) if keys else set()
        own = keys(after) if keys else []
        batches = after.batch_numbers()
        for place, value in enumerate(after.column(name)):
            if not keys or (own and own[place] in met):
                tries[number, batches[place]] += 1
                hits[number, batches[place]] += value in values
                drawn.add((number, place))
    if not drawn:
        return Repeats(0, 0)
    share = hits.total() / tries.total()
    # A draw that a whole batch shares counts once.
    variance = sum((hits[one] - share * tries[one]) ** 2 for one in tries) / tries.total() ** 2
    return Repeats(share, min(len(drawn), share * (1 - share) / variance if variance else math.inf))


def _as_many_as(own: Profile, other: Profile, roles: list[Role]) -> list[Epoch]:
    """Return no more epochs of each role than the other side has, as roles differ in repeats."""
    most = {role: len(other.record.having(role)) or math.inf for role in roles}
    seen, epochs = Counter[Role](), []
    for epoch in own.record.having(*roles):
        seen[epoch.role] += 1
        if seen[epoch.role] <= most[epoch.role]:
            epochs.append(epoch)
    return epochs


def _exceeds(got: Repeats, right: Repeats) -> bool:
    if not (got.draws and right.draws) or got.share - right.share < LEAST_EXCESS:
        return False
    pooled = (got.share * got.draws + right.share * right.draws) / (got.draws + right.draws)
    error = math.sqrt(pooled * (1 - pooled) * (1 / got.draws + 1 / right.draws))
    return got.share - right.share > SIGNIFICANT * error


def fault(right: Profile, got: Profile, names: list[str], title: str) -> str:
    """Say which of the fields that the reference draws anew the contender repeats."""
    # Where the reference cuts its samples at random, a contender's index is that very draw.
    keys = right.keys, got.keys if right.keys else None
    roles: list[Role] = ["natural", "rerun", "redraw"] if right.keys else ["natural"]
    for name in names:
        ours = _repeats(keys[0], name, _as_many_as(right, got, roles))
        theirs = _repeats(keys[1], name, _as_many_as(got, right, roles))
        if theirs.share > 0.99 and _exceeds(theirs, ours):
            return (
                f'"{name}" is the same in every epoch, where {title} draws it anew. '
                "Is an augmentation missing, or frozen by a cache or a seed?"
            )
        if _exceeds(theirs, ours):
            return (
                f'"{name}" comes back unchanged in {theirs.share:.0%} of the later epochs, against '
                f"{ours.share:.0%} in {title}. Is an augmentation missing, or frozen by a cache?"
            )
        ours = _repeats(keys[0], name, [right.second, *right.record.having("rerun")])
        theirs = _repeats(keys[1], name, [got.second, *got.record.having("rerun")])
        if theirs.share > 0.99 and _exceeds(theirs, ours):
            return (
                f'"{name}" is drawn with the same random numbers in every epoch. Is a generator '
                "seeded alike at each start, or copied to new workers?"
            )
    if names and got.record.repeats_seeds and not right.record.repeats_seeds:
        return (
            "its workers, or its epochs, start from the same seed, so they repeat each other's "
            "augmentation. Does `worker_init_fn` set a fixed one?"
        )
    return ""

"""This module compares which samples an epoch has, and how they are shuffled into batches."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable

from loaderbench.check import rules
from loaderbench.check.profile import Profile
from loaderbench.check.record import Epoch
from loaderbench.check.significance import SIGNIFICANT, z_of_chi_square

ORDER = "order"
"""`--tolerance order=inf` admits a fixed or a less mixed order."""
LEAST_EXPECTED = 5
LEAST_CHANGE = 0.03
"""A balance of classes counts as another one if this share of the samples changes class."""


def _epochs(profile: Profile) -> list[Epoch]:
    return [profile.first, *profile.natural]


def count_fault(right: Profile, got: Profile, title: str) -> str:
    """Say how the length of the contender's epochs differs from the reference's."""
    both = right.record, got.record
    lengths = right.record.length, got.record.length
    if lengths[0] and lengths[1] and lengths[0] != lengths[1]:
        return f"an epoch has {lengths[1]:,} samples, and one of {title} has {lengths[0]:,}"
    counts = [len(epoch.samples) for epoch in _epochs(right) if epoch.ended]
    slack = 2 * (max(counts) - min(counts)) if counts else 0
    if not right.gives_all_samples:  # `drop_last` leaves out up to a batch of each worker
        slack += max(one.batch_samples * max(1, one.stream_workers) for one in both) - 1
    expected = len(right.first.samples) if counts or not lengths[0] else lengths[0]
    for count in (len(epoch.samples) for epoch in _epochs(got) if epoch.ended):
        if count < expected - slack or (counts and count > expected + slack):
            more = "" if counts or lengths[0] else "over "
            return f"an epoch has {count:,} samples, and one of {title} has {more}{expected:,}"
    if counts and len(got.first.samples) > expected + slack:
        count = len(got.first.samples)
        return f"an epoch has over {count:,} samples, and one of {title} has {expected:,}"
    return ""


def _repeated(items: Iterable[Hashable]) -> int:
    counts = Counter(items)
    return counts.total() - len(counts)


def repeat_fault(right: Profile, got: Profile, title: str) -> str:
    """Say if an epoch that is not whole has more repeated samples than the reference's."""
    among = min(len(right.first.samples), len(got.first.samples))
    names = right.record.fields
    ours, theirs = (_repeated(side.first.contents(names)[:among]) for side in (right, got))
    is_more = theirs - ours > SIGNIFICANT * math.sqrt(theirs + ours)
    if right.first.indices and got.first.indices and not is_more:
        never = not any(_repeated(epoch.indices) for epoch in _epochs(right))
        theirs = _repeated(got.first.indices[:among])
        is_more = never and theirs > (0 if right.first.ended else LEAST_EXPECTED)
    if is_more:
        return f"{theirs:,} of its first {among:,} samples are repeated, and {ours:,} of {title}'s"
    return ""


def _labels_by_batch(profile: Profile, name: str) -> rules.Batches:
    for epoch in _epochs(profile):
        column = epoch.column(name)
        yield from (column[batch] for batch in epoch.batches())


def shuffle_fault(right: Profile, got: Profile, title: str) -> str:
    """Say how the contender's order is worse for training than that of a shuffling reference."""
    if not right.shuffles:
        return ""
    fault = ""
    if right.is_told_apart and not got.shuffles:
        fault = rules.fixed_order_fault(title)
    for name in (name for name in right.labels if name in got.record.fields):
        batches = _labels_by_batch(right, name), _labels_by_batch(got, name)
        fault = fault or rules.mixing_fault(*batches, name, title)
    return fault and f"{fault}. If you mean that, --tolerance {ORDER}=inf admits it"


def balance_fault(right: Profile, got: Profile, names: list[str], title: str) -> str:
    """Say how the share of a class differs, where a sampler draws the samples by chance."""
    is_fair = [side.first.ended or (side.shuffles and side.first.indices) for side in (right, got)]
    for name in (name for name in right.labels if name in names and all(is_fair)):
        ours, theirs = (
            Counter(
                v
                for epoch in _epochs(side)[: 18 if side.shuffles else 2]
                for v in epoch.column(name)
            )
            for side in (right, got)
        )
        ratio = math.sqrt(theirs.total() / ours.total())
        classes = [one for one in ours | theirs if ours[one] + theirs[one] >= LEAST_EXPECTED]
        chi_square = sum(
            (ours[one] * ratio - theirs[one] / ratio) ** 2 / (ours[one] + theirs[one])
            for one in classes
        )
        gaps = {v: abs(ours[v] / ours.total() - theirs[v] / theirs.total()) for v in ours | theirs}
        is_sure = classes and z_of_chi_square(chi_square, len(classes)) > SIGNIFICANT
        if is_sure and sum(gaps.values()) / 2 > LEAST_CHANGE:
            worst = max(gaps, key=gaps.__getitem__)
            value = right.record.shown(worst) or got.record.shown(worst)
            return (
                f'its balance of classes differs: "{name}" is {value} in '
                f"{theirs[worst] / theirs.total():.1%} of its samples, and in "
                f"{ours[worst] / ours.total():.1%} of {title}'s"
            )
    return ""

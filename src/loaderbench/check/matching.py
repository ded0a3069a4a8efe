"""A matching goes through one epoch of a contender, sample by sample, beside the reference's."""

import math
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from loaderbench.check import pairing
from loaderbench.check.distance import ROUNDING, Comparer, Gap, rounded_up
from loaderbench.check.profile import DISTINCT_SHARE, Keys
from loaderbench.check.record import TEXT, Epoch, Record, Sample
from loaderbench.check.rules import coverage_fault

ENOUGH_FAULTS = 32
"""Once so many samples have no equal anywhere, the others are not searched for."""
BLOCKS = 8


def _block_means(record: Record, sample: Sample, names: list[str]) -> np.ndarray:
    """Return a few means of each field. Values within a tolerance have means that are too."""
    means = np.zeros((len(names), BLOCKS))
    for row, name in zip(means, names, strict=True):
        array = record.array(sample.get(name))
        if array is not None and array.size:
            flat = np.nan_to_num(array.real.reshape(-1).astype(float), posinf=0, neginf=0)
            edges = np.unique(np.arange(BLOCKS + 1) * len(flat) // BLOCKS)
            row[: len(edges) - 1] = np.add.reduceat(flat, edges[:-1]) / np.diff(edges)
    return means.reshape(-1)


class _Search:
    """A search lists the samples of the reference that could equal one, within the tolerances."""

    def __init__(self, comparer: Comparer, epoch: Epoch, names: list[str]) -> None:
        self._comparer, self._names = comparer, names
        points = np.array([_block_means(comparer.reference, one, names) for one in epoch.samples])
        allowed = []
        for name in names:
            low, high, _ = comparer.extent(name)
            rounding = ROUNDING.get(comparer.reference.distinct(name)[0].dtype, 0)
            allowed.append(max(comparer.tolerances.get(name, 0), 4 * rounding * max(-low, high)))
        self._allowed = np.repeat(allowed, BLOCKS) + 1e-9 * np.abs(points).max(axis=0)
        self._column = int(np.argmax(points.std(axis=0) / (self._allowed + 1e-30)))
        self._places = np.argsort(points[:, self._column])
        self._points = points[self._places]
        self._sorted = self._points[:, self._column].copy()

    def candidates(self, sample: Sample) -> list[int]:
        point = _block_means(self._comparer.contender, sample, self._names)
        middle, reach = point[self._column], self._allowed[self._column]
        start = np.searchsorted(self._sorted, middle - reach)
        window = slice(start, np.searchsorted(self._sorted, middle + reach, side="right"))
        is_close = (np.abs(self._points[window] - point) <= self._allowed).all(axis=1)
        return list(self._places[window][is_close])


@dataclass
class Matching:
    """A matching pairs the samples of two epochs, and notes where they differ.

    With `whole`, every sample has to have its equal. Otherwise only known pairs have to.
    """

    comparer: Comparer
    right: Epoch
    got: Epoch
    names: list[str]
    keys: Keys | None
    whole: bool
    equal: int = 0
    unkept: int = 0
    """So many pairs differ in their hashes, and were not kept to see whether by rounding alone."""
    faults: list[tuple[int, int, dict[str, Gap]]] = field(default_factory=list)
    """Each has the sample's place in the contender's epoch and in the reference's, and the gaps."""
    repeated: list[int] = field(default_factory=list)
    missing: list[int] = field(default_factory=list)
    """These two hold places in the reference's epoch."""
    unpaired: list[int] = field(default_factory=list)
    """These places of the contender's epoch have no equal and no known partner."""

    def __post_init__(self) -> None:
        right, got = self.right.contents(self.names), self.got.contents(self.names)
        known = pairing.by_keys(self.keys, self.right, self.got) if self.keys else {}
        self._free = set(range(len(right)))
        self._equals: dict[object, list[int]] = {}
        for place in reversed(range(len(right))):
            self._equals.setdefault(right[place], []).append(place)
        # Contents that no other sample has settle who is who. Labels alone do not.
        self._contents_identify = not known or len(self._equals) >= DISTINCT_SHARE * len(right)
        rest = []
        for place in range(len(got)):
            partner, equals = known.get(place), self._equals.get(got[place], [])
            if partner is not None and right[partner] == got[place]:
                self._take(partner, equals)
            elif equals and self._contents_identify:
                self._take(equals[0], equals)
            else:
                rest.append(place)
        for place in rest:
            self._settle(place, known.get(place))
        if self.whole:
            self.missing = sorted(self._free - {partner for _, partner, _ in self.faults})

    @cached_property
    def _search(self) -> _Search:
        return _Search(self.comparer, self.right, self.names)

    def _gaps(self, place: int, partner: int) -> dict[str, Gap]:
        right, got = self.right.samples[partner], self.got.samples[place]
        gaps = {
            name: self.comparer.gap(name, right.get(name), got.get(name)) for name in self.names
        }
        return {name: gap for name, gap in gaps.items() if gap}

    def _take(self, partner: int, equals: list[int]) -> None:
        """Use up the partner, or else one of the samples that are equal to it."""
        self.equal += 1
        while partner not in self._free and len(equals) > 1:
            partner = equals.pop()
        partner = equals[0] if equals and partner not in self._free else partner
        if partner in self._free:
            self._free.remove(partner)
        elif self.whole:
            self.repeated.append(partner)

    def _is_unkept(self, place: int, partner: int, names: list[str]) -> bool:
        right, got, comparer = self.right.samples[partner], self.got.samples[place], self.comparer
        return all(
            name in comparer.inexact and comparer.lacks_values(right.get(name), got.get(name))
            for name in names
        )

    def _equal_within_tolerance(self, place: int) -> int | None:
        if len(self.unpaired) + len(self.faults) >= ENOUGH_FAULTS + 16 * self.equal:
            return None
        close = self._search.candidates(self.got.samples[place])
        close.sort(key=lambda one: one not in self._free)
        return next((one for one in close if not self._gaps(place, one)), None)

    def _settle(self, place: int, partner: int | None) -> None:
        gaps = {} if partner is None else self._gaps(place, partner)
        if partner is not None and (not gaps or self._is_unkept(place, partner, list(gaps))):
            self.unkept += bool(gaps)
            self._take(partner, [])
        elif self._contents_identify and (equal := self._equal_within_tolerance(place)) is not None:
            self._take(equal, [])
        elif partner is not None:
            self.faults.append((place, partner, gaps))
        else:
            self.unpaired.append(place)

    @property
    def is_sound(self) -> bool:
        return not (self.faults or self.repeated or self.missing or (self.whole and self.unpaired))

    def complaint(self, title: str) -> str:
        """Say what differs. `title` is what the sentence calls the reference."""
        reference = self.comparer.reference
        sentences = [self._difference(title)] if self.faults else []
        if self.unpaired and (self.whole or not self.faults):
            sentences.append(self._strangers(title))
        is_explained = bool(sentences) and len(self.got.samples) == len(self.right.samples)
        if not is_explained:
            name = partial(name_of, reference, self.right)
            sentences += filter(None, [coverage_fault(self.missing, self.repeated, name, title)])
        return "; ".join(sentences) + ("" if self.got.role == "first" else ", in a later epoch")

    def strange_fields(self) -> list[str]:
        """Return the fields in which most of the unpaired samples have values of their own."""
        found = []
        for name in self.names:
            known = set(self.right.column(name))
            strange = sum(self.got.samples[one].get(name) not in known for one in self.unpaired)
            if 2 * strange > len(self.unpaired):
                found.append(name)
        return found

    def _strangers(self, title: str) -> str:
        count = f"{len(self.unpaired):,} of {len(self.got.samples):,} samples"
        example = name_of(self.comparer.contender, self.got, self.unpaired[0])
        if names := self.strange_fields():
            listed = " and ".join(f'"{name}"' for name in names[:3])
            return f"{listed} has values that {title} never gives, in {count}, such as {example}"
        return f"{count} are not among those of {title}, such as {example}"

    def worst_field(self) -> str:
        return Counter(name for _, _, gaps in self.faults for name in gaps).most_common(1)[0][0]

    def _difference(self, title: str) -> str:
        counts = Counter(name for _, _, gaps in self.faults for name in gaps)
        name = self.worst_field()
        faults = (fault for fault in self.faults if name in fault[2])
        place, partner, gaps = max(faults, key=lambda fault: fault[2][name].most)
        right, got = self.right.samples[partner].get(name), self.got.samples[place].get(name)
        expected, found = self.comparer.reference.shown(right), self.comparer.contender.shown(got)
        if expected and found:
            how = f"it is {found} in place of {expected}"
        elif not right or not got:
            how = "only one of the two has it"
        elif right.shape != got.shape:
            how = f"its shape is {got.shape} in place of {right.shape}"
        elif math.isinf(gaps[name].most):
            how = "it has other values"
        else:
            how = f"by up to {gaps[name].most:.3g}, and by {gaps[name].mean:.3g} on average"
        others = "".join(f', and "{other}" in {n:,}' for other, n in counts.most_common(3)[1:])
        sample = name_of(self.comparer.reference, self.right, partner)
        compared = self.equal + len(self.faults)
        return (
            f'"{name}" differs from {title}\'s in {counts[name]:,} of {compared:,} samples'
            f"{others}. In {sample}, {how}"
        )

    def admitting_tolerances(self) -> dict[str, str]:
        """Return the tolerances under which the epoch passes, if all its gaps could be rounding."""
        most: dict[str, Gap] = {}
        for place, partner, gaps in self.faults:
            for name, gap in gaps.items():
                values = self.right.samples[partner].get(name), self.got.samples[place].get(name)
                if not self.comparer.lacks_values(*values):
                    before = most.get(name, gap)
                    most[name] = Gap(max(before.most, gap.most), max(before.mean, gap.mean))
        if not all(self.comparer.could_be_rounding(name, gap) for name, gap in most.items()):
            return {}
        return {name: rounded_up(gap.most) for name, gap in most.items()}


def name_of(record: Record, epoch: Epoch, place: int) -> str:
    """Name a sample by its index, and by a text or number in which most samples differ."""
    sample, some = epoch.samples[place], epoch.samples[:256]
    telling = [
        name
        for name, value in sample.items()
        if (value.dtype == TEXT or (not epoch.indices and "int" in value.dtype))
        and record.shown(value)
        and 2 * len({one.get(name) for one in some}) > len(some)
    ]
    label = "".join(f" ({name} {record.shown(sample[name])})" for name in telling[:1])
    if epoch.indices:
        return f"sample {epoch.indices[place]}{label}"
    return f"the sample at place {place} of the epoch{label}"

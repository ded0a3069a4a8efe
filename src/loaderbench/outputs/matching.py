"""Going through one epoch of a contender, sample by sample, beside the reference's."""

import math
import shlex
from collections import Counter
from dataclasses import dataclass, field

from loaderbench.outputs import pairing
from loaderbench.outputs.distance import Gap, Ruler, rounded_up
from loaderbench.outputs.record import TEXT, Epoch, Record

ENOUGH_FAULTS = 32
"""Once so many samples have no equal anywhere, the others are not searched for."""


@dataclass
class Matching:
    """With `whole`, every sample has to have its equal. Otherwise only certain pairs are judged."""

    ruler: Ruler
    number: int
    names: list[str]
    whole: bool
    compared: int = 0
    faults: list[tuple[int, int, dict[str, Gap]]] = field(default_factory=list)
    """The sample's place in the contender's epoch and in the reference's, and how they differ."""
    repeated: list[int] = field(default_factory=list)
    missing: list[int] = field(default_factory=list)
    """These two are places in the reference's epoch."""
    extra: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.right = self.ruler.reference.epochs[self.number]
        self.got = self.ruler.contender.epochs[self.number]
        self._neighbours: pairing.Neighbourhood | None = None
        self._match()

    def _gaps(self, place: int, partner: int) -> dict[str, Gap]:
        right, got = self.right.samples[partner], self.got.samples[place]
        gaps = {name: self.ruler.gap(name, right.get(name), got.get(name)) for name in self.names}
        return {name: gap for name, gap in gaps.items() if gap}

    def _nearest(self, place: int, *, everywhere: bool) -> list[int]:
        if not self._neighbours:
            places = list(range(len(self.right.samples)))
            reference = self.ruler.reference
            self._neighbours = pairing.Neighbourhood(reference, self.right, places, self.names)
        sample = self.got.samples[place]
        return self._neighbours.nearest(self.ruler.contender, sample, everywhere=everywhere)

    def _match(self) -> None:
        right, got = self.right.contents(self.names), self.got.contents(self.names)
        equal = pairing.by_equality(right, got)
        if len(equal) == len(got) == len(right):
            self.compared = len(equal)
            return
        certain = pairing.across_loaders(
            self.ruler.reference, self.ruler.contender, self.number, self.names
        )
        if not self.whole:
            self.compared = len(certain)
            self._judge(certain)
            return
        self.compared = len(got)
        free = set(range(len(right))) - set(equal.values())
        for place in range(len(got)):
            if place not in equal:
                self._settle(place, certain.get(place), free)
        self.missing = sorted(free - {partner for _, partner, _ in self.faults})
        same_indices = self.got.indices and Counter(self.got.indices) == Counter(self.right.indices)
        if self.missing and same_indices and not self.faults:  # they were read, but came changed
            self._judge(pairing.by_index(self.right, self.got))

    def _judge(self, pairs: pairing.Pairs) -> None:
        found = ((place, partner, self._gaps(place, partner)) for place, partner in pairs.items())
        self.faults = [fault for fault in found if fault[2]]

    def _settle(self, place: int, partner: int | None, free: set[int]) -> None:
        gaps = self._gaps(place, partner) if partner is not None else None
        equals = [partner] if partner is not None and not gaps else []
        searches = (False, True) if len(self.faults) < ENOUGH_FAULTS else (False,) * (gaps is None)
        near: list[int] = []
        for everywhere in searches:
            if free.intersection(equals):
                break
            near = self._nearest(place, everywhere=everywhere)
            unused = (one for one in near if one in free and not self._gaps(place, one))
            if (found := next(unused, None)) is not None:
                equals = [found]
        if not equals and near and not self._gaps(place, near[0]):
            equals = near[:1]
        if equals and equals[0] in free:
            free.remove(equals[0])
        elif equals:
            self.repeated.append(equals[0])
        elif partner is not None and gaps:
            self.faults.append((place, partner, gaps))
        elif unused_near := [one for one in near if one in free]:
            self.faults.append((place, unused_near[0], self._gaps(place, unused_near[0])))
        else:
            self.extra.append(place)

    @property
    def is_sound(self) -> bool:
        return not (self.faults or self.repeated or self.missing or self.extra)

    def complaint(self, reference_name: str) -> str:
        """All but the advice on tolerances."""
        reference, contender = self.ruler.reference, self.ruler.contender
        sentences = []
        if self.faults:
            sentences.append(self._difference(reference_name))
        for places, record, epoch, what in (
            (self.missing, reference, self.right, f"of {reference_name} missing"),
            (self.repeated, reference, self.right, "repeated"),
            (self.extra, contender, self.got, f"that {reference_name} does not give"),
        ):
            if places and (not self.faults or len(self.got.samples) != len(self.right.samples)):
                examples = (name_of(record, epoch, place) for place in places[:3])
                count = f"{len(places):,} sample{'s' * (len(places) > 1)}"
                sentences.append(f"it has {count} {what}: {', '.join(dict.fromkeys(examples))}")
        return "; ".join(sentences) + (", in the second epoch" if self.number else "")

    def _difference(self, reference_name: str) -> str:
        counts = Counter(name for _, _, gaps in self.faults for name in gaps)
        name, count = counts.most_common(1)[0]
        faults = (fault for fault in self.faults if name in fault[2])
        place, partner, gaps = max(faults, key=lambda fault: fault[2][name].most)
        right, got = self.right.samples[partner].get(name), self.got.samples[place].get(name)
        expected, found = self.ruler.reference.shown(right), self.ruler.contender.shown(got)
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
        sample = name_of(self.ruler.reference, self.right, partner)
        return (
            f'"{name}" differs from {reference_name}\'s in {count:,} of {self.compared:,} samples'
            f"{others}. In {sample}, {how}"
        )


def admitting_options(matchings: list[Matching]) -> str:
    """The options under which these would pass, if all their faults are near misses."""
    most: dict[str, float] = {}
    for matching in matchings:
        for name, gap in (item for _, _, gaps in matching.faults for item in gaps.items()):
            most[name] = max(most.get(name, 0), gap.most)
    gaps = [gap for one in matchings for _, _, found in one.faults for gap in found.values()]
    if 10 * sum(gap.is_near for gap in gaps) < 9 * len(gaps) or math.inf in most.values():
        return ""
    return shlex.join(
        word for name in most for word in ("--tolerance", f"{name}={rounded_up(most[name])}")
    )


def name_of(record: Record, epoch: Epoch, place: int) -> str:
    """By its index, and by its text or number that is different for the most samples."""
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

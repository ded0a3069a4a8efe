"""A verdict says whether a contender gives its reference's data, and how that was shown."""

import math
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from loaderbench.check import (
    coupling,
    form,
    order,
    padding,
    pairing,
    pictures,
    ranges,
    split,
    tokens,
    variety,
)
from loaderbench.check.distance import Comparer
from loaderbench.check.distribution import Distribution, Outcome
from loaderbench.check.form import listed
from loaderbench.check.joined import unjoined
from loaderbench.check.matching import Matching
from loaderbench.check.profile import Keys, Profile, by_index, by_place
from loaderbench.check.record import Epoch, Record, Sample
from loaderbench.check.summaries import Summariser
from loaderbench.stored.schema import Checked

LEAST_EXPECTED_PAIRS = 12


@dataclass(frozen=True)
class Verdict:
    fault: str = ""
    checked: Checked | None = None
    remark: str = ""
    picture: bytes = b""
    """This PNG shows wrong images below the reference's."""
    admitting: Mapping[str, float] = field(default_factory=dict)
    """If the fault could be rounding, these tolerances admit it."""


class _Wrong(Exception):
    def __init__(self, fault: str, picture: bytes = b"") -> None:
        self.verdict = Verdict(fault, picture=picture)


class _NotShown(Exception):
    """Nothing was found wrong, but too little could be compared. The message says why."""


def _require(fault: str) -> None:
    if fault:
        raise _Wrong(fault)


def of_reference(record: Record) -> Verdict:
    """Judge a reference, which is right by definition unless its workers repeat each other."""
    record = unjoined(record)
    profile = Profile(padding.unpadded(record, padding.of_one_loader(record)))
    is_repeatable = all(map(profile.is_repeatable, record.fields))
    checked: Checked = "values" if is_repeatable else "distribution"
    return Verdict(split.fault(profile), checked, split.remark(profile))


def _comparable(reference: Record, contender: Record, names: list[str], title: str) -> list[Record]:
    """Return both records with each sample free of its batch: unjoined, and without padding."""
    sides = unjoined(reference), unjoined(contender)
    ours, theirs = map(padding.of_one_loader, sides)
    for name in (name for name in names if name in ours and name in theirs):
        if ours[name] != theirs[name]:
            raise _Wrong(
                f'"{name}" is padded with {theirs[name]}, and with {ours[name]} in {title}'
            )
    paddings = theirs | ours
    paddings |= padding.between(*sides, set(paddings))
    return [padding.unpadded(side, paddings) for side in sides]


class _Judgement:
    def __init__(
        self, reference: Record, contender: Record, tolerances: Mapping[str, float], title: str
    ) -> None:
        self.waived = [name for name in reference.fields if tolerances.get(name) == math.inf]
        self.names = [name for name in reference.fields if name not in self.waived]
        self.admits_any_order = tolerances.get(order.ORDER) == math.inf
        _require(form.fault(reference, contender, title))
        reference, contender = _comparable(reference, contender, self.names, title)
        if reference.drop_last and contender.drops_some:  # in other batches, it would drop some too
            reference = replace(reference, drops_some=True)
        self.right, self.got, self.title = Profile(reference), Profile(contender), title
        _require(split.fault(self.got))
        self.comparer = Comparer(reference, contender, tolerances)
        self.summariser = Summariser(reference, self.names)
        self.distribution = Distribution(self.right, self.got, self.summariser, tolerances, title)
        self.fixed = [name for name in self.names if name in self.right.fixed]
        self.drawn = [name for name in self.names if name not in self.fixed]
        self.whole = self.right.gives_all_samples and self.got.first.ended
        self.remarks: list[str] = []
        sides = self.right, self.got, self.summariser
        self.first_keys = pairing.shared_keys(*sides) or pairing.same_places(*sides)
        """These keys pair the first epochs, whose order is seeded."""
        is_shuffled = self.right.shuffles or self.got.shuffles
        self.keys = None if self.first_keys is by_place and is_shuffled else self.first_keys

    def _wrong(self, fault: str, name: str, pairs: list[tuple[Sample, Sample]]) -> _Wrong:
        shown = self.summariser.fields.get(name)
        return _Wrong(fault, pictures.side_by_side(self.comparer, shown, pairs) if shown else b"")

    def _match(self, epoch: Epoch, names: list[str], keys: Keys | None) -> Matching:
        whole = self.whole and epoch.ended
        return Matching(self.comparer, self.right.first, epoch, names, keys, whole)

    def _reject(self, matching: Matching) -> _Wrong:
        right, got = matching.right.samples, matching.got.samples
        fault = matching.complaint(self.title)
        if not matching.faults:
            name = next(iter(matching.strange_fields()), "")
            return self._wrong(fault, name, list(zip(right, got, strict=False)))
        if admitting := matching.admitting_tolerances():
            words = (w for one in admitting.items() for w in ("--tolerance", "=".join(one)))
            fault += f". That could be rounding, and {shlex.join(words)} admits it"
        name = matching.worst_field()
        pairs = [(right[a], got[b]) for b, a, gaps in matching.faults if name in gaps]
        wrong = self._wrong(fault, name, pairs)
        wrong.verdict = replace(
            wrong.verdict, admitting={n: float(t) for n, t in admitting.items()}
        )
        return wrong

    def _require_overlap(self, matching: Matching) -> None:
        """Demand of epochs that are not whole as many shared samples as the reference's share."""
        right, count = self.right, len(matching.got.samples)
        if matching.whole or not set(right.identifying) & set(matching.names):
            return
        if right.record.drops_some and right.first.ended and matching.got.ended:
            most = right.record.batch_samples * max(1, right.record.stream_workers)
            unseen = (right.record.length or 0) - len(set(right.first.indices))
            if len(matching.unpaired) > (unseen if right.first.indices else most):
                raise self._reject(matching)
        elif right.first.indices and right.second.indices and right.shuffles:
            met = set(right.first.indices)
            share = sum(index in met for index in right.second.indices) / len(right.second.indices)
            expected = share * count
            if expected >= LEAST_EXPECTED_PAIRS and matching.equal < expected / 8:
                raise self._reject(matching)

    def require_fixed_fields(self) -> int:
        """Compare in every epoch the fields that are not random, and return the pairs found."""
        if not self.fixed:
            return 0
        first = self._match(self.got.first, self.fixed, self.first_keys)
        later = (self._match(one, self.fixed, self.keys) for one in self.got.record.epochs[1:])
        for matching in (first, *later) if first.is_sound else (first,):
            if not matching.is_sound:
                raise self._reject(matching)
        self._require_overlap(first)
        return first.equal

    def _must_be_equal(self, name: str, matching: Matching) -> bool:
        """Tell whether a field that the reference draws anew has to be equal all the same."""
        right, got = self.right, self.got
        has_same_batches = self.first_keys and all(
            a == b
            for of in (self.first_keys, Epoch.batch_numbers)
            for a, b in zip(of(right.first), of(got.first), strict=False)
        )
        if has_same_batches and right.follows_from_its_batch(name):
            return True
        if not (self.first_keys and coupling.have_same_rng_states(right.record, got.record)):
            return False
        # A generator that draws its batches by hand has no samples that could be seeded apart.
        drew_its_batches = any(isinstance(key, tuple) for key in right.record.rng_marks)
        if drew_its_batches and has_same_batches and right.is_repeatable(name):
            differing = {one for _, _, gaps in matching.faults for one in gaps}
            if set(self.drawn) - differing and not right.keys:
                return True
        return coupling.is_coupled(right, got, self.first_keys, name)

    def _unequal_fields(self, matching: Matching) -> list[str]:
        """Return the random fields whose values are not shown to be equal in the first epoch."""
        if matching.is_sound and matching.equal and (self.first_keys or matching.whole):
            return []
        differing = {name for _, _, gaps in matching.faults for name in gaps}
        if strict := [n for n in self.drawn if n in differing and self._must_be_equal(n, matching)]:
            raise self._reject(self._match(self.got.first, self.fixed + strict, self.first_keys))
        return self.drawn

    def _repeats_alike(self) -> bool:
        """Tell whether the seeded samples are still the reference's after several epochs."""
        ours, theirs = self.right.record.having("repeat"), self.got.record.having("repeat")
        if not (ours and theirs):
            return False
        matching = Matching(self.comparer, ours[0], theirs[0], self.names, self.first_keys, False)
        return matching.is_sound and 2 * matching.equal > len(theirs[0].samples)

    def _distribution(self, names: list[str], *, same_source: bool = False) -> Outcome:
        outcome = self.distribution.compare(names, self.keys, same_source=same_source)
        if outcome.fault:
            raise self._wrong(outcome.fault, outcome.name, outcome.examples)
        return outcome

    def _require_order(self, *, counts: bool = True) -> None:
        sides = self.right, self.got
        if counts:
            _require(order.count_fault(*sides, self.title))
        if not self.whole:
            _require(order.balance_fault(*sides, self.names, self.title))
            _require(order.repeat_fault(*sides, self.title))
        if not self.admits_any_order:
            _require(order.shuffle_fault(*sides, self.title))

    def _passed_by_distribution(self, names: list[str], outcome: Outcome) -> Checked:
        if not outcome.sensitivity:
            raise _NotShown(
                "its values differ, and there were too few draws to compare their distribution. "
                "--set seconds=N allows more"
            )
        if not outcome.has_same_samples:
            raise _NotShown(
                f"none of its samples could be paired with one of {self.title}'s. Put each "
                "sample's index or name into the batch, or use a part of the data"
            )
        self.remarks.append(f"{listed(names)} passed by distribution, as its random draws differ.")
        self.remarks.append(outcome.sensitivity)
        return "distribution"

    def _other_packing(self, names: list[str]) -> Checked:
        for name in names:
            _require(tokens.packing_fault(self.right, self.got, name, self.title))
        self.whole = True
        self._require_order(counts=False)
        outcome = self._distribution(self.names, same_source=True)
        self.remarks.append(f"It has the tokens of {self.title}, in rows that break elsewhere.")
        self.remarks.append(outcome.sensitivity)
        return "distribution"

    def _other_draws(self, names: list[str], token_fields: list[str]) -> Checked:
        right, got = self.right.record, self.got.record
        same_source = False
        if token_fields:
            fault, same_source = tokens.source_of(self.right, self.got, token_fields, self.title)
            _require(fault)
        of_batches = [name for name in names if name in right.batch_fields | got.batch_fields]
        if of_batches and right.batch_samples != got.batch_samples:
            self._distribution([name for name in names if name not in of_batches])
            raise _NotShown(f"{listed(of_batches)} belongs to a whole batch, of another size")
        outcome = self._distribution(names, same_source=same_source)
        if token_fields:
            outcome.has_same_samples = same_source
        return self._passed_by_distribution(names, outcome)

    def _level(self) -> Checked:
        if not self.names:
            raise _NotShown("every field is waived")
        token_fields = [] if self.first_keys else tokens.fields_of(self.right, self.summariser)
        exact = self._match(self.got.first, self.names, self.first_keys)
        is_equal = exact.is_sound and exact.whole
        if not is_equal and tokens.is_whole_text(self.right, self.got, token_fields):
            return self._other_packing(token_fields)
        fixed_pairs = self.require_fixed_fields()
        unequal = self._unequal_fields(exact) if self.drawn else []
        for name in unequal:
            _require(ranges.fault(self.right.record, self.got.record, name, self.title))
        self._require_order()
        if self.right.keys or self.right.first.ended or not self.admits_any_order:
            _require(variety.fault(self.right, self.got, self.drawn, self.title))
        if unequal:
            level = self._other_draws(unequal, token_fields)
        elif not (exact.equal or fixed_pairs) or not (self.first_keys or self.whole):
            level = self._other_draws(self.names, token_fields)
        else:
            level = self._equal_values(exact)
        can_repeat = self.got.revisits or self.got.record.has_whole_draws
        if self.drawn and self.right.revisits and not (can_repeat or self.got.second.ended):
            raise _NotShown("no sample came twice, so its augmentation could be frozen")
        return level

    def _equal_values(self, matching: Matching) -> Checked:
        if self.drawn and not self._repeats_alike():
            self._distribution(self.drawn)
        elif matching.unpaired and self.first_keys is not by_index:
            # A sample that is changed has no equal field, and so has found no pair.
            _require(self.distribution.compare(self.names, None).fault)
            if token_fields := tokens.fields_of(self.right, self.summariser):
                _require(tokens.source_of(self.right, self.got, token_fields, self.title).fault)
        compared = matching.equal - matching.unkept
        if not self.whole or matching.unkept:
            self.remarks.append(f"The values of {compared:,} samples were compared.")
        return "values"

    def verdict(self) -> Verdict:
        try:
            level = self._level()
        except _NotShown as reason:
            level, self.remarks = "structure", [f"It is not shown to be right: {reason}."]
        self.remarks.append(split.remark(self.got))
        if self.waived:
            self.remarks.append(f"You waived {listed(self.waived)}, which was not compared.")
        if self.admits_any_order and order.shuffle_fault(self.right, self.got, self.title):
            self.remarks.append(f"You waived its order, which is less mixed than {self.title}'s.")
        return Verdict("", level, " ".join(filter(None, self.remarks)))


def judge(
    reference: Record, contender: Record, tolerances: Mapping[str, float], title: str
) -> Verdict:
    """Judge a contender's record. `title` is what the messages call the reference."""
    try:
        return _Judgement(reference, contender, tolerances, title).verdict()
    except _Wrong as wrong:
        return wrong.verdict


def fault_of_first_start(later: Record, first: Record, tolerances: Mapping[str, float]) -> str:
    """Say how a loader's first start differs from its later ones, which read what it left on disk.

    Of the first start there is one epoch, so only the fields that are not random are compared.
    """
    title = "its second start"
    if first.fingerprint() == later.fingerprint():
        return ""
    try:
        judgement = _Judgement(later, first, tolerances, title)
        _require(order.count_fault(judgement.right, judgement.got, title))
        judgement.require_fixed_fields()
    except _Wrong as wrong:
        return f"its first start gives other data than its second: {wrong.verdict.fault}"
    return ""

"""Whether a contender gives its reference's samples, and how far that could be checked."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from loaderbench.outputs import pairing
from loaderbench.outputs.distance import Ruler
from loaderbench.outputs.habits import Habits
from loaderbench.outputs.matching import Matching, admitting_options
from loaderbench.outputs.padding import unpadded
from loaderbench.outputs.record import TEXT, Record
from loaderbench.stored.schema import Checked

MANY_REPEATS = 0.1
LEAST_TO_JUDGE_REPEATS = 32


@dataclass(frozen=True)
class Verdict:
    fault: str = ""
    checked: Checked | None = None
    remark: str = ""


def _listed(names: Iterable[str]) -> str:
    quoted = [f'"{name}"' for name in names]
    return ", ".join(quoted[:6]) + (f" and {len(quoted) - 6} more" if quoted[6:] else "")


def _form(record: Record, name: str) -> tuple[set[str], set[tuple[int, ...]]]:
    values = [value for epoch in record.epochs for value in epoch.column(name) if value]
    return {v.dtype for v in values}, {v.shape for v in values if v.dtype != TEXT}


def _form_fault(reference: Record, contender: Record, title: str) -> str:
    hint = "`canonical(batch)` can bring both to one form"
    every = [
        set(record.fields).intersection(*record.epochs[0].samples)
        for record in (reference, contender)
    ]
    if every[0] - set(contender.fields) or every[1] - set(reference.fields):
        return (
            f"its fields are {_listed(contender.fields)}, and those of {title} are "
            f"{_listed(reference.fields)}. {hint}"
        )
    for name in (name for name in reference.fields if name in every[0] & every[1]):
        (right_types, right_shapes), (types, shapes) = (
            _form(r, name) for r in (reference, contender)
        )
        if right_types.isdisjoint(types):
            return f'"{name}" is {min(types)}, and {min(right_types)} in {title}. {hint}'
        ranks = {len(shape) for shape in right_shapes}
        other_rank = [shape for shape in shapes if ranks and len(shape) not in ranks]
        both_constant = len(shapes) == len(right_shapes) == 1
        is_per_sample = name not in reference.batch_fields | contender.batch_fields
        if is_per_sample and (other_rank or (both_constant and shapes != right_shapes)):
            shape = min(other_rank or shapes)
            return f'a sample\'s "{name}" has the shape {shape}, and {min(right_shapes)} in {title}'
    return ""


def own_fault(record: Record) -> str:
    """What is wrong with a loader whatever its reference."""
    if Habits(record).is_unsplit:
        return (
            f"each of its {record.stream_workers} workers yields the whole iterable Dataset, "
            "so every sample is repeated. Split it by get_worker_info()"
        )
    return ""


def of_reference(record: Record) -> Verdict:
    """It is compared with its own second epoch."""
    habits = Habits(unpadded(record, record)[0])
    if unsteady := [name for name in record.fields if name not in habits.repeatable]:
        remark = (
            f"Seeding does not make {_listed(unsteady)} repeat, so only structure is checked there."
        )
        return Verdict(own_fault(record), "structure", remark)
    return Verdict(own_fault(record), "values")


class _Judgement:
    def __init__(
        self, reference: Record, contender: Record, tolerances: Mapping[str, float], title: str
    ) -> None:
        self.reference, self.contender = unpadded(reference, contender)
        self.right, self.got = Habits(self.reference), Habits(self.contender)
        self.ruler, self.title = Ruler(self.reference, self.contender, tolerances), title
        self.whole = self.right.gives_all_samples and self.got.first.ended
        self.names = [name for name in reference.fields if tolerances.get(name) != math.inf]

    def _draws_alike(self) -> bool:
        """Whether each sample advanced the generators as far, from the same seed."""
        right, got = self.reference.draws, self.contender.draws
        common = right.keys() & got.keys()
        pairs = pairing.by_index(self.right.first, self.got.first)
        names = sorted(self.right.fixed)
        first, second = self.right.first.contents(names), self.got.first.contents(names)
        # A sample's seed follows from its index, so the two must number their samples alike.
        numbered_alike = 2 * sum(first[a] == second[b] for b, a in pairs.items()) >= len(pairs)
        return bool(common) and numbered_alike and all(right[i] == got[i] for i in common)

    def _comparable(self) -> list[str]:
        seeded = self.right.repeatable & self.got.repeatable if self._draws_alike() else set()
        return [name for name in self.names if name in self.right.fixed | seeded]

    def _count_fault(self) -> str:
        right, got = len(self.right.first.samples), len(self.got.first.samples)
        slack = 0
        if not self.right.gives_all_samples:  # `drop_last` leaves out up to a batch of each worker
            both = self.reference, self.contender
            slack = max(one.batch_samples * max(1, one.stream_workers) for one in both) - 1
        ends_early = self.got.first.ended and got < right - slack
        ends_late = self.right.first.ended and self.got.first.ended and got > right + slack
        if ends_early or ends_late:
            more = "" if self.right.first.ended else "over "
            return f"an epoch has {got:,} samples, and one of {self.title} has {more}{right:,}"
        lengths = self.reference.length, self.contender.length
        both_cut = not (self.right.first.ended or self.got.first.ended)
        if both_cut and all(lengths) and lengths[0] != lengths[1]:
            return (
                f"an epoch has {lengths[1]:,} samples, and one of {self.title} has {lengths[0]:,}"
            )
        among = min(right, got)
        if among >= LEAST_TO_JUDGE_REPEATS and not self.whole:
            share = self.got.repeated_share(among)
            if share > MANY_REPEATS and not self.right.repeated_share(among):
                return f"{share:.0%} of its first {among:,} samples are repeated"
        return ""

    def _frozen_fault(self) -> str:
        """As when the augmented samples are cached."""
        frozen = [
            n for n in self.names if n in self.got.fixed & self.right.repeatable - self.right.fixed
        ]
        if frozen and not self.contender.is_rebuilt and not any(self.contender.draws.values()):
            return (
                f"{_listed(frozen)} is the same in every epoch, where {self.title} draws it anew. "
                "Is an augmentation missing, or is its result cached?"
            )
        return ""

    def _matchings(self, names: list[str]) -> list[Matching]:
        """The second epoch shows a cache that its reader damages."""
        again = [name for name in names if name in self.right.repeatable]
        whole_again = self.whole and self.contender.epochs[1].ended
        matchings = [Matching(self.ruler, 0, names, self.whole)] if names else []
        return matchings + ([Matching(self.ruler, 1, again, whole_again)] if again else [])

    def verdict(self) -> Verdict:
        names, comparable = self.names, self._comparable()
        matchings = self._matchings(names)
        first = matchings[0] if matchings else None
        agrees_at_first = first and first.is_sound and first.compared
        if not agrees_at_first and comparable != names:
            names, matchings = comparable, self._matchings(comparable)
        if faulty := [matching for matching in matchings if not matching.is_sound]:
            options = admitting_options(faulty)
            advice = f". If that is only rounding, {options} admits it" if options else ""
            return Verdict(faulty[0].complaint(self.title) + advice)
        if fault := self._count_fault() or self._frozen_fault():
            return Verdict(fault)
        return self._passed(names, matchings[0].compared if matchings else 0)

    def _passed(self, names: list[str], compared: int) -> Verdict:
        remarks = []
        unchecked = [name for name in self.reference.fields if name not in names or not compared]
        if names and not compared:
            remarks.append(
                f"Only its structure was checked: it has no sample in common with {self.title}."
            )
        elif unchecked:
            why = "it draws its random numbers in another way"
            if not set(unchecked) <= self.right.repeatable:
                why = f"seeding does not make them repeat in {self.title}"
            if not set(unchecked) & set(self.names):
                why = "their tolerance has no bound"
            remarks.append(f"Only the structure of {_listed(unchecked)} was checked, as {why}.")
        if compared and not self.whole:
            remarks.append(
                f"{compared:,} samples were compared, so a missing one may have gone unseen."
            )
        if self.ruler.used_sketches:
            remarks.append("Some samples were compared by the means of their parts, to save disk.")
        if self.whole and self.right.shuffles and self.got.repeatable and not self.got.shuffles:
            remarks.append(f"Its order is the same in every epoch, where {self.title} shuffles.")
        return Verdict("", "structure" if unchecked else "values", " ".join(remarks))


def judge(
    reference: Record, contender: Record, tolerances: Mapping[str, float], title: str
) -> Verdict:
    """`title` is what the messages call the reference."""
    if fault := own_fault(contender) or _form_fault(reference, contender, title):
        return Verdict(fault)
    return _Judgement(reference, contender, tolerances, title).verdict()

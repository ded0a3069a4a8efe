"""This module compares two loaders that draw other random numbers, by their summaries.

Where both know their samples by the same keys, each sample's draws are compared with its own.
Otherwise the means of whole epochs are, in which the differences between samples cancel.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from loaderbench.check import draws, paired, unpaired
from loaderbench.check.findings import Sides, complaint, plainness
from loaderbench.check.profile import Keys, Profile
from loaderbench.check.record import Sample
from loaderbench.check.summaries import Summariser

LEAST_DRAWS = 96
"""Fewer draws on a side show too little for a pass."""
OTHER_PART = 0.3
"""Two shuffled parts of the same data are taken to differ by up to this share of that spread."""
OTHER_END = 3
"""The starts of two unshuffled epochs are taken to differ by up to this many spreads."""


@dataclass
class Outcome:
    fault: str = ""
    name: str = ""
    """The fault lies in this field."""
    sensitivity: str = ""
    """This sentence says how small a difference would have shown. It is empty for too few draws."""
    has_same_samples: bool = False
    """This is true if the draws are known to come from the same samples on both sides."""
    examples: list[tuple[Sample, Sample]] = field(default_factory=list)


@dataclass
class Distribution:
    right: Profile
    got: Profile
    summariser: Summariser
    tolerances: Mapping[str, float]
    title: str

    def compare(self, names: list[str], keys: Keys | None, *, same_source: bool = False) -> Outcome:
        """Compare the fields `names`. With `same_source`, both are known to read the same data."""
        right, got = self.right, self.got
        chosen = draws.of_shared_samples(right, got, keys) if keys else ([], [])
        is_paired = len(chosen[0]) >= LEAST_DRAWS
        if not is_paired:
            chosen = draws.of_whole_epochs(right), draws.of_whole_epochs(got)
        is_whole = not is_paired and all(chosen) and not same_source
        if not (is_paired or is_whole):
            chosen = draws.of_any_samples(right), draws.of_any_samples(got)
        if not all(chosen):
            return Outcome()
        records = right.record, got.record
        columns, sides = draws.summarised(self.summariser, *zip(records, chosen, strict=True))
        examples = [(a.sample, b.sample) for a, b in zip(*chosen, strict=False)]
        examples = examples[:: len(examples) // 4 + 1]
        comparison = Sides(columns, sides, self.summariser, self.tolerances)
        has_same_samples = is_paired or is_whole or same_source
        if is_paired:
            found = paired.findings(comparison)
        else:
            is_shuffled = right.shuffles and got.shuffles
            slack = 0 if has_same_samples else OTHER_PART if is_shuffled else OTHER_END
            labels = [name for name in right.labels if name in self.summariser.fields]
            found = unpaired.findings(comparison, labels, whole=is_whole, slack=slack)
        findings = [one for one in found if {one.summary.field, one.summary.other} & set(names)]
        if findings:
            name = min(findings, key=plainness).summary.field
            return Outcome(complaint(findings, self.title), name, examples=examples)
        is_enough = min(map(len, chosen)) >= LEAST_DRAWS
        sensitivity = comparison.sensitivity(names) if is_enough else ""
        return Outcome("", "", sensitivity, has_same_samples)

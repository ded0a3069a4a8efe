from collections.abc import Iterator

from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence

MAY_BE_MEANT = (
    "# Unless you mean to evaluate on training data, leave these out of the training set."
)


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for found in evidence.shared_samples:
        examples = ", ".join(map(str, found.examples))
        text = (
            f"{found.shared:,} of its {found.evaluated:,} samples are also trained on, in "
            f"{found.training}. Among them are the indices {examples}"
        )
        if found.shared < found.evaluated:
            yield Sighting(found.evaluation, text)
        else:
            yield Sighting(found.evaluation, text, "info", fix=MAY_BE_MEANT)


CAUSE = Cause(
    id="split-overlap",
    symptom="Validation looks too good",
    mechanism="evaluation samples are also trained on",
    remedy="Split once, with a seed",
    fix=(
        "generator = torch.Generator().manual_seed(0)\n"
        "train, test = random_split(dataset, [0.8, 0.2], generator)  # both from one call"
    ),
    detect=detect,
)

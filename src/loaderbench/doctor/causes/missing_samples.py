from collections.abc import Iterator

from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence

MOST_COVERED = 0.9


def detect(evidence: Evidence) -> Iterator[Sighting]:
    """Report samples that reach no rank, from the loader's length, so that no epoch has to end."""
    for ranks in evidence.rank_groups:
        facts = ranks[0].facts
        if not (facts.splitter and facts.batch_size and facts.batches):
            continue
        world = max(facts.world_size, len(ranks))
        reached = world * facts.batches * facts.batch_size
        if reached + world * facts.batch_size > MOST_COVERED * facts.length:
            continue
        text = f"{world} ranks read {reached:,} of {facts.length:,} samples in an epoch"
        if facts.split_again_by:
            text += f", because a {facts.split_again_by} splits its share once more"
            fix = f"DataLoader(..., shuffle=True)  # without the {facts.splitter}"
        else:
            text += f", and it divides by {facts.replicas}"
            fix = f"{facts.splitter}(dataset)  # of the loader's own Dataset, with no num_replicas"
        yield Sighting(f"the {facts.splitter} of {ranks[0].name}", text, fix=fix)


CAUSE = Cause(
    id="missing-samples",
    symptom="Epochs are too short, and the model learns less",
    mechanism="part of the data reaches no rank",
    remedy="Split the data once",
    fix="DataLoader(..., shuffle=True)",
    detect=detect,
)

from collections.abc import Iterator

from loaderbench.check import account_text
from loaderbench.doctor import accounts
from loaderbench.doctor.agent.schema import LoaderFacts
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence

SPLIT_ONCE = """\
# Split the data by rank and by worker in one place only, and give each worker a shard.
# If the length is wrong instead, correct __len__."""
SAMPLER_LEAVES_OUT = "# Unless that is meant, let the samplers of all ranks cover the Dataset."


def _of_a_splitter(facts: LoaderFacts, text: str) -> Sighting:
    if facts.split_again_by:
        text += f". A {facts.split_again_by} splits its share once more"
        fix = f"DataLoader(..., shuffle=True)  # without the {facts.splitter}"
    else:
        text += f". It divides by {facts.replicas}, and the job's size is {facts.world_size}"
        fix = f"{facts.splitter}(dataset)  # of the whole Dataset, with no num_replicas"
    return Sighting(f"the {facts.splitter} of {facts.name}", text, fix=fix)


def _by_length(facts: LoaderFacts) -> Iterator[Sighting]:
    """Report a loader that is too short for its Dataset, where its sampler was not read."""
    step = facts.world_size * (facts.batch_size or 0)
    if facts.splitter and step and facts.batches and (facts.batches + 1) * step < facts.length:
        text = f"an epoch has at most {facts.batches * step:,} of {facts.length:,} samples"
        yield _of_a_splitter(facts, text)


def detect(evidence: Evidence) -> Iterator[Sighting]:
    epoch = accounts.of_training(evidence)
    counted = epoch.ranks[0].name if epoch and epoch.account.missing is not None else ""
    for loader, *_ in evidence.rank_groups:
        if loader.name != counted:
            yield from _by_length(loader.facts)
    if not (epoch and epoch.account.has_lost):
        return
    loader, text = epoch.ranks[0], account_text.coverage(epoch.account)
    text = text[0].lower() + text[1:]
    if loader.facts.splitter:
        yield _of_a_splitter(loader.facts, text)
    elif loader.facts.iterable:
        text += ". The total is the length that the Dataset declares"
        yield Sighting(f"{loader.facts.dataset}, in {loader.place}", text, fix=SPLIT_ONCE)
    elif loader.facts.world_size > 1:
        where = f"the {loader.facts.sampler} of {loader.name}"
        yield Sighting(where, text, "info", fix=SAMPLER_LEAVES_OUT)


CAUSE = Cause(
    id="missing-samples",
    symptom="Epochs are too short, and the model learns less",
    mechanism="part of the data reaches no rank",
    remedy="Split the data once",
    fix="DataLoader(..., shuffle=True)",
    detect=detect,
    follows_from=("duplicate-samples",),
)

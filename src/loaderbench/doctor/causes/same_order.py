from collections.abc import Iterator

from loaderbench.doctor.agent.schema import SameOrder
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence

TORCHS_SHUFFLES = ("RandomSampler", "SubsetRandomSampler", "WeightedRandomSampler")
SEED_ONCE = """\
# Seed once, before the first epoch. Or where each epoch sets its own seed, let that differ:
torch.manual_seed(seed + epoch)  # and likewise for a generator that the loader is given"""
DRAW_ANEW = "# Unless this order is meant, shuffle the indices anew each time that an epoch begins."


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for loader in evidence.loaders:
        if not (repeats := len(loader.all(SameOrder))):
            continue
        sampler = loader.facts.splitter or loader.facts.sampler
        text = f"its sampler ({sampler}) began {repeats + 1} epochs with the same indices"
        if loader.facts.shuffles and (loader.facts.splitter or "Distributed" in sampler):
            yield Sighting(loader.name, text)
        elif sampler in TORCHS_SHUFFLES:  # one repeat may be an epoch that was resumed
            yield Sighting(loader.name, text, "problem" if repeats > 1 else "info", fix=SEED_ONCE)
        else:
            yield Sighting(loader.name, text, "info", fix=DRAW_ANEW)


CAUSE = Cause(
    id="same-order",
    symptom="Every epoch has the same order",
    mechanism="`DistributedSampler` never gets `set_epoch`, or each epoch has the same seed",
    remedy="Call it, or seed once",
    fix=("for epoch in range(epochs):\n    sampler.set_epoch(epoch)"),
    detect=detect,
)

from collections.abc import Iterator

from loaderbench.doctor.agent.schema import Abandoned
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence
from loaderbench.doctor.severity import NOTABLE, severity_of

ONE_ITERATOR = """\
def forever(loader):
    while True:
        yield from loader

batches = forever(loader)  # once, before the loop
batch = next(batches)  # in place of next(iter(loader))"""


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for loader in evidence.loaders:
        counts, starting = loader.counts, loader.share(lambda c: c.lost_to_starts)
        each = counts.start_s / max(1, counts.epochs)
        if (abandoned := loader.all(Abandoned)) and starting >= NOTABLE:
            text = (
                f"it has made {counts.epochs:,} iterators for {counts.batches:,} batches. Each "
                f"takes {each * 1e3:.0f} ms to its first batch, {starting:.0%} of the time"
            )
            yield Sighting(abandoned[0].line, text, severity_of(starting), fix=ONE_ITERATOR)
        elif loader.facts.workers and not loader.facts.persistent and counts.epochs > 1:
            # The first batch of an epoch has to be drawn and made, also by workers that live on.
            first_batch_s = loader.fetch_per_batch + counts.first_draw_s / counts.epochs
            share = starting * max(0, 1 - first_batch_s / each)
            if share >= NOTABLE and share * loader.main.span >= 1:
                text = (
                    f"restarting its workers takes {each:.2f} s an epoch, {share:.0%} of the time"
                )
                yield Sighting(loader.name, text, severity_of(share))


CAUSE = Cause(
    id="worker-restart",
    symptom="A pause before each epoch",
    mechanism="workers start anew in each epoch, or for each `next(iter(loader))`",
    remedy="`persistent_workers=True`, or one iterator",
    fix=("DataLoader(..., persistent_workers=True)"),
    detect=detect,
    follows_from=("slow-sampler",),
    comparison="`start-method`",
)

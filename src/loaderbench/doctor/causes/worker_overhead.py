from collections.abc import Iterator

from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.causes import oversubscription, slow_line, slow_sampler
from loaderbench.doctor.evidence import BOTTLENECK, Evidence
from loaderbench.doctor.severity import NOTABLE


def detect(evidence: Evidence) -> Iterator[Sighting]:
    if oversubscription.is_crowded(evidence):
        return
    for loader in evidence.loaders:
        share, facts = loader.share(lambda counts: counts.lost_to_waits), loader.facts
        wait, work, each = loader.wait_per_batch, loader.fetch_per_batch, loader.fetch_per_sample
        if share < NOTABLE or loader.counts.batches < 50 or not work:
            continue
        if slow_line.of_loader(loader, evidence) or slow_sampler.share_of(loader) or facts.threads:
            continue
        cheap = each < slow_line.CHEAP_SAMPLE_S
        if facts.workers and wait > work:
            yield Sighting(
                loader.name,
                f"the script waits {wait * 1e3:.2f} ms for a batch that a worker makes in "
                f"{work * 1e3:.2f} ms, and waiting is {share:.0%} of its time",
                "problem" if share >= BOTTLENECK else "info",
                fix="DataLoader(..., num_workers=0)  # without the arguments that need workers",
            )
        elif cheap and (facts.batch_size or 1) >= 64 and not facts.fetches_batches:
            text = f"a sample takes {each * 1e6:.0f} µs, yet fetching is {share:.0%} of the time"
            yield Sighting(loader.name, text, "problem" if share > 0.8 else "info")


CAUSE = Cause(
    id="worker-overhead",
    symptom="The GPU waits for data",
    mechanism="samples are too cheap for workers",
    remedy="No workers, and a whole batch in each call",
    fix=(
        "# For a Dataset that takes a list of indices, as TensorDataset does, even in a Subset:\n"
        "batches = BatchSampler(RandomSampler(dataset), batch_size, drop_last=False)\n"
        "loader = DataLoader(dataset, sampler=batches, batch_size=None)"
    ),
    detect=detect,
    comparison="`metadata` (`batched`)",
)

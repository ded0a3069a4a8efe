from collections import Counter
from collections.abc import Iterator

from loaderbench.doctor.agent.schema import EpochEnd, Fetch, Rows, StreamRows
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence, Loader

LEAST_COMMON = 48
"""Two workers must share this many samples, more than 2% of repeats in each would explain."""
SPLIT_BY_RANK = """\
def __iter__(self):  # of {}
    info = torch.utils.data.get_worker_info()
    worker, workers = (info.id, info.num_workers) if info else (0, 1)
    start, step = self.rank * workers + worker, self.world_size * workers  # note both in __init__
    return itertools.islice(self.samples(), start, None, step)"""
SAMPLER = """\
sampler = torch.utils.data.DistributedSampler(dataset)
loader = DataLoader(dataset, sampler=sampler, ...)  # without shuffle=True
sampler.set_epoch(epoch)  # before each epoch"""


def _overlap(seen: list[list[int]]) -> tuple[int, int]:
    """Count the samples that the first two lists share, and those in the shortest list.

    One that repeats samples itself draws with replacement, which explains any overlap.
    """
    if len(seen) < 2 or any(len(rows) < 16 or len(set(rows)) < 0.98 * len(rows) for rows in seen):
        return 0, 0
    return len({*seen[0]} & {*seen[1]}), min(map(len, seen))


def between_workers(loader: Loader) -> Iterator[Sighting]:
    for generation in loader.generations[:1]:
        starts = Counter(tuple(f.fingerprint for f in w.all(Fetch)[:2]) for w in generation)
        for start, workers in starts.items():
            if workers > 1 and len(set(start) - {""}) == 2:  # constant data proves nothing
                text = f"{workers} workers began with the same two batches"
                yield Sighting(loader.facts.dataset, text)
                return
        seen = [[one for rows in w.all(StreamRows) for one in rows.hashes] for w in generation]
        if seen := [rows for rows in seen if rows]:
            common, count = _overlap(seen)
            # An endless stream that draws at random needs no split.
            if common >= (LEAST_COMMON if loader.all(EpochEnd) else max(LEAST_COMMON, count / 2)):
                text = f"two workers both yielded {common:,} of their first {count:,} samples"
                yield Sighting(loader.facts.dataset, text)


def _between_ranks(ranks: list[Loader]) -> Iterator[Sighting]:
    seen = [[one for rows in rank.all(Rows) for one in rows.hashes] for rank in ranks[:2]]
    facts, (common, count) = ranks[0].facts, _overlap(seen)
    by_chance = count / facts.length if facts.length and facts.shuffles else 1
    if common >= max(8 + facts.world_size, count * by_chance / 2):
        text = f"two ranks both got {common:,} of their first {count:,} samples"
        fix = SPLIT_BY_RANK.format(facts.dataset) if facts.iterable else SAMPLER
        yield Sighting(f"{facts.dataset}, in {ranks[0].place}", text, fix=fix)


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for loader in evidence.loaders:
        yield from between_workers(loader)
    # Only the training loader: each rank may well validate on everything.
    if groups := evidence.rank_groups:
        yield from _between_ranks(max(groups, key=lambda ranks: ranks[0].counts.batches))


CAUSE = Cause(
    id="duplicate-samples",
    symptom="Epochs are too long, and the model overfits",
    mechanism="the data is not split between workers or ranks",
    remedy="Split it by `get_worker_info()`, or by `DistributedSampler`",
    fix=(
        "def __iter__(self):\n"
        "    info = torch.utils.data.get_worker_info()\n"
        "    start, step = (info.id, info.num_workers) if info else (0, 1)\n"
        "    return itertools.islice(self.samples(), start, None, step)"
    ),
    detect=detect,
)

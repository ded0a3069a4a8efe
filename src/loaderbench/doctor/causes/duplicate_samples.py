from collections.abc import Iterator

from loaderbench.check import account_text
from loaderbench.doctor import accounts
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence, Loader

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
BY_ARGUMENT = {
    "seed": "{}(dataset, seed=0)  # one seed for all ranks, which then cut up the same shuffle",
    "epoch": "sampler.set_epoch(epoch)  # of {}, with the same number on every rank",
}
OWN_RANK = "{}(dataset)  # without rank= and num_replicas=, which it takes from the process group"
SAME_SUBSET = """\
# Make the same Subset on every rank. For random_split, seed its generator:
random_split(dataset, lengths, generator=torch.Generator().manual_seed(0))"""
SAME_SHUFFLE = """\
# If each rank takes its share of a shuffled list, shuffle that with one seed on all ranks:
random.Random(seed + epoch).shuffle(shards)"""


def between_workers(loader: Loader) -> Iterator[Sighting]:
    is_shared_out = loader.facts.iterable and loader.facts.workers > 1
    if is_shared_out and (epoch := accounts.by_batches([loader])) and epoch.account.has_overlap:
        yield Sighting(loader.facts.dataset, _text(epoch))


def _text(epoch: accounts.Epoch) -> str:
    text = account_text.coverage(epoch.account)
    return text[0].lower() + text[1:]


def _cause_and_fix(epoch: accounts.Epoch) -> tuple[str, str]:
    """Return a sentence on why the ranks overlap, where their loaders show that, and the fix."""
    ranks, facts = epoch.ranks, epoch.ranks[0].facts
    if facts.iterable:
        fix = SPLIT_BY_RANK.format(facts.dataset)
        return "", fix if epoch.account.repeats == "copies" else f"{SAME_SHUFFLE}\n{fix}"
    if not facts.splitter:
        if facts.draws_by_chance:
            return "", "generator=torch.Generator().manual_seed(seed + rank)  # for the sampler"
        return "", SAMPLER
    for name, fix in BY_ARGUMENT.items():
        if len({one.facts.split_by.get(name) for one in ranks}) > 1:
            why = f". Each rank gives its {facts.splitter} another {name}"
            return why, fix.format(facts.splitter)
    if len({one.facts.split_by.get("rank") for one in ranks}) < len(ranks):
        why = f". Several ranks give their {facts.splitter} the same rank"
        return why, OWN_RANK.format(facts.splitter)
    if facts.wrappers:
        return ". The ranks hold different Subsets", SAME_SUBSET
    return "", f"# Let {facts.splitter} draw only from a generator that all ranks seed alike."


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for loader in evidence.loaders:
        yield from between_workers(loader)
    # Only the training loader: each rank may well validate on everything.
    epoch = accounts.of_training(evidence)
    if epoch and epoch.account.has_overlap and epoch.account.between == "ranks":
        why, fix = _cause_and_fix(epoch)
        loader = epoch.ranks[0]
        yield Sighting(f"{loader.facts.dataset}, in {loader.place}", _text(epoch) + why, fix=fix)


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

from collections import Counter
from collections.abc import Iterator

from loaderbench.doctor import names
from loaderbench.doctor.agent.schema import Fetch
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence, Loader, Process


def _fix(loader: Loader, owner: str, reseed: str) -> str:
    target = names.expression(owner)
    if owner.startswith(f"{loader.facts.dataset}."):
        target = "info" + ".dataset" * (1 + loader.facts.wrappers) + target.removeprefix("self")
    elif " in " not in owner:  # it is inside another Dataset, by a way that was not recorded
        target = f"your_{names.scope(owner)}{target.removeprefix('self')}"
    return (
        "def seed_worker(_):\n"
        "    info = torch.utils.data.get_worker_info()\n"
        "    seed = info.seed % 2**32\n"
        f"    {target}{reseed}\n"
        "DataLoader(..., worker_init_fn=seed_worker)"
    )


def _repeated(workers: list[Process]) -> Iterator[tuple[str, Fetch]]:
    """Yield the RNGs whose state changes between fetches, and does so alike in two workers."""
    fetches = [one for one in (worker.all(Fetch) for worker in workers) if len(one) > 1]
    courses = Counter(
        (name, state, second.generators.get(name))
        for first, second, *_ in fetches
        for name, state in first.generators.items()
    )
    for (name, state, next_state), count in courses.items():
        if count > 1 and state != next_state:
            yield name, next(one[0] for one in fetches if name in one[0].generators)


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for loader in (one for one in evidence.loaders if one.generations):
        workers, who = loader.generations[0], "the workers"
        if loader.facts.workers == 1 and loader.facts.shuffles:
            workers, who = loader.workers[:2], "the workers of two epochs"
        for name, fetch in _repeated(workers):
            owner, kind, reseed = fetch.owners.get(name, (name, "", ""))
            text = f"{who} drew from it, and had the same state after each batch"
            fix = _fix(loader, owner, reseed) if reseed else ""
            yield Sighting(f"{owner}, a {kind}" if kind else owner, text, fix=fix)


CAUSE = Cause(
    id="repeated-random",
    symptom="Augmentations repeat",
    mechanism="workers hold copies of one generator",
    remedy="Reseed it in `worker_init_fn`",
    fix=(
        "def seed_worker(_):\n"
        "    info = torch.utils.data.get_worker_info()\n"
        "    info.dataset.rng = np.random.default_rng(info.seed)\n"
        "DataLoader(..., worker_init_fn=seed_worker)"
    ),
    detect=detect,
)

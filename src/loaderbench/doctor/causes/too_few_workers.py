import math
from collections.abc import Iterator

from loaderbench.doctor.agent.schema import Abandoned
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.causes import duplicate_samples, in_flight, slow_line, slow_sampler
from loaderbench.doctor.evidence import Evidence, Loader
from loaderbench.doctor.severity import NOTABLE, severity_of

LEAST_FETCH_S = 0.003
"""Below this time per batch, sending it from a worker costs about as much as making it."""
MOST_WORKERS = 32


def _enough(loader: Loader, evidence: Evidence) -> int:
    """Return how many workers feed the script's step, as far as the cores and /dev/shm allow."""
    ranks = len(evidence.mains)
    on_cpu = 1 - loader.blocked_share if not loader.facts.threads else 0
    by_cores = evidence.cores / ranks / max(on_cpu, 1e-3)
    by_need = loader.fetch_per_batch / max(loader.step_s, 1e-6)
    room = in_flight.NEARLY_FULL * (evidence.free_shm or evidence.free_ram) / ranks
    by_room = (room / max(loader.batch_bytes, 1) - 2) / (loader.facts.prefetch or 2)
    return min(math.ceil(by_need), int(by_cores), int(by_room), MOST_WORKERS)


def detect(evidence: Evidence) -> Iterator[Sighting]:
    idle = evidence.cores - evidence.runnable_threads
    for loader in evidence.loaders:
        facts, share = loader.facts, loader.share(lambda counts: counts.lost_to_waits)
        has, enough = facts.workers or facts.threads, _enough(loader, evidence)
        is_cheap = loader.fetch_per_batch < max(LEAST_FETCH_S, loader.wait_per_batch)
        if share < NOTABLE or is_cheap or enough <= has or loader.all(Abandoned):
            continue
        if slow_sampler.share_of(loader):
            continue
        if any(duplicate_samples.between_workers(loader)):  # more would only repeat more
            continue
        slow = slow_line.of_loader(loader, evidence)
        if (
            slow and slow[0] in slow_line.AVOIDABLE
        ) or loader.fetch_per_sample < 3 * slow_line.CHEAP_SAMPLE_S:
            continue
        if loader.blocked_share > 0.5:
            why = f"{loader.blocked_share:.0%} of that is waiting, as for a disk or a network"
        elif idle >= 0.6 and (evidence.runnable_threads or loader.main.span > 2.5):
            why = f"{idle:.1f} of {evidence.cores} cores are idle"
        else:
            continue
        noun = ("thread" if facts.threads else "worker") + ("" if has == 1 else "s")
        text = (
            f"with {has} {noun}, the script waits {share:.0%} of its time. A batch takes "
            f"{loader.fetch_per_batch * 1e3:,.0f} ms to make, and {why}"
        )
        kind = loader.name.removeprefix("the ").partition(" ")[0]
        argument = "threads" if kind == "ThreadLoader" else "num_workers"
        fix = f"{kind}(..., {argument}={enough})"
        if facts.iterable:
            fix += f"  # once {facts.dataset} splits its samples by get_worker_info()"
        yield Sighting(loader.place, text, severity_of(share), fix=fix)


CAUSE = Cause(
    id="too-few-workers",
    symptom="The GPU waits for data",
    mechanism="cores are idle, or the workers wait on I/O",
    remedy="More workers",
    fix="DataLoader(..., num_workers=8)",
    comparison="`workers`, `remote`",
    detect=detect,
)

from collections.abc import Iterator

from loaderbench.doctor.agent.schema import Fetch
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence, Loader, Stall


def is_inherited(stall: Stall, loader: Loader, evidence: Evidence) -> bool:
    """Return whether a forked worker sleeps on a lock before it has made any batch."""
    worker = evidence.processes.get(stall.pid)
    has_worked = worker and worker.all(Fetch)
    forks = loader.facts.start_method == "fork" and loader.facts.workers
    return bool(forks and stall.on_a_lock and not has_worked)


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for loader in evidence.loaders:
        if (stall := evidence.stall_of(loader)) and is_inherited(stall, loader, evidence):
            yield Sighting(
                "\n".join(stall.stack.splitlines()[:6])
                or f"{loader.name} (its stacks could not be read)",
                f"no batch came for {evidence.ended - stall.since:.0f} s, and the workers slept",
            )


CAUSE = Cause(
    id="fork-hang",
    symptom="No batch ever comes",
    mechanism="workers inherited a held lock",
    remedy="`forkserver`",
    fix=("DataLoader(..., multiprocessing_context='forkserver')  # no lock is inherited"),
    detect=detect,
    comparison="`start-method`, for its cost",
)

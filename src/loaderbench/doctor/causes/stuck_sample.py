import os
from collections.abc import Iterator

from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.causes import fork_hang
from loaderbench.doctor.evidence import HUNG_S, Evidence
from loaderbench.doctor.stacks import FETCHING, FRAME

SPINNING = """\
# Bound the loop or the retries around this line, and let the error out:
for attempt in range(3):
    try:
        return self.load(index)
    except Exception:
        if attempt == 2:
            raise"""
NO_NEXT_BATCH = "# Let this loop end, or fill its source again, once it has nothing left to yield."
TIMEOUT = "# Give the call on this line a timeout."
BLOCKED = f"""\
{TIMEOUT} To get an error in place of a hang, with workers:
DataLoader(..., timeout=120)"""


def _users_frames(stack: str, own_code: dict[str, str]) -> str:
    """Return the user's frames of a stack, innermost first, as far as the loader's own code."""
    lines = []
    for match in filter(None, map(FRAME.fullmatch, stack.splitlines())):
        function, path, number = match.groups()
        if FETCHING.search(match[0]):
            break
        if (source := own_code.get(match[0])) is not None:
            lines.append(f"{function} at {os.path.basename(path)}:{number}: {source}".strip(": "))
    return "\n".join(lines or stack.splitlines()[:4])


def _without_a_loader(evidence: Evidence) -> Iterator[Sighting]:
    for main in () if evidence.loaders else evidence.mains:
        stall = evidence.stuck.get(main.pid)
        has_hung = evidence.silent_s >= max(HUNG_S, 3 * main.longest_pause_s)
        if stall and has_hung and stall.since == main.idle_since:
            doing = "kept a core busy" if stall.spinning else "slept"
            yield Sighting(
                _users_frames(stall.stack, evidence.own_code) or main.name,
                f"after {main.last.state.steps:,} steps, none came for {evidence.silent_s:.0f} s, "
                f"while the script {doing}",
                fix=NO_NEXT_BATCH if stall.spinning else TIMEOUT,
            )


def detect(evidence: Evidence) -> Iterator[Sighting]:
    yield from _without_a_loader(evidence)
    for loader in evidence.loaders:
        stall = evidence.stall_of(loader)
        if stall and not fork_hang.is_inherited(stall, loader, evidence):
            who = "a worker" if loader.facts.workers else "the script"
            doing = "kept a core busy" if stall.spinning else "slept"
            doing += f". It was reading {stall.sample}" if stall.sample else ""
            yield Sighting(
                _users_frames(stall.stack, evidence.own_code)
                or f"{loader.place} (its stacks could not be read)",
                f"no batch came for {evidence.ended - stall.since:.0f} s, while {who} {doing}",
                fix=SPINNING if stall.spinning else BLOCKED,
            )


CAUSE = Cause(
    id="stuck-sample",
    symptom="Batches stop coming",
    mechanism="the Dataset spins or blocks inside one sample",
    remedy="Bound its retries, and give its calls a timeout",
    fix="DataLoader(..., timeout=120)",
    detect=detect,
)

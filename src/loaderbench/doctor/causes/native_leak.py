from collections.abc import Iterator

from loaderbench.common.units import show_bytes
from loaderbench.doctor import growth
from loaderbench.doctor.agent.schema import Garbage, Trace
from loaderbench.doctor.agent.trend import LEAST_LEAK
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence, Process
from loaderbench.doctor.severity import Severity

IN_CYCLES = """\
# Close what this line makes once it has been used, as a `with` block does.
# If it has no close(), break its reference cycle."""
CLOSE_THEM = "# Close each one once it has been used, as a `with` block does."
WAITING = "wait in reference cycles, and Python's collector does not know how much memory they hold"


def _from_a_line(process: Process) -> Iterator[Sighting]:
    for trace in process.all(Trace):
        if trace.collected >= max(LEAST_LEAK, trace.grown / 2) and trace.garbage_line:
            freed = f"a garbage collection freed {show_bytes(trace.collected)} in {process.name}"
            text = f"{freed}. Objects from this line {WAITING}"
            yield Sighting(trace.garbage_line, text, growth_of=process.pid, fix=IN_CYCLES)


def _never_closed(process: Process) -> Iterator[Sighting]:
    for one in process.all(Garbage)[-1:]:
        text = (
            f"Python's own collections freed up to {show_bytes(one.freed)} at a time in "
            f"{process.name}, and one took {one.count:,} of these. They {WAITING}"
        )
        severity: Severity = "problem" if one.freed >= growth.LARGE_PLATEAU else "info"
        yield Sighting(f"{one.kind} objects", text, severity, fix=CLOSE_THEM)


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for process in evidence.judged_processes:
        if not growth.opaque_holder(process):
            yield from list(_from_a_line(process)) or _never_closed(process)
    yield from growth.traced_to("native", evidence)


CAUSE = Cause(
    id="native-leak",
    symptom="A process grows steadily",
    mechanism="memory outside Python's objects, or objects in reference cycles that hold some",
    remedy="Close the objects, or find the library with memray",
    fix=(
        "memray run --native --follow-fork train.py  # names the C function that allocates\n"
        "# In a worker, persistent_workers=False frees it after each epoch."
    ),
    detect=detect,
)

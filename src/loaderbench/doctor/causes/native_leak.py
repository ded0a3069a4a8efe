from collections.abc import Iterator

from loaderbench.common.units import show_bytes
from loaderbench.doctor import growth
from loaderbench.doctor.agent.schema import Trace
from loaderbench.doctor.agent.trend import LEAST_LEAK
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence

IN_CYCLES = """\
# Close what this line makes once it has been used, as a `with` block does.
# If it has no close(), break its reference cycle."""


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for process in evidence.judged_processes:
        for trace in () if growth.opaque_holder(process) else process.all(Trace):
            if trace.collected >= max(LEAST_LEAK, trace.grown / 2) and trace.garbage_line:
                text = (
                    f"a garbage collection freed {show_bytes(trace.collected)} in {process.name}. "
                    "Objects from this line wait in reference cycles, and Python's collector "
                    "does not know how much memory they hold"
                )
                yield Sighting(trace.garbage_line, text, growth_of=process.pid, fix=IN_CYCLES)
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

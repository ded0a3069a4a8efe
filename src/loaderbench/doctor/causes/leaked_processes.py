from collections.abc import Iterator

from loaderbench.doctor.agent.trend import LEAST_LEAK, Series, steady_rate, until_release
from loaderbench.doctor.cause import Cause, Sighting
from loaderbench.doctor.evidence import Evidence

LEAST_PROCESSES = 4


def _rise_per_s(evidence: Evidence, alive: Series) -> float:
    """Return the tree's growth while the processes piled up, which no single process shows."""
    began, ended = (alive[at][0] - evidence.started for at in (0, -1))
    totals = [sweep.total for sweep in evidence.sweeps if began <= sweep.seconds <= ended]
    rise = totals[-1] - totals[0] if totals else 0
    return rise / (ended - began) if rise >= LEAST_LEAK else 0


def detect(evidence: Evidence) -> Iterator[Sighting]:
    for main in evidence.mains:
        for line in dict.fromkeys(line for tick in main.ticks for line in tick.state.children):
            alive = until_release([(t.time, t.state.children.get(line, 0)) for t in main.ticks])
            if rate := steady_rate(alive, LEAST_PROCESSES):
                text = (
                    f"{alive[-1][1]:,.0f} processes that this line started are alive, and there "
                    f"are {rate * 60:,.0f} more each minute"
                )
                yield Sighting(line, text, bytes_per_s=_rise_per_s(evidence, alive))


CAUSE = Cause(
    id="leaked-processes",
    symptom="The number of processes grows, and RAM with it",
    mechanism="a line starts processes that never end",
    remedy="Stop each one, or start it once",
    fix=(
        "# Start it once, and use it again. Or end it when its work is done:\n"
        "process.terminate()\n"
        "process.join()  # or close() and join() for a pool, and wait() for a Popen"
    ),
    detect=detect,
)

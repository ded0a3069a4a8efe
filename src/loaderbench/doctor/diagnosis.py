"""From evidence to the summary and the findings."""

import itertools
from dataclasses import dataclass

from loaderbench.doctor import growth, speed, workers
from loaderbench.doctor.evidence import Evidence, Finding
from loaderbench.doctor.observe import BOTTLENECK
from loaderbench.probe.trend import LEAST_LEAK, LEAST_SPAN_S, steady_rate
from loaderbench.units import show_bytes


@dataclass(frozen=True)
class Diagnosis:
    summary: list[str]
    findings: list[Finding]
    waiting_share: float | None
    growth_bytes_per_s: float
    growing_process: str | None
    seconds_to_out_of_memory: float | None
    peak_bytes: int
    exit_code: int | None


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.0f} h"


def _waiting_share(evidence: Evidence) -> float | None:
    shares = [
        sum(loader.share("wait_s", "start_s") for loader in evidence.loaders if loader.main is main)
        for main in evidence.mains
        if main.span
    ]
    return min(1, max(shares)) if shares else None


def _loading_line(evidence: Evidence, share: float | None) -> str:
    if not evidence.loaders:
        return "No torch DataLoader was iterated, so only the memory of the whole tree was watched."
    if share is None:
        return "Too few batches arrived to tell whether loading is the bottleneck."
    verdict = "is the bottleneck" if share >= BOTTLENECK else "is not the bottleneck"
    return f"Loading {verdict}: the script waits for data {share:.0%} of the time."


def _growth(evidence: Evidence) -> tuple[float, str | None]:
    """Bytes a second, and who gains most. The tree shows what no single process's RSS does."""
    counts = {w.pid: one.facts["workers"] for one in evidence.loaders for w in one.workers}
    rates = {p.name: growth.leak_rate(p) * counts.get(p.pid, 1) for p in evidence.judged_processes}
    if any(rates.values()):
        return sum(rates.values()), max(rates, key=rates.__getitem__)
    began = evidence.loop_began or 0
    totals = [
        (s.seconds, s.total) for s in evidence.sweeps if evidence.started + s.seconds >= began
    ]
    rate = steady_rate(totals, LEAST_LEAK)
    return rate, "the process tree as a whole" if rate else None


def diagnose(evidence: Evidence, ending: str) -> Diagnosis:
    found = itertools.chain(*(module.findings(evidence) for module in (workers, growth, speed)))
    # Ranks find the same fault each, and one report of it is enough.
    unique = {(f.cause, f.where.partition(" (pid")[0]): f for f in found}.values()
    share, (rate, grower) = _waiting_share(evidence), _growth(evidence)
    peak = max((sweep.total for sweep in evidence.sweeps), default=0)
    left = max(0, evidence.free_ram - peak) / rate if rate else None
    if left is not None:
        memory = (
            f"Memory is growing by {show_bytes(rate * 60)} a minute, in {grower}. At that rate "
            f"RAM runs out in {_duration(left)}."
        )
    elif max((main.span for main in evidence.mains), default=0) < LEAST_SPAN_S:
        memory = f"The loop was too short to show growth. Memory peaked at {show_bytes(peak)}."
    else:
        memory = f"Memory is not growing. The whole tree peaked at {show_bytes(peak)}."
    return Diagnosis(
        summary=[_loading_line(evidence, share), memory, ending.replace("It ", "The script ", 1)],
        findings=sorted(unique, key=lambda finding: finding.severity != "problem"),
        waiting_share=share,
        growth_bytes_per_s=rate,
        growing_process=grower,
        seconds_to_out_of_memory=left,
        peak_bytes=peak,
        exit_code=evidence.exit_code,
    )

"""This module turns the evidence into the summary and the findings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from loaderbench.check import account_text
from loaderbench.check.account import Account
from loaderbench.common.units import show_bytes, show_duration, show_ratio
from loaderbench.doctor import accounts, verdict
from loaderbench.doctor.agent.trend import LEAST_LEAK, LEAST_SPAN_S, steady_rate, until_release
from loaderbench.doctor.cause import Cause, Sighting, causes
from loaderbench.doctor.evidence import BOTTLENECK, ESTIMATED, Evidence
from loaderbench.doctor.severity import NOTABLE, Severity


@dataclass(frozen=True)
class Finding:
    cause: str
    severity: Severity
    where: str
    evidence: str
    fix: str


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
    waiting_is_device_idle: bool
    device_growth_bytes_per_s: float
    batches_per_s: float | None
    verdict: str
    """The verdict says what was found, or why finding nothing proves nothing."""
    not_examined: list[str]
    next_step: str
    account: Account | None
    """This is the account of an epoch of the training loader, where samples could be told apart."""
    steps: list[dict[str, Any]]


def _waiting_share(evidence: Evidence) -> float | None:
    shares = [
        sum(loader.waiting_share for loader in evidence.loaders if loader.main is main)
        for main in evidence.mains
        if main.span >= LEAST_SPAN_S and evidence.loaders
    ]
    return min(1, max(shares)) if shares else None


def _loading_line(evidence: Evidence, share: float | None) -> str:
    if not evidence.mains:
        return "Training was never reached: no DataLoader was iterated, and no model ran."
    if not evidence.loaders:
        return "No torch DataLoader was iterated, so only memory was watched."
    if share is None:
        return "The loop was too short to tell whether loading is the bottleneck."
    who = "the GPU is idle, and waits" if evidence.uses_device else "the script waits"
    waits = f"{who} for data {share:.0%} of the time."
    if share < NOTABLE:
        return f"Loading is not the bottleneck: {waits}"
    limit = "is the bottleneck" if share >= BOTTLENECK else "slows the loop"
    gain = f"would be {show_ratio(1 / (1 - share))}" if share < 0.95 else "could be over 20×"
    return f"Loading {limit}: {waits} Without that wait it {gain} as fast."


def _costliest_step(steps: list[dict[str, Any]]) -> str:
    step = max(steps, key=lambda one: one["seconds"])
    share = step["seconds"] / sum(one["seconds"] for one in steps)
    text = f"Of a sample's time, {share:.0%} goes to `{step['name']}` ({step['place']})."
    earlier = steps[: steps.index(step) + 1]
    if first := next((one for one in earlier if one["random"] or one["depends_on_epoch"]), None):
        what = "It" if first is step else f"It comes after `{first['name']}`, which"
        how = "is random" if first["random"] else "depends on the epoch"
        return f"{text} {what} {how}, so its result must not be stored."
    return f"{text} It gave the same result twice, so `loaderbench tune` can try a cache."


def _growth(evidence: Evidence, seen: list[Sighting]) -> tuple[float, str | None]:
    """Return the growth in bytes a second, and the name of the process that gains most.

    The total of the process tree can show growth that no single process's RSS does.
    """
    counts = {w.pid: one.facts.workers for one in evidence.loaders for w in one.workers}
    judged = (p for p in evidence.judged_processes if all(p.pid not in s.also_of for s in seen))
    rates = {p.name: p.leak_rate * counts.get(p.pid, 1) for p in judged}
    if any(rates.values()):
        return sum(rates.values()), max(rates, key=rates.__getitem__)
    rate = steady_rate(until_release(_totals_in_loop(evidence)), LEAST_LEAK)
    rate = rate or max((one.bytes_per_s for one in seen), default=0)
    return rate, "the process tree as a whole" if rate else None


def _totals_in_loop(evidence: Evidence) -> list[tuple[float, float]]:
    """Return the tree's memory over time, without start-up, from which nothing can be forecast."""
    if evidence.loop_began is None:
        return []
    began = evidence.loop_began - evidence.started
    return [(sweep.seconds, sweep.total) for sweep in evidence.sweeps if sweep.seconds >= began]


def _sightings(evidence: Evidence) -> list[tuple[Cause, Sighting]]:
    """Run every cause's detector, and drop the sightings that are only a sign of another."""
    seen = [(cause, one) for cause in causes().values() for one in cause.detect(evidence)]
    explained = {one.growth_of for _, one in seen if not one.last_resort}
    explained |= {pid for _, one in seen for pid in one.also_of}
    problems = {cause.id for cause, one in seen if one.severity == "problem"}
    return [
        (cause, one)
        for cause, one in seen
        if not (one.last_resort and one.growth_of in explained)
        and problems.isdisjoint(cause.follows_from)
    ]


def _still_to_come(seen: list[Sighting]) -> float | None:
    """Return the most bytes that the tree will gain, or None unless each growth has a known end."""
    growths = [one for one in seen if one.growth_of or one.more_bytes is not None]
    ends = {one.where: one.more_bytes for one in growths if one.more_bytes is not None}
    has_no_end = any(one.more_bytes is None for one in growths)
    return None if has_no_end or not ends else sum(ends.values())


def _forecast(rate: float, room: float, more: float | None) -> tuple[float | None, str]:
    """Return the seconds until RAM runs out, or None if it will not, and a sentence on that."""
    if more is not None and more < room:
        return None, f"That ends after at most {show_bytes(more)} more, for which there is room."
    runs_out = f"RAM runs out in {show_duration(room / rate)}."
    if more is None:
        return room / rate, f"No end to that is known, and at that rate {runs_out}"
    return room / rate, f"It can gain {show_bytes(more)} more, and at that rate {runs_out}"


def _findings(seen: list[tuple[Cause, Sighting]]) -> list[Finding]:
    """Turn sightings into findings, problems first. A fault of several ranks is reported once."""
    unique = {
        (cause.id, one.where.partition(" (pid")[0]): Finding(
            cause.id, one.severity, one.where, f"{one.evidence}.", one.fix or cause.fix
        )
        for cause, one in seen
    }
    return sorted(unique.values(), key=lambda finding: finding.severity != "problem")


def _memory_without_growth(evidence: Evidence, peak: int) -> str:
    if not evidence.mains:
        return f"Memory peaked at {show_bytes(peak)} in start-up, which forecasts nothing."
    if max(main.span for main in evidence.mains) < LEAST_SPAN_S:
        return f"The loop was too short to show growth. Memory peaked at {show_bytes(peak)}."
    totals = [total for _, total in _totals_in_loop(evidence)]
    rise = max(totals) - totals[0] if totals else 0
    if rise >= max(2 * LEAST_LEAK, peak / 10):
        return (
            f"Memory is not growing at the end, but it rose by {show_bytes(rise)} in the loop, to "
            f"a peak of {show_bytes(peak)}."
        )
    return f"Memory is not growing. The whole tree peaked at {show_bytes(peak)}."


def _batches_per_s(evidence: Evidence) -> float | None:
    rates = [
        (main.ticks[-1].state.batches - main.ticks[0].state.batches) / main.span
        for main in evidence.mains
        if main.span
    ]
    return sum(rates) or None


def diagnose(evidence: Evidence, ending: str) -> Diagnosis:
    seen = _sightings(evidence)
    sightings = [one for _, one in seen]
    share, (rate, grower) = _waiting_share(evidence), _growth(evidence, sightings)
    peak = max((s.total for s in evidence.sweeps if s.phase != ESTIMATED), default=0)
    left, memory = None, _memory_without_growth(evidence, peak)
    if evidence.exit_code and any(main.counts_whole for main in evidence.mains):
        rate, grower = 0, None
        memory = f"Memory peaked at {show_bytes(peak)} before the crash, which forecasts nothing."
    if rate:
        more = _still_to_come(sightings)
        more = more and more * len(evidence.mains)
        left, forecast = _forecast(rate, max(0, evidence.free_ram - peak), more)
        memory = f"Memory is growing by {show_bytes(rate * 60)} a minute, in {grower}. {forecast}"
    device_rate = max((main.device_leak_rate for main in evidence.mains), default=0)
    if device_rate:
        memory = memory.replace("Memory", "Host memory")
        memory += f" GPU memory is growing by {show_bytes(device_rate * 60)} a minute."
    findings = _findings(seen)
    problems = sum(finding.severity == "problem" for finding in findings)
    judgement, next_step = verdict.judge(evidence, problems, bool(findings), share, rate)
    summary = [_loading_line(evidence, share), memory, ending.replace("It ", "The script ", 1)]
    if evidence.steps:
        summary.append(_costliest_step(evidence.steps))
    epoch = accounts.of_training(evidence)
    account = epoch.account if epoch and epoch.is_exact else None
    if account:
        summary.append(account_text.describe(account))
    return Diagnosis(
        summary=summary,
        findings=findings,
        waiting_share=share,
        growth_bytes_per_s=rate,
        growing_process=grower,
        seconds_to_out_of_memory=left,
        peak_bytes=peak,
        exit_code=evidence.exit_code,
        waiting_is_device_idle=evidence.uses_device,
        device_growth_bytes_per_s=device_rate,
        batches_per_s=_batches_per_s(evidence),
        verdict=judgement,
        not_examined=[*verdict.gaps(evidence), *accounts.gaps(evidence, epoch)],
        next_step=next_step,
        account=account,
        steps=evidence.steps,
    )


def changes(before: Diagnosis, after: Diagnosis) -> list[str]:
    """Compare two diagnoses in lines of text: the figures that both have, and their problems."""
    figures: list[tuple[str, str, Callable[[float], str]]] = [
        ("Batches a second", "batches_per_s", "{:,.1f}".format),
        ("Waiting for data", "waiting_share", "{:.0%}".format),
        ("Peak memory", "peak_bytes", show_bytes),
        ("Growth a minute", "growth_bytes_per_s", lambda rate: show_bytes(60 * rate)),
    ]
    lines = [
        f"{title}: {show(vars(before)[name])} before, {show(vars(after)[name])} now."
        for title, name, show in figures
        if None not in (vars(before)[name], vars(after)[name])
    ]
    old, new = ({f.cause for f in d.findings if f.severity == "problem"} for d in (before, after))
    groups = {"No longer found": old - new, "Still found": old & new, "New": new - old}
    return lines + [f"{title}: {', '.join(sorted(ids))}." for title, ids in groups.items() if ids]

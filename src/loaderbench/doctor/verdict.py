"""This module says how far a run can be trusted, what it missed, and what to run next."""

import shlex
from collections.abc import Iterator

from loaderbench.common.launchers import launcher_of
from loaderbench.doctor.agent.schema import AgentError, EpochEnd
from loaderbench.doctor.agent.trend import LEAST_SPAN_S
from loaderbench.doctor.evidence import BOTTLENECK, HUNG_S, Evidence
from loaderbench.doctor.severity import NOTABLE


def _agent_errors(evidence: Evidence) -> list[str]:
    texts = (one.text for process in evidence.processes.values() for one in process.all(AgentError))
    return list(dict.fromkeys(texts))


def _loop_s(evidence: Evidence) -> float:
    return max((main.span for main in evidence.mains), default=0)


def gaps(evidence: Evidence) -> Iterator[str]:
    if not evidence.processes:
        yield "The script's variables and loaders: doctor saw no process import torch."
    elif not evidence.loaders:
        yield "Waiting for data: the script iterated no loader of torch's or the kit's."
    elif not any(one.counts.epochs > 1 and one.all(EpochEnd) for one in evidence.loaders):
        yield "What happens between epochs: no second epoch began."
    if _loop_s(evidence) < LEAST_SPAN_S:
        yield f"Growth: it takes a loop of {LEAST_SPAN_S} s or more."
    for loader in evidence.loaders:
        if loader.waiting_share >= BOTTLENECK and not evidence.profiles.get(loader.name):
            yield f"The slowest lines of {loader.name}: py-spy got no sample of it."
            break
    for text in _agent_errors(evidence)[:3]:
        yield f"Part of the evidence, after an error in doctor's own agent: {text}."


def _tune_step(evidence: Evidence) -> str:
    """Return the advice to run `tune`, which knows no launcher but torchrun."""
    command, opening = evidence.command, "Find a faster loader"
    if launcher_of(command) not in ("", "torchrun", "torch.distributed.run"):
        scripts = [place for place, word in enumerate(command) if word.endswith(".py")]
        if not scripts:
            return f"{opening} with `loaderbench tune`, on the script without its launcher."
        command = ["python", *command[scripts[0] :]]
    steps = [f"--step-ms {one.step_s * 1000:.1f} " for one in evidence.training_ranks if one.step_s]
    options = f"--patch faster.diff {''.join(steps[:1])}"
    return f"{opening}: loaderbench tune {options}-- {shlex.join(command)}"


def judge(
    evidence: Evidence, problems: int, has_hints: bool, waiting: float | None, growth: float
) -> tuple[str, str]:
    """Return the verdict and the next step. Only a run that saw a healthy loop is called clear."""
    command = shlex.join(evidence.command)
    seconds = max(120, round(3 * (evidence.ended - evidence.started), -1))
    longer = f"Run for longer: loaderbench doctor --seconds {seconds:.0f} -- {command}"
    if problems:
        count = "1 problem" if problems == 1 else f"{problems} problems"
        return f"{count} found.", "Apply the fix, and run doctor again."
    if evidence.exit_code:
        return "The script crashed, and no cause was found.", "Read the script's own error above."
    if evidence.silent_s >= max([HUNG_S, *(10 * one.step_s for one in evidence.loaders)]):
        what = "batch" if evidence.loaders else "step"
        verdict = f"No {what} came in the last {evidence.silent_s:.0f} s, and no cause was found."
        return verdict, f"If the script hangs, `py-spy dump --pid PID` shows where. {longer}"
    if not evidence.mains:
        stopped = evidence.exit_code is None
        return "Nothing is known: training was never reached.", longer if stopped else ""
    if growth:
        return "Memory is growing, and no cause was found.", longer
    if waiting and waiting >= NOTABLE:
        tune = _tune_step(evidence)
        state = "is the bottleneck" if waiting >= BOTTLENECK else f"costs {waiting:.0%} of the time"
        if has_hints:
            return f"Loading {state}, and no fault was found.", f"Try the fixes above. {tune}"
        return f"Loading {state}, and no single fault explains it.", tune
    if _loop_s(evidence) < LEAST_SPAN_S or _agent_errors(evidence):
        verdict = "No fault was seen, but too little was examined to rule one out."
        return verdict, longer if evidence.exit_code is None else ""
    return "No problems found.", ""

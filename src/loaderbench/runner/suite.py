"""The base of the asv classes in benchmarks/."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from loaderbench.errors import UserError, describe
from loaderbench.records import Trial
from loaderbench.runner.grid import Comparison
from loaderbench.runner.plan import Plan
from loaderbench.runner.request import Request

Trials = dict[str, list[Trial]]
ERROR_FILE = "LOADERBENCH_ERROR_FILE"


def _track(unit: str, figure: Callable[[Trial], float | None]) -> Callable[..., Any]:
    def track(self: "Benchmark", trials: Trials, case: str) -> Any:
        bad = next((trial for trial in trials[case] if trial.status != "ok"), None)
        if bad and bad.status != "skipped":
            raise RuntimeError(f"{bad.status}: {bad.reason}")
        samples = [None] if bad else [figure(trial) for trial in trials[case]]
        return float("nan") if None in samples else {"samples": samples, "number": 1}

    track.__dict__["unit"] = unit
    return track


def _labels(plan: Plan) -> list[str]:
    try:
        return [case.label for case in plan.cases] or ["none"]
    except UserError:  # asv lists every comparison, and the request may suit only some
        return ["none"]


class Benchmark:
    """`setup_cache` runs the whole interleaved comparison, and the `track_*` methods look it up.

    Each subclass spells out its own `setup_cache`, because asv shares one cache between all
    benchmarks whose `setup_cache` is on the same line of the same file.
    """

    comparison: ClassVar[Comparison]
    param_names = ("case",)
    params: ClassVar[list[str]]
    version: ClassVar[str]
    timeout = 14 * 24 * 3600  # the supervisor has its own, for each trial

    def __init_subclass__(cls) -> None:
        # On import, which asv does once, and not in each process that it forks for a look-up.
        plan = Plan(cls.comparison, Request.current())
        cls.params, cls.version = _labels(plan), plan.definition

    def measure(self) -> Trials:
        from loaderbench.runner.measure import measure

        try:
            journal = measure(Plan(self.comparison, Request.current()))
        except (UserError, OSError) as error:
            if ERROR_FILE in os.environ:
                Path(os.environ[ERROR_FILE]).write_text(describe(error))
            raise
        for trial in journal.trials:
            trial.timeline = []  # asv unpickles this for each value that it looks up
        return {case.label: journal.trials_of(case.label) for case in journal.header.cases}

    # asv takes higher for worse, so speed is tracked as time.
    track_seconds_per_1000_samples = _track("seconds", lambda trial: 1000 / trial.samples_per_s)
    track_first_batch = _track("seconds", lambda trial: trial.first_batch_s)
    track_prepare = _track("seconds", lambda trial: trial.prepare_s)
    track_peak_memory = _track("bytes", lambda trial: trial.peak_bytes)
    track_memory_growth = _track("bytes", lambda trial: trial.growth_bytes)

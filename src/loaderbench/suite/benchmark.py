"""This module has the base class of the asv classes in benchmarks/."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from loaderbench.common.errors import UserError, describe
from loaderbench.contract import Settings
from loaderbench.stored.metrics import METRICS, Derivation
from loaderbench.stored.schema import Trial
from loaderbench.suite.grid import Comparison
from loaderbench.suite.plan import Plan
from loaderbench.suite.request import Request

Trials = dict[str, list[Trial]]
ERROR_FILE = "LOADERBENCH_ERROR_FILE"


def _track(unit: str, figure: Derivation) -> Callable[..., Any]:
    def track(self: "Benchmark", trials: Trials, case: str) -> Any:
        bad = next((trial for trial in trials[case] if trial.status != "ok"), None)
        if bad and bad.status != "skipped":
            raise RuntimeError(f"{bad.status}: {bad.reason}")
        samples = [None] if bad else [figure(t, self.settings[case]) for t in trials[case]]
        return float("nan") if None in samples or not samples else {"samples": samples, "number": 1}

    track.__dict__["unit"] = unit
    return track


def _settings_by_label(plan: Plan) -> dict[str, Settings]:
    if plan.request.comparisons and plan.comparison.name not in plan.request.comparisons:
        return {}
    try:
        return {case.label: case.settings for case in plan.cases}
    except UserError:  # asv lists every comparison, and the request may suit only some
        return {}


class Benchmark:
    """`setup_cache` runs the whole interleaved comparison, and the `track_*` methods look it up.

    Each subclass spells out its own `setup_cache`, because asv shares one cache between all
    benchmarks whose `setup_cache` is on the same line of the same file.
    """

    comparison: ClassVar[Comparison]
    param_names = ("case",)
    params: ClassVar[list[str]]
    settings: ClassVar[dict[str, Settings]]
    version: ClassVar[str]
    timeout = 14 * 24 * 3600  # the supervisor has its own, for each trial

    def __init_subclass__(cls) -> None:
        # On import, which asv does once, and not in each process that it forks for a look-up.
        plan = Plan(cls.comparison, Request.current())
        cls.settings, cls.version = _settings_by_label(plan), plan.definition
        cls.params = list(cls.settings) or ["none"]

    def measure(self) -> Trials:
        from loaderbench.suite.measure import measure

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
    track_seconds_per_1000_samples = _track("seconds", lambda trial, _: 1000 / trial.samples_per_s)


for _metric in METRICS.values():
    if _metric.track:
        setattr(Benchmark, f"track_{_metric.track}", _track(_metric.unit, _metric.of_trial))

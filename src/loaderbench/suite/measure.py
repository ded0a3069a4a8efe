"""This module runs all the trials of one comparison. Every figure of the suite comes from it."""

import math
import random
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from loaderbench.common.units import show_bytes
from loaderbench.contract.overrides import SIZES
from loaderbench.stored.journal import Journal, open_journal
from loaderbench.stored.schema import Case, Trial
from loaderbench.suite.plan import Plan, check_room
from loaderbench.supervisor.heat import run_together
from loaderbench.supervisor.session import Bounds
from loaderbench.system import limits
from loaderbench.system.store import server
from loaderbench.trial.messages import StrategyTask
from loaderbench.workloads import cache
from loaderbench.workloads.base import Manifest


def _table_trials(plan: Plan, cases: list[Case], repeat: int) -> Iterator[Trial]:
    """Yield one trial of each of these cases, which do the same work."""
    request, size, folder = plan.request, SIZES[plan.request.size], plan.folder(cases[0])
    manifest, settings = Manifest.load(folder), cases[0].settings
    payload = manifest.payload_bytes
    free, source = limits.free_ram()
    if settings.cache == "warm" and payload > free:
        reason = f"{show_bytes(payload)} of data cannot be warm: {source} leaves {show_bytes(free)}"
        yield from (Trial(c.label, repeat, "skipped", reason, payload_bytes=payload) for c in cases)
        return
    seconds = request.one("seconds", size.least_seconds)
    bounds = Bounds(seconds, request.one("timeout", size.timeout), request.ram)
    entries = []
    variant = plan.workload.variants.get(settings.variant)
    waits = plan.workload.served or (variant and variant.waits)
    for case in cases:
        strategy = plan.strategies[case.strategy]
        flags = strategy.flags | {"WAITS"} if waits else strategy.flags
        task = StrategyTask(strategy.module, str(folder), "BARE" in flags, "DISTRIBUTED" in flags)
        entries.append((case, task, flags))

    with ExitStack() as stack:
        if plan.workload.served:
            paths = [str(folder / path) for path in manifest.paths]
            link = settings.latency_ms, settings.bandwidth_mb_s
            stack.enter_context(server.serving(paths, *link, cache.scratch_root()))
        deadline = request.deadline or math.inf
        for trial in run_together(entries, repeat, bounds, cache.scratch_root(), deadline):
            trial.payload_bytes = payload
            yield trial


def measure(plan: Plan) -> Journal:
    """Go round the tables once for each repeat, each time in a new order.

    Trials that the journal already holds are not run again, which is all that resuming needs.
    """
    check_room([plan])
    journal = open_journal(Path(plan.request.results), plan.header())
    for repeat in range(journal.header.repeats):
        tables: dict[tuple[Any, ...], list[Case]] = {}
        cases = plan.due(journal, repeat)
        for case in random.Random(repeat).sample(cases, len(cases)):
            if reason := plan.why_skipped(case):
                journal.append(Trial(case.label, repeat, "skipped", reason))
            else:
                tables.setdefault(case.settings.work(), []).append(case)
        for same_work in tables.values():
            for trial in _table_trials(plan, same_work, repeat):
                journal.append(trial)
    return journal

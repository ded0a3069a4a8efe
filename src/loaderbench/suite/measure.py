"""This module runs all the trials of one comparison. Every figure of the suite comes from it."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from loaderbench.common.units import show_bytes
from loaderbench.contract.overrides import SIZES
from loaderbench.stored.journal import Journal, open_journal
from loaderbench.stored.schema import Case, Trial
from loaderbench.suite.plan import Plan, check_room
from loaderbench.supervisor.rounds import run_rounds
from loaderbench.supervisor.session import Bounds
from loaderbench.supervisor.slices import Entry
from loaderbench.system import limits
from loaderbench.system.store import server
from loaderbench.trial.messages import StrategyTask
from loaderbench.workloads import cache


def _entry(plan: Plan, case: Case) -> Entry:
    strategy = plan.strategies[case.strategy]
    variant = plan.workload.variants.get(case.settings.variant)
    flags = strategy.flags
    if plan.workload.served or (variant and variant.waits):
        flags |= {"WAITS"}
    folder, bare, distributed = str(plan.folder(case)), "BARE" in flags, "DISTRIBUTED" in flags
    task = StrategyTask(strategy.module, folder, bare, distributed, strategy.variant_number)
    return Entry(case, task, flags)


def _skip_trial(plan: Plan, case: Case, repeat: int) -> Trial | None:
    """Return the record of a case that cannot run here, or None if it can."""
    if reason := plan.why_skipped(case):
        return Trial(case.label, repeat, "skipped", reason)
    payload = plan.manifest(case).payload_bytes
    free, source = limits.free_ram()
    if case.settings.cache == "warm" and payload > free:
        reason = f"{show_bytes(payload)} of data cannot be warm: {source} leaves {show_bytes(free)}"
        return Trial(case.label, repeat, "skipped", reason, payload_bytes=payload)
    return None


def measure(plan: Plan) -> Journal:
    """Run a round of the comparison's cases for each repeat.

    Trials that the journal already holds are not run again, which is all that resuming needs.
    """
    check_room([plan])
    request, size = plan.request, SIZES[plan.request.size]
    journal = open_journal(Path(request.results), plan.header())

    @contextmanager
    def set_up(cases: list[Case], repeat: int) -> Iterator[list[Entry]]:
        entries = []
        for case in cases:
            if skipped := _skip_trial(plan, case, repeat):
                journal.append(skipped)
            else:
                entries.append(_entry(plan, case))
        with ExitStack() as stack:
            if entries and plan.workload.served:
                case = entries[0].case
                paths = [str(plan.folder(case) / path) for path in plan.manifest(case).paths]
                link = case.settings.latency_ms, case.settings.bandwidth_mb_s
                stack.enter_context(server.serving(paths, *link, cache.scratch_root()))
            yield entries

    seconds = request.one("seconds", size.least_seconds)
    bounds = Bounds(seconds, request.one("timeout", size.timeout), request.ram)
    rounds = (plan.due(journal, repeat) for repeat in range(journal.header.repeats))
    scratch, deadline = cache.scratch_root(), request.deadline or math.inf
    for case, trial in run_rounds(rounds, set_up, bounds, scratch=scratch, deadline=deadline):
        trial.payload_bytes = plan.manifest(case).payload_bytes
        journal.append(trial)
    return journal

"""This module fits a model of speed and memory to stored runs."""

import statistics
from dataclasses import asdict, dataclass, replace

from loaderbench import workloads
from loaderbench.advise import memory
from loaderbench.advise.types import Candidate, Model
from loaderbench.contract import About, Settings
from loaderbench.report import names, summary, views
from loaderbench.report.summary import Row
from loaderbench.stored.journal import Journal
from loaderbench.suite import catalog

GIL_SHARE = 0.25
"""This share of a threaded loader's CPU time is taken to hold the GIL.

studies/thread_scaling.py finds a sixth to two fifths.
"""
MAIN_SHARE = 0.1
"""The main process is taken to use this share of the CPU time, if a run did not record it."""
MOST_IN_FAULTS = 0.9
"""Page faults are taken to use at most this share of a case's CPU time.

The cost of a fault is timed apart, so faults times cost can exceed the whole.
"""


@dataclass(frozen=True)
class Evidence:
    row: Row
    run: str
    pace: float
    """The machine was this many times as fast in the run that sets the scale as in this run."""

    @property
    def rate(self) -> float:
        return self.row.rate * self.pace


def _avoid_when(workload: str, about: About) -> str:
    if about.instead not in catalog.strategies(workload):
        return about.avoid_when
    return f"{about.avoid_when} In that case, use: loaderbench recipe {workload} {about.instead}"


def _candidate(
    workload: str, evidence: Evidence, without_workers: float, cores: int, delivered: float
) -> Candidate:
    row, pace = evidence.row, evidence.pace
    settings, strategy = row.case.settings, catalog.strategies(workload).get(row.case.strategy)
    assert row.speed
    flags, about = (strategy.flags, strategy.about) if strategy else (frozenset[str](), None)
    on_threads = bool(about and about.runs_on == "threads")
    cpu_s = (row.figure("cpu_s_per_sample") or 1 / row.rate) / pace
    in_main = (row.figure("fetch_cpu_s") or 0) / pace / settings.batch_size or MAIN_SHARE * cpu_s
    disk, of_a_rank = row.figure("disk_bytes") or 0, pace / settings.ranks
    conversion_s = row.figure("prepare_s") / pace if disk or "HOLDS_DATA" in flags else 0
    in_ram = workloads.get(workload).in_ram
    return Candidate(
        workload=workload,
        strategy=row.case.strategy,
        title=about.title if about else row.case.strategy,
        avoid_when=_avoid_when(workload, about) if about else "",
        on_threads=on_threads,
        lossy="LOSSY" in flags,
        most_items=about.most_items if about else 0,
        params=asdict(settings),
        speed=(row.speed.value * of_a_rank, row.speed.low * of_a_rank, row.speed.high * of_a_rank),
        cpu_s_per_sample=cpu_s,
        serial_s_per_sample=GIL_SHARE * cpu_s if on_threads else in_main,
        faults_per_sample=row.figure("faults_per_sample") or 0,
        scales=settings.workers == cores and row.speed.high * pace > without_workers,
        memory=memory.taken_apart(row, flags, delivered, on_threads=on_threads, in_ram=in_ram),
        conversion_s_per_item=conversion_s / settings.items,
        disk_per_item=disk / settings.items,
        runs=[evidence.run],
    )


def _case_key(row: Row) -> tuple[str, Settings]:
    return row.case.strategy, replace(row.case.settings, items=0, epochs=1)


def _best_evidence(found: list[tuple[Row, str]]) -> list[Evidence]:
    """Return each case's first row, with the pace that puts it on the first run's time scale.

    A shared machine can be a third faster on another day. The cases that two runs have in common
    say by how much, and without that a ratio between them would measure the day.
    """
    cases: dict[tuple[str, Settings], Evidence] = {}
    for run in dict.fromkeys(run for _, run in found):
        rows = [row for row, of_run in found if of_run == run]
        shared = [cases[key].rate / r.rate for r in rows if (key := _case_key(r)) in cases]
        pace = statistics.geometric_mean(shared) if shared else 1
        for row in rows:
            cases.setdefault(_case_key(row), Evidence(row, run, pace))
    return list(cases.values())


def _model(name: str, journal: Journal, found: list[tuple[Row, str]]) -> Model:
    """Fit a model to the rows of one variant, device and cache state.

    `found` lists those rows with the best evidence first.
    """
    header, first, workload = journal.header, found[0][0], workloads.get(name)
    usual = first.case.settings
    cores = max(1, header.machine.cores // usual.ranks)

    def is_alike(settings: Settings) -> bool:
        same_batches = (settings.batch_size, settings.ranks) == (usual.batch_size, usual.ranks)
        return same_batches and settings.patch == usual.patch and settings.items >= usual.items / 2

    cases = _best_evidence([(row, run) for row, run in found if is_alike(row.case.settings)])
    alone = {one.row.case.strategy: one.rate for one in cases if not one.row.case.settings.workers}
    measured = {one.row.case.strategy for one in cases}
    usual_rows = (one.row for one in cases if one.row.case.strategy == workload.baseline)
    delivered = max(map(memory.delivered_bytes, usual_rows), default=0)
    return Model(
        workload=name,
        variant=usual.variant,
        device=usual.device,
        cache=usual.cache,
        in_ram=workload.in_ram,
        keeps_size=workload.keeps_size,
        takes_data=workload.takes_data,
        machine=header.machine.name,
        cores=cores,
        fault_s=header.machine.fault_s,
        version=views.version_name(header),
        baseline=workload.baseline,
        payload_per_item=(first.verdict.payload_bytes or 0) / usual.items,
        launcher_bytes=memory.footprint(first),
        strategies_unmeasured=[
            one.name
            for one in catalog.strategies(name).values()
            if not (
                one.name in measured
                or one.ceiling
                or one.flags & {"NEEDS_CUDA", "REGROUPS", "SHOWS_TUNE"}
            )
        ],
        candidates=[
            _candidate(name, one, alone.get(one.row.case.strategy, 0), cores, delivered)
            for one in cases
        ],
    )


def at_fault_cost(model: Model, fault_s: float) -> Model:
    """Rescale a model to a machine on which a page fault takes `fault_s` seconds.

    Each case's CPU time changes by its faults times the difference, and its speed follows.
    """

    def rescaled(case: Candidate) -> Candidate:
        in_faults = min(
            MOST_IN_FAULTS, case.faults_per_sample * model.fault_s / case.cpu_s_per_sample
        )
        longer = 1 + in_faults * (fault_s / model.fault_s - 1)
        speed, low, high = case.speed
        return replace(
            case,
            speed=(speed / longer, low / longer, high / longer),
            cpu_s_per_sample=case.cpu_s_per_sample * longer,
            serial_s_per_sample=case.serial_s_per_sample * longer,
        )

    return replace(model, fault_s=fault_s, candidates=list(map(rescaled, model.candidates)))


def advised_workloads() -> list[str]:
    """List the workloads whose strategies are alternatives to one baseline loader."""
    return [name for name, workload in workloads.discover().items() if workload.baseline]


def _with_one_copy_per_node(model: Model, across_ranks: list[Model]) -> Model:
    warm = (one for one in across_ranks if one.cache == "warm" and one.device == model.device)
    cases = next((one.candidates for one in warm), [])
    return replace(model, candidates=model.candidates + [c for c in cases if c.memory.node_copies])


def _evidence_priority(journal: Journal) -> tuple[object, ...]:
    """Return a sort key that is greatest for the run that is the best evidence.

    The comparison that is named after the workload has all its strategies, so it leads.
    """
    header = journal.header
    *quality, started = views.run_priority(journal)
    return header.data != "generated", quality, header.comparison == header.workload, started


def fit(workload: str, journals: list[Journal]) -> list[Model]:
    """Fit a model for each variant, device and cache state to the runs of one machine."""
    runs = [j for j in journals if j.header.workload == workload and views.run_priority(j)[0]]
    runs = [journal for journal in runs if not views.was_busy(journal)]
    if not runs:
        return []
    runs.sort(key=_evidence_priority, reverse=True)
    best = runs[0].header
    runs = [j for j in runs if j.header.data in (best.data, "generated")]
    runs = [j for j in runs if j.header.definition == best.definition]
    runs = [j for j in runs if views.version_name(j.header) == views.version_name(best)]
    groups: dict[tuple[str, ...], list[tuple[Row, str]]] = {}
    for journal in runs:
        for table, row in ((one, row) for one in summary.tables(journal) for row in one.ranked):
            about = names.about(table, row)
            is_left_out = about and (about.regroups or about.shows_tune)
            if (settings := row.case.settings).advisable and not is_left_out:
                run = f"{journal.header.run}/{journal.header.comparison}"
                work = settings.variant, settings.device, settings.cache
                groups.setdefault(work, []).append((row, run))
    models = [_model(workload, runs[0], found) for found in groups.values()]
    cold = {model.variant for model in models if model.cache == "cold"}
    models = [replace(model, has_cold_twin=model.variant in cold) for model in models]
    if other := workloads.get(workload).across_ranks:
        across_ranks = fit(other, journals)
        models = [_with_one_copy_per_node(model, across_ranks) for model in models]
    return models

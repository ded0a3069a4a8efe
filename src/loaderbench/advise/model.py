"""Fitting speed and memory to stored runs. The site's form gets the same fitted numbers."""

import statistics
from dataclasses import asdict, replace

from loaderbench import workloads
from loaderbench.advise import memory
from loaderbench.advise.types import Candidate, Model
from loaderbench.contract import Settings
from loaderbench.report import summary, views
from loaderbench.report.stats import Estimate
from loaderbench.report.summary import Row
from loaderbench.stored.journal import Journal
from loaderbench.suite import catalog

GIL_SHARE = 0.25
"""Of a threaded loader's CPU time. studies/thread_scaling.py finds a sixth to two fifths."""
MAIN_SHARE = 0.1
"""The main process's, in a run that did not record it."""
MOST_IN_FAULTS = 0.9
"""Of a case's CPU time. The cost of a fault is timed apart, so the product can exceed the whole."""


def _candidate(
    workload: str, row: Row, run: str, without_workers: float, cores: int, delivered: float
) -> Candidate:
    settings, strategy = row.case.settings, catalog.strategies(workload).get(row.case.strategy)
    assert row.speed
    flags, about = (strategy.flags, strategy.about) if strategy else (frozenset[str](), None)
    on_threads = bool(about and about.runs_on == "threads")
    cpu_s = row.figure("cpu_s_per_sample") or 1 / row.rate
    in_main = (row.figure("fetch_cpu_s") or 0) / settings.batch_size or MAIN_SHARE * cpu_s
    disk, ranks = row.figure("disk_bytes") or 0, settings.ranks
    converts = disk or "HOLDS_DATA" in flags
    in_ram = workloads.get(workload).in_ram
    return Candidate(
        workload=workload,
        strategy=row.case.strategy,
        title=about.title if about else row.case.strategy,
        avoid_when=about.avoid_when if about else "",
        on_threads=on_threads,
        lossy="LOSSY" in flags,
        most_items=about.most_items if about else 0,
        params=asdict(settings),
        speed=(row.speed.value / ranks, row.speed.low / ranks, row.speed.high / ranks),
        cpu_s_per_sample=cpu_s,
        serial_s_per_sample=GIL_SHARE * cpu_s if on_threads else in_main,
        faults_per_sample=row.figure("faults_per_sample") or 0,
        scales=settings.workers == cores and row.speed.high > without_workers,
        memory=memory.taken_apart(row, flags, delivered, on_threads=on_threads, in_ram=in_ram),
        conversion_s_per_item=row.figure("prepare_s") / settings.items if converts else 0,
        disk_per_item=disk / settings.items,
        runs=[run],
    )


def _case_key(row: Row) -> tuple[str, Settings]:
    return row.case.strategy, replace(row.case.settings, items=0, epochs=1)


def _best_evidence(found: list[tuple[Row, str]]) -> list[tuple[Row, str]]:
    """The first row of each case, at the speed that it would have had in the first run.

    A shared machine can be a third faster on another day. The cases that two runs have in common
    say by how much, and without that a ratio between them would measure the day.
    """
    cases: dict[tuple[str, Settings], tuple[Row, str]] = {}
    for run in dict.fromkeys(run for _, run in found):
        rows = [row for row, of_run in found if of_run == run]
        shared = [cases[key][0].rate / r.rate for r in rows if (key := _case_key(r)) in cases]
        pace = statistics.geometric_mean(shared) if shared else 1
        for row in rows:
            assert row.speed
            speed = Estimate(row.speed.value * pace, row.speed.low * pace, row.speed.high * pace)
            cases.setdefault(_case_key(row), (replace(row, speed=speed), run))
    return list(cases.values())


def _model(name: str, journal: Journal, found: list[tuple[Row, str]]) -> Model:
    """`found` has the rows of one variant, device and cache state, best evidence first."""
    header, first, workload = journal.header, found[0][0], workloads.get(name)
    usual = first.case.settings
    cores = max(1, header.machine.cores // usual.ranks)

    def is_alike(settings: Settings) -> bool:
        same_batches = (settings.batch_size, settings.ranks) == (usual.batch_size, usual.ranks)
        return same_batches and settings.items >= usual.items / 2

    cases = _best_evidence([(row, run) for row, run in found if is_alike(row.case.settings)])
    alone = {row.case.strategy: row.rate for row, _ in cases if not row.case.settings.workers}
    measured = {row.case.strategy for row, _ in cases}
    usual_rows = (row for row, _ in cases if row.case.strategy == workload.baseline)
    delivered = max(map(memory.delivered_bytes, usual_rows), default=0)
    return Model(
        workload=name,
        variant=usual.variant,
        device=usual.device,
        cache=usual.cache,
        in_ram=workload.in_ram,
        keeps_size=workload.keeps_size,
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
            if not (one.name in measured or one.ceiling or "NEEDS_CUDA" in one.flags)
        ],
        candidates=[
            _candidate(name, row, run, alone.get(row.case.strategy, 0), cores, delivered)
            for row, run in cases
        ],
    )


def at_fault_cost(model: Model, fault_s: float) -> Model:
    """Each case's CPU time changes by its faults times the difference, and its speed with that."""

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
    """Those whose strategies are alternatives to one usual loader."""
    return [name for name, workload in workloads.discover().items() if workload.baseline]


def _with_one_copy_per_node(model: Model, across_ranks: list[Model]) -> Model:
    warm = (one for one in across_ranks if one.cache == "warm" and one.device == model.device)
    cases = next((one.candidates for one in warm if one.machine == model.machine), [])
    return replace(model, candidates=model.candidates + [c for c in cases if c.memory.node_copies])


def _evidence_priority(journal: Journal) -> tuple[object, ...]:
    """The comparison that is named after the workload has all its strategies, so it leads."""
    header = journal.header
    *quality, started = views.run_priority(journal)
    return header.data != "generated", quality, header.comparison == header.workload, started


def fit(workload: str, journals: list[Journal]) -> list[Model]:
    """A model for each machine, variant, device and cache state, best first."""
    relevant = [j for j in journals if j.header.workload == workload and views.run_priority(j)[0]]
    relevant = [journal for journal in relevant if not views.was_busy(journal)]
    relevant.sort(key=_evidence_priority, reverse=True)
    models = []
    for machine in dict.fromkeys(journal.header.machine.name for journal in relevant):
        own = [journal for journal in relevant if journal.header.machine.name == machine]
        best = own[0].header
        own = [j for j in own if j.header.data in (best.data, "generated")]
        own = [j for j in own if j.header.definition == best.definition]
        own = [j for j in own if views.version_name(j.header) == views.version_name(best)]
        groups: dict[tuple[str, ...], list[tuple[Row, str]]] = {}
        for journal in own:
            for row in (row for table in summary.tables(journal) for row in table.ranked):
                if (settings := row.case.settings).advisable:
                    run = f"{journal.header.run}/{journal.header.comparison}"
                    work = settings.variant, settings.device, settings.cache
                    groups.setdefault(work, []).append((row, run))
        models += [_model(workload, own[0], found) for found in groups.values()]
    if models and (other := workloads.get(workload).across_ranks):
        across_ranks = fit(other, journals)
        models = [_with_one_copy_per_node(model, across_ranks) for model in models]
    return models

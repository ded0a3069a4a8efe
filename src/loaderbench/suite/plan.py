"""A plan is one comparison under one request: its cases, their data, and its journal's header."""

import functools
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

import numpy as np

from loaderbench import workloads
from loaderbench.common.errors import UserError
from loaderbench.common.files import digest
from loaderbench.common.units import MIB, show_bytes
from loaderbench.contract import Settings, Unsupported
from loaderbench.contract.overrides import RUN_KEYS, SIZES
from loaderbench.stored.journal import Journal
from loaderbench.stored.schema import FORMAT_VERSION, METHOD_VERSION, USER_VARIANT, Case, Header
from loaderbench.suite import catalog, grid
from loaderbench.suite.request import Request
from loaderbench.supervisor import launch
from loaderbench.system import limits, machine, nvml
from loaderbench.system.store import server
from loaderbench.workloads import cache
from loaderbench.workloads.base import Manifest

COLD_BATCHES = 16
"""A cold epoch has at least this many batches for each worker.

A cold figure is one epoch, which must be long beside its start-up.
"""
LEAST_RAM = 400 * MIB
"""A run needs this much free RAM, which is about what importing torch takes."""


def run_name(request: Request) -> str:
    software = digest([machine.revision().commit, machine.versions()], 4)
    return f"{request.stamp}-{request.size}-{software}"


@dataclass
class Plan:
    comparison: grid.Comparison
    request: Request

    def __post_init__(self) -> None:
        self.workload = workloads.get(self.comparison.workload)
        folder = self.request.own_data.get(self.workload.name)
        self.user_folder = Path(folder) if folder else None
        self._descriptions: dict[Settings, tuple[Path, Manifest]] = {}

    @property
    def strategies(self) -> dict[str, catalog.Strategy]:
        return catalog.strategies(self.workload.name)

    @property
    def definition(self) -> str:
        return f"{self.workload.name}-{self.workload.version}.{METHOD_VERSION}"

    @functools.cached_property
    def cases(self) -> list[Case]:
        axes = {k: v for k, v in self.request.overrides.items() if k not in RUN_KEYS}
        specs = self._choose(axes.pop("strategy", None))
        for variant in axes.get("variant", []):
            if variant not in self.workload.variants:
                choices = ", ".join(filter(None, self.workload.variants)) or "no variant"
                raise UserError(f"{self.comparison.name} has no variant {variant!r}: use {choices}")
        if "patch" in axes and not self.workload.with_patch:
            raise UserError(f"--set patch: {self.comparison.name} cuts no patches")
        if self.user_folder:
            axes |= {"variant": [USER_VARIANT], "items": [0]}
        return [self._sized(*spec) for spec in grid.vary(specs, axes)]

    def _choose(self, names: list[str] | None) -> list[grid.Spec]:
        """Return the grid's cases for the named strategies, or for all if `names` is None.

        A named strategy that is not in the grid takes the settings of the first that is.
        """
        specs = self.comparison.grid(self.request.size == "quick")
        if names is None:
            brief = self.request.size == "quick" and not self.user_folder
            left_out = self.comparison.not_in_quick if brief else ()
            return [spec for spec in specs if spec[0] not in left_out]
        model = [settings for name, settings in specs if name == specs[0][0]]
        return [
            (name, settings)
            for name in names
            if name in self.strategies
            for settings in [s for other, s in specs if other == name] or model
        ]

    def _sized(self, strategy: str, settings: Settings) -> Case:
        size = self.request.size
        if self.user_folder:
            items = len(np.load(self.user_folder / "labels.npy", mmap_mode="r"))
            usual = next(iter(self.workload.variants.values())).batch_size[size]
            batch_size = max(1, min(usual, items // 8))
        else:
            variant = self.workload.variants[settings.variant]
            items, batch_size = variant.items[size], variant.batch_size[size]
            if settings.cache == "cold":
                items = max(items, COLD_BATCHES * grid.default_workers() * batch_size)
            items = settings.items or items
        sized = replace(settings, items=items, batch_size=settings.batch_size or batch_size)
        return Case(strategy, sized, settings.label(strategy))

    def headline(self) -> list[Case]:
        """Return the two cases that say most: the baseline and the likely winner, on equal work."""
        comparison, usual = self.comparison, grid.default_workers()
        runnable = [c for c in self.cases if not self.why_skipped(c)]
        contenders = [c for c in runnable if not self.strategies[c.strategy].ceiling]
        contenders.sort(key=lambda case: case.settings.workers != usual)
        baselines = [c for c in contenders if c.matches(comparison.baseline)] or contenders
        pairs = [
            [baseline, rival]
            for baseline in baselines
            for rival in contenders
            if rival is not baseline and rival.settings.work() == baseline.settings.work()
        ]
        likely = (pair for pair in pairs if pair[1].matches(comparison.likely_winner))
        return next(likely, pairs[0] if pairs else baselines[:1])

    def due(self, journal: Journal, repeat: int) -> list[Case]:
        """Return the cases that lack this repeat, and that the request's stage includes."""
        if repeat and self.request.stage != "everything":
            return []
        return [
            case
            for case in (self.headline() if self.request.stage == "headline" else self.cases)
            if journal.remaining(case.label) and len(journal.trials_of(case.label)) <= repeat
        ]

    def why_skipped(self, case: Case) -> str:
        try:
            launch.variables_for(case.settings)
        except Unsupported as error:
            return str(error)
        if (case.settings.device == "cuda" or case.settings.pin) and not nvml.present():
            return catalog.NO_GPU
        if case.settings.cache == "cold" and self.workload.in_ram:
            return "its data is read into RAM before the first epoch, so no epoch is cold"
        if self.workload.served and (reason := server.missing()):
            return reason
        variant = self.workload.variants.get(case.settings.variant)
        if variant and variant.needs and (reason := catalog.lacking(variant.needs)):
            return reason
        strategy = self.strategies[case.strategy]
        if "NEEDS_CUDA" in strategy.flags and case.settings.device != "cuda":
            return strategy.missing() or "needs --set device=cuda"
        if case.settings.ranks * case.settings.nodes > 1 and "DISTRIBUTED" not in strategy.flags:
            return "it does not split its samples between ranks: see the comparison `ranks`"
        return strategy.missing()

    def folder(self, case: Case) -> Path:
        """Return the folder of the case's data, which is generated now if it is not cached."""
        return self._described(case.settings)[0]

    def manifest(self, case: Case) -> Manifest:
        return self._described(case.settings)[1]

    def _described(self, settings: Settings) -> tuple[Path, Manifest]:
        data = Settings(variant=settings.variant, items=settings.items, patch=settings.patch)
        if data not in self._descriptions:
            folder = self._prepared(data)
            self._descriptions[data] = folder, Manifest.load(folder)
        return self._descriptions[data]

    def _prepared(self, settings: Settings) -> Path:
        if self.user_folder:
            return self.user_folder
        folder = cache.generated(self.workload, settings.variant, settings.items)
        with_patch = settings.patch and self.workload.with_patch
        return with_patch(folder, settings.patch) if with_patch else folder

    def missing_data(self) -> dict[Path, int]:
        """Return the folders that are still to be generated, with the bytes that each needs."""
        if self.user_folder:
            return {}
        needed = {
            cache.generated_folder(self.workload, s.variant, s.items): s.items
            * self.workload.variants[s.variant].disk_per_item
            for s in (case.settings for case in self.cases if not self.why_skipped(case))
        }
        return {folder: size for folder, size in needed.items() if not folder.exists()}

    def header(self) -> Header:
        request, comparison, revision = self.request, self.comparison, machine.revision()
        repeats = (request.size != "quick" and comparison.repeats) or SIZES[request.size].repeats
        notes, reading, whole_data, finding = [], {}, None, ""
        if self.user_folder:
            manifest = self.manifest(self.cases[0])
            notes = [*manifest.notes, *(f"Left out: {line}" for line in manifest.left_out)]
            whole_data, finding = manifest.whole_data, manifest.finding
            if script := self.workload.script:
                reading = {n: value for n, value in request.reading.items() if n in script.options}
                if script.for_differing_shapes and "differing shapes" in manifest.traits:
                    reading["differing_shapes"] = True
        return Header(
            format_version=FORMAT_VERSION,
            run=run_name(request),
            started=datetime.now(timezone.utc).isoformat(timespec="milliseconds"),
            comparison=comparison.name,
            question=comparison.question,
            workload=self.workload.name,
            definition=self.definition,
            size=request.size,
            custom=request.custom,
            data=self.user_folder.name.rpartition("-")[2] if self.user_folder else "generated",
            repeats=request.one("repeats", repeats),
            baseline=comparison.baseline,
            ceilings=[name for name, s in self.strategies.items() if s.ceiling],
            cases=self.cases,
            machine=machine.measured(),
            versions=machine.versions(),
            commit=revision.commit,
            dirty=revision.dirty,
            notes=notes,
            reading=reading,
            whole_data=whole_data,
            finding=finding,
        )


def check_room(plans: list[Plan]) -> None:
    """Refuse a run that cannot fit, before any of it starts."""
    free, source = limits.free_ram()
    if free < LEAST_RAM:
        raise UserError(f"{source} leaves {show_bytes(free)} free, too little to import torch")
    missing = {folder: size for plan in plans for folder, size in plan.missing_data().items()}
    cache.require_disk(sum(missing.values()))

"""This module records and judges the samples of each case, before any case is timed."""

import itertools
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from loaderbench.check import one_rank
from loaderbench.check.order import ORDER
from loaderbench.check.record import Record
from loaderbench.check.verdict import Verdict, judge, of_reference
from loaderbench.common.errors import UserError
from loaderbench.contenders import ranks
from loaderbench.contenders.functions import Function
from loaderbench.contenders.grid import Grid
from loaderbench.stored.schema import Case, Trial
from loaderbench.supervisor import recording
from loaderbench.supervisor.failures import without_paths
from loaderbench.supervisor.session import Bounds, run_trial
from loaderbench.supervisor.slices import Entry
from loaderbench.trial.messages import FunctionTask, Inspection, Recording, Timing

MOST_SAMPLES = 200_000
EPOCH_PER_SECOND = 10
"""An epoch is read whole if it takes at most this many times the least timed seconds."""
NOTABLE_CANONICAL_SHARE = 0.2
"""A row says so if `canonical` takes more than this share of the loader's time for a sample."""


def _on_one_rank(case: Case) -> Case:
    return replace(case, settings=replace(case.settings, ranks=1))


def _task_of(function: Function, case: Case) -> FunctionTask:
    arguments = dict(case.arguments)
    return FunctionTask(function.source, function.name, arguments, distributed=function.distributed)


@dataclass(eq=False)
class Contender:
    """A contender is a case, together with what its check has shown."""

    function: Function
    case: Case
    outcome: Trial
    """This is the check's trial. If it is not ok, it stands for the case, which is not timed."""
    record: Record | None = None
    timing: Timing = field(default_factory=lambda: Timing(0))
    first_start_s: float = 0
    first_start_fault: str = ""
    """`first_start_s` and `first_start_fault` are those of `recording.Recorded`."""
    canonical_s: float = 0
    counted: ranks.Counted = field(default_factory=ranks.Counted)
    """This is what the case's ranks have shown, where `--set` asks for ranks."""
    picture: bytes = b""
    """This PNG shows the case's wrong images below the reference's."""
    account: str = ""
    steps: dict[str, Any] = field(default_factory=dict)
    """These are the findings about the steps of a sample, where those were timed."""

    @property
    def is_sound(self) -> bool:
        return self.outcome.status == "ok"

    @property
    def task(self) -> FunctionTask:
        return _task_of(self.function, self.case)

    def accept(self, verdict: Verdict) -> None:
        self.outcome.checked, self.outcome.remark = verdict.checked, verdict.remark
        self.picture = verdict.picture
        if verdict.fault:
            self.outcome.status, self.outcome.reason = "wrong", without_paths(verdict.fault)

    def with_account(self, verdict: Verdict) -> Verdict:
        """Return a verdict on one rank's samples, with what all the ranks have shown."""
        if verdict.fault:
            return verdict
        remark = f"{verdict.remark} {self.counted.remark}".strip()
        checked = verdict.checked if self.counted.is_shown else "structure"
        return replace(verdict, checked=checked, remark=remark)

    def count_an_epoch(self) -> None:
        """Give the account of the recorded epoch, unless the case's ranks have given theirs."""
        self.account = self.counted.remark
        if self.record and not self.account:
            self.account = one_rank.account_of(
                self.record, self.outcome.found.get("dataset_length")
            )

    def time_steps(self, bounds: Bounds) -> None:
        task = replace(self.task, purpose=Inspection("loaderbench.trial.steps.table:inspect"))
        trial = run_trial(_on_one_rank(self.case), task, 0, replace(bounds, ram=None))
        self.steps = {
            "steps": [step | {"place": ""} for step in trial.found.get("steps", [])],
            "why_no_steps": trial.found.get("why_no_steps", trial.reason),
        }

    def forget_samples(self) -> None:
        if self.record:
            shutil.rmtree(self.record.folder)
        self.record = None

    def entry(self, case: Case) -> Entry:
        """Return the entry with which the supervisor times this contender as `case`.

        A loader on a GPU is not sliced, as the GPU would go on working while its tree is stopped.
        """
        flags = frozenset(["WAITS"] if self.outcome.found.get("on_gpu") else [])
        if self.function.distributed:
            flags |= {"DISTRIBUTED"}
        return Entry(case, replace(self.task, purpose=self.timing), flags)

    def stamped(self, trial: Trial) -> Trial:
        """Return a trial with what the check has shown of its case."""
        remarks, prepare_s = [self.outcome.remark], trial.prepare_s
        if trial.status == "ok" and prepare_s is not None:
            prepare_s += self.first_start_s
            remarks.append(self._canonical_remark(trial.samples_per_s))
        return replace(
            trial,
            label=self.case.label,
            checked=self.outcome.checked,
            remark=" ".join(filter(None, remarks)),
            account=self.account,
            found=trial.found | self.steps,
            prepare_s=prepare_s,
            more=trial.more | self.counted.figures,
        )

    def _canonical_remark(self, samples_per_s: float) -> str:
        if self.canonical_s * samples_per_s < NOTABLE_CANONICAL_SHARE:
            return ""
        both = 1 / (1 / samples_per_s + self.canonical_s)
        return (
            f"Its speed leaves out `canonical`, which takes {1000 * self.canonical_s:.2g} ms for a "
            f"sample. With that work on this CPU, it would give about {both:,.0f} samples/s."
        )

    def failure(self) -> Trial:
        status, reason = self.outcome.status, self.outcome.reason
        figures = self.counted.figures
        return Trial(self.case.label, 0, status, reason, more=figures, account=self.account)


@dataclass
class Checks:
    grid: Grid
    folder: Path
    bounds: Bounds
    tolerances: dict[str, float]
    tell: Callable[[str], None]
    references: list[Contender] = field(default_factory=list)
    """The references are the first case of each table."""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._numbers = itertools.count()
        self._reached: set[str] = set()
        self._fields: dict[str, None] = {}

    def recorded(self, function: Function, case: Case, reference: Record | None) -> Contender:
        if function.problem:
            return Contender(function, case, Trial(case.label, 0, "failed", function.problem))
        seconds, number = EPOCH_PER_SECOND * max(1, self.bounds.least_seconds), next(self._numbers)
        plan = Recording(str(self.folder / str(number)), seconds, MOST_SAMPLES, seed=number)
        if reference:
            plan = recording.beside(reference, plan, case.settings.workers)
        task = _task_of(function, case)
        alone = _on_one_rank(case)
        found = recording.record_second_start(alone, task, plan, self.bounds, self.tolerances)
        if not (record := found.record):
            return Contender(function, case, found.outcome)
        self._fields |= dict.fromkeys(record.fields)
        contender = Contender(
            function,
            case,
            found.outcome,
            record,
            Timing(seconds if record.first.ended else 0, record.batch_samples),
            first_start_s=found.first_start_s,
            first_start_fault=found.first_start_fault,
            canonical_s=record.canonical_s,
        )
        if function.distributed:
            counted = ranks.count(case, task, record, found.outcome, self.bounds, seconds)
            contender.counted, contender.outcome = counted, counted.failure or found.outcome
            if counted.fault:
                contender.accept(Verdict(counted.fault))
            if not contender.is_sound:
                contender.forget_samples()
        return contender

    def judged(self, reference: Record, contender: Contender, title: str) -> Verdict:
        """Judge both starts of a case. `title` is what the messages call the reference."""
        assert contender.record
        verdict = judge(reference, contender.record, self.tolerances, title)
        if contender.first_start_fault and not verdict.fault:
            return Verdict(contender.first_start_fault)
        return contender.with_account(verdict)

    def contenders_of(self, function: Function, *, alone: bool = False) -> Iterator[Contender]:
        """Record each case of a function, and yield it as a contender.

        Only a call shows whether the function returns a bare Dataset, to which more settings apply.
        """
        reference = self.references[0].record if self.references and not alone else None
        self.tell(f"Checking {function.strategy}")
        first = self.recorded(function, self.grid.cases(function, is_dataset=True)[0], reference)
        is_dataset = first.outcome.found.get("is_dataset", False)
        self._reached |= self.grid.reaching(function, is_dataset=is_dataset or not first.is_sound)
        first.case, *others = self.grid.cases(function, is_dataset=is_dataset)
        yield first
        for case in others:
            self.tell(f"Checking {case.label}")
            yield self.recorded(function, case, reference)

    def _rivals(self, case: Case) -> list[Contender]:
        """Return the references of the tables that a case could join, the likeliest first."""
        rivals = [one for one in self.references if one.case.table.startswith(case.table)]
        rivals = [one for one in rivals if one.case.settings.step_ms == case.settings.step_ms]
        rivals = [one for one in rivals if one.case.settings.ranks == case.settings.ranks]
        sizes = {one.case.settings.batch_size for one in rivals}
        if "batch_size" in self.grid.settings and case.settings.batch_size and any(sizes):
            rivals = [r for r in rivals if r.case.settings.batch_size == case.settings.batch_size]
        return sorted(rivals, key=lambda one: -len({*one.case.arguments} & {*case.arguments}))

    def _plain_words(self, case: Case) -> list[str]:
        return [word for word in case.label.split() if word.partition("=")[0] in self.grid.texts]

    def place(self, contender: Contender, *, may_differ: bool = False) -> Verdict | None:
        """Put a contender in the table of a reference with the same samples, or in a new table.

        The baseline under other arguments may differ, as may anything with `may_differ`.
        """
        case, rivals, verdicts = contender.case, self._rivals(contender.case), []
        if rivals:
            contender.case = replace(case, table=rivals[0].case.table)
        if not contender.record:
            return None
        for rival in rivals:
            assert rival.record
            verdict = self.judged(rival.record, contender, rival.case.strategy)
            if not verdict.fault and not (may_differ and verdict.checked == "structure"):
                contender.case = replace(case, table=rival.case.table)
                return verdict
            verdicts.append(verdict)
        is_a_variant = all(
            rival.case.strategy == case.strategy
            and self._plain_words(rival.case) != self._plain_words(case)
            for rival in rivals
        )
        if not (is_a_variant or may_differ):
            return verdicts[0]
        verdict = contender.with_account(of_reference(contender.record))
        if not verdict.fault:
            if contender.first_start_fault:  # a reference is right by definition
                fault = without_paths(contender.first_start_fault)
                verdict = replace(verdict, remark=f"Mind that {fault}. {verdict.remark}".strip())
            self._open_table(contender, case, rivals, verdicts)
        return verdict

    def _open_table(
        self, contender: Contender, case: Case, rivals: list[Contender], verdicts: list[Verdict]
    ) -> None:
        parts = [case.table]
        if "batch_size" in self.grid.settings and case.settings.batch_size:
            parts.append(f"batch {case.settings.batch_size:,}")
        if rivals:
            parts.append(" ".join([case.strategy, *self._plain_words(case)]))
            self.notes.append(
                f"{case.label} gives other data than {rivals[0].case.label}, so it has a table of "
                f"its own: {without_paths(verdicts[0].fault or verdicts[0].remark).rstrip('.')}."
            )
        contender.case = replace(case, table=", ".join(parts))
        self.references.append(contender)

    def require_all_options_used(self) -> None:
        for name in self.grid.settings.keys() - self._reached:
            raise UserError(f"--set {name}: no function has a parameter of that name")
        for name in self.tolerances.keys() - {*self._fields, ORDER} if self._fields else ():
            raise UserError(f"--tolerance {name}: the fields are {', '.join(self._fields)}")

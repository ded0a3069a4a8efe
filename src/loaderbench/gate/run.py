"""This module runs the gate, `--against REV`.

It measures each function at a revision and in the working tree, until the verdict is settled.
"""

import itertools
import os
import re
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from loaderbench.check.verdict import Verdict
from loaderbench.common.errors import UserError
from loaderbench.contenders import checkout, functions
from loaderbench.contenders.checking import Checks, Contender
from loaderbench.contenders.functions import Function
from loaderbench.contenders.grid import Grid
from loaderbench.contenders.job import Job
from loaderbench.gate import landlock, provenance, timing
from loaderbench.gate.caches import CacheSearch
from loaderbench.gate.mirror import Mirror
from loaderbench.gate.provenance import Provenance, Uses
from loaderbench.gate.side import Side
from loaderbench.report.changes import Change
from loaderbench.stored.schema import Trial
from loaderbench.supervisor.session import Bounds, run_trial
from loaderbench.system.keeper import kept_folder
from loaderbench.trial.messages import PREFIX, Source

DEFINITION = re.compile(rf"^def ({PREFIX}\w+)", re.MULTILINE)
Result = Literal["same", "different", "broken", "added", "removed", "not compared"]


@dataclass(frozen=True)
class Output:
    """An output is what the gate learnt of a case's data, or of a function that one side lacks."""

    name: str
    """This is the function's name, as `--accept` takes it."""
    label: str
    result: Result
    reason: str = ""
    accepted: bool = False

    @property
    def fails(self) -> bool:
        return self.result != "same" and not self.accepted


@dataclass
class Gate:
    job: Job
    revision: str
    threshold: float
    accepted: list[str] = field(default_factory=list)
    trusted: list[Path] = field(default_factory=list)
    is_confined: bool = True
    commit: str = ""
    notes: list[str] = field(default_factory=list)
    outputs: dict[str, Output] = field(default_factory=dict)
    """This maps labels to outputs. Each is entered as soon as it is known."""
    has_compared_all: bool = False
    pairs: list[timing.Pair] = field(default_factory=list)

    def changes(self) -> list[Change]:
        return timing.changes_of(self.job)

    def is_settled(self, change: Change) -> bool:
        return timing.is_settled(change, self.threshold, self.job)

    def run(self) -> None:
        job, bounds = self.job, self.job.bounds()
        files = [file for file, _ in functions.parse(job.targets)]
        root = checkout.root_of(files[0])
        self._require_valid_input(files, root)
        self.commit = checkout.commit_of(root, self.revision)
        with kept_folder() as scratch, kept_folder() as records:
            self._lay_out(root, files, scratch, records)
            checks = self._compare_outputs(records, bounds)
            self.has_compared_all = True
            if not self.pairs:
                return
            for mirror in (self._old, self._new):
                mirror.side.is_watched = False
                mirror.side.save()
            revisions = checkout.Revision(self.commit), checkout.working_revision(files)
            for side, revision in enumerate(revisions):
                contenders = [pair[side] for pair in self.pairs]
                job.open_journal(checks, contenders, revision, job.repeats(timing.LEAST_REPEATS))
            for reference in checks.references:
                reference.forget_samples()
            for contender, trial in timing.measure(job, self.pairs, self.threshold):
                self._enter_failure(contender, trial)

    def _require_valid_input(self, files: list[Path], root: Path) -> None:
        for file in files:
            if not file.is_relative_to(root):
                raise UserError(f"{file}: it lies outside the repository {root}")
        for path in self.trusted:
            if not path.exists():
                raise UserError(f"--trust {path}: there is no such file or folder")
        if os.name != "posix":
            raise UserError("--against needs Linux or macOS")
        if self.is_confined and not landlock.version():
            raise UserError(
                "This system has no Landlock (Linux 5.13 or later), so the gate cannot keep "
                "compiled code such as torch.save from writing to your files. If your functions "
                "write no files, pass --unconfined."
            )

    def _lay_out(self, root: Path, files: list[Path], scratch: Path, records: Path) -> None:
        difference = checkout.difference_from(root, self.commit, scratch / "revision")
        borrowed = [
            file
            for file in dict.fromkeys(files)
            if file in difference.changed or file not in difference.tracked
            if not difference.earlier(file).is_file()
        ]
        for file in borrowed:
            self.notes.append(f"{self.revision} has no {file.name}, so both sides run today's.")
        side = partial(Side, str(root), writable=[str(records)], is_confined=self.is_confined)
        self._old = Mirror(side(str(scratch / "old")), difference, True, borrowed)
        self._new = Mirror(side(str(scratch / "new")), difference, False, borrowed)
        trusted = [
            spell(one) for one in self.trusted for spell in (os.path.abspath, os.path.realpath)
        ]
        self._provenance = Provenance(root, self.revision, difference, trusted, borrowed)
        self._caches = CacheSearch(trusted)

    def _compare_outputs(self, records: Path, bounds: Bounds) -> Checks:
        """Compare every function, and begin again if it turns out that one has read a cache."""
        for attempt in itertools.count():
            known_caches = set(self._caches.found)
            for mirror in (self._old, self._new):
                mirror.build(without=known_caches)
            self.pairs, self._users = [], list[tuple[Contender, Mirror, Uses]]()
            (folder := records / str(attempt)).mkdir()
            checks = self._check_all(folder, bounds)
            if self._old.difference.changed:  # the same code would build the same cache
                for contender, mirror, uses in self._users:
                    run = partial(self._run_once, contender, mirror.side, bounds)
                    self._caches.search(contender.case.label, mirror, uses, run)
            if self._caches.found == known_caches:
                break
        if caches := sorted(self._caches.found):
            more = f" and {len(caches) - 1:,} more" if len(caches) > 1 else ""
            self.notes.append(f"Each side built its own {os.path.relpath(caches[0])}{more}.")
        return checks

    def _run_once(self, contender: Contender, side: Side, bounds: Bounds, spare: Side) -> Trial:
        self.job.tell(f"Looking for caches among the files of {contender.case.label}")
        source = contender.function.source
        file, folder = (spare.mirrored(side.original(one)) for one in (source.file, source.folder))
        os.makedirs(folder, exist_ok=True)
        function = replace(contender.function, source=Source(file, folder, spare.file))
        case, task, _ = replace(contender, function=function).entry(contender.case)
        return run_trial(case, task, 0, replace(bounds, least_seconds=0, ram=None))

    def _inspect(self, mirror: Mirror, name: str, failure: str = "") -> Uses:
        """Return what the side has just used, or refuse to go on if that rules out a verdict."""
        uses = provenance.take_uses(mirror.side)
        objections = self._provenance.objections(mirror.side, uses, is_earlier=mirror.is_earlier)
        if objection := next(objections, "") or provenance.denial(failure, uses):
            raise UserError(f"cannot compare {name} with {self.revision}. {objection}")
        return uses

    def _check_all(self, folder: Path, bounds: Bounds) -> Checks:
        job = self.job
        try:
            found, copies = functions.find(
                job.targets, bounds, self._new.source_of, distributed=job.has_ranks
            )
        except UserError as error:
            self._inspect(self._new, job.targets[0], str(error))
            raise
        for package, origin in copies.items():
            is_ours = Path(origin).resolve().is_relative_to(self._new.side.root)
            if is_ours and "loaderbench" not in package and self._new.difference.changed:
                raise UserError(
                    f"{package} is installed as a copy of {origin}, so both sides would run the "
                    "same code. Install it with `pip install --editable`."
                )
        self._inspect(self._new, job.targets[0])
        grid = Grid.of(job.assignments, found)
        earlier, removed = self._earlier(grid.functions, found, bounds)
        self._require_known_names([*found, *removed])
        if len(grid.functions) == len(found):  # otherwise --set strategy has chosen among them
            for function in removed:
                reason = f"{self.revision} has {function.target}, and the working tree does not"
                self._enter(function, function.strategy, "removed", reason)
        checks = Checks(grid, folder, bounds, job.tolerances, job.tell)
        for function in grid.functions:
            if function.target in earlier:
                self._check(checks, earlier[function.target], function)
            else:
                self._check_added(checks, function)
        checks.require_all_options_used()
        return checks

    def _earlier(
        self, wanted: list[Function], found: list[Function], bounds: Bounds
    ) -> tuple[dict[str, Function], list[Function]]:
        """Return the revision's version of each function by its target, and those only it has."""
        earlier, removed = {}, self._of_deleted_files()
        whole_files = {str(file) for file, name in functions.parse(self.job.targets) if not name}
        for place in dict.fromkeys(function.source.file for function in wanted):
            file = self._new.side.original(place)
            of_file = [function for function in wanted if function.source.file == place]
            source = self._old.source_of(file)
            surveyed = functions.survey(
                source,
                [function.name for function in of_file],
                bounds,
                distributed=self.job.has_ranks,
            )
            self._inspect(self._old, Path(file).name, surveyed.reason)
            names, problem = surveyed.found.get("functions", {}), ""
            if surveyed.status != "ok":
                problem = f"{Path(file).name} does not import: {surveyed.reason}"
            for function in of_file:
                if problem or function.name in names or not function.name:
                    earlier[function.target] = replace(function, source=source, problem=problem)
            kept = {function.name for function in found if function.source.file == place}
            if file in whole_files and "" not in kept:
                gone = [name for name in names if name.startswith(PREFIX) and name not in kept]
                removed += [Function(name.removeprefix(PREFIX), name, source) for name in gone]
        return earlier, removed

    def _of_deleted_files(self) -> list[Function]:
        """Return the `bench_*` functions of deleted files, if one of the named files is new.

        A file that is new may be an old one under another name, whose functions are gone.
        """
        difference, removed = self._old.difference, []
        for file in sorted(difference.changed) if self._old.borrowed else []:
            earlier = difference.earlier(file)
            if file.suffix == ".py" and earlier.is_file() and not file.exists():
                source = self._old.source_of(str(file))
                for name in DEFINITION.findall(earlier.read_text(errors="replace")):
                    removed.append(Function(name.removeprefix(PREFIX), name, source))
        return removed

    def _require_known_names(self, known: list[Function]) -> None:
        for name in self.accepted:
            if not any(name in (one.strategy, one.name, one.target) for one in known):
                names = ", ".join(dict.fromkeys(one.strategy for one in known))
                raise UserError(f"--accept {name}: choose from {names}")

    def _enter(self, function: Function, label: str, result: Result, reason: str = "") -> Output:
        """Note a result. A function that is broken in the working tree cannot be accepted."""
        is_named = any(
            n in self.accepted for n in (function.strategy, function.name, function.target)
        )
        accepted = is_named and result not in ("same", "broken")
        output = Output(function.strategy, label, result, reason, accepted)
        self.outputs[function.target if result == "removed" else label] = output
        return output

    def _enter_failure(self, contender: Contender, trial: Trial) -> None:
        result: Result = "not compared" if trial.status == "skipped" else "broken"
        self._enter(
            contender.function, contender.case.label, result, f"{trial.status}: {trial.reason}"
        )

    def _check_added(self, checks: Checks, function: Function) -> None:
        """Check that a new function works, although it has no past to be compared with."""
        self._enter(
            function, function.strategy, "added", f"{self.revision} has no {function.target}"
        )
        for new in checks.contenders_of(function, alone=True):
            self._inspect(self._new, new.case.label, new.outcome.reason)
            if not new.is_sound:
                self._enter_failure(new, new.outcome)
            new.forget_samples()

    def _check(self, checks: Checks, old_function: Function, new_function: Function) -> None:
        """Check each case of a function against the same function at the revision, and no other.

        A function that differs from the first gets its own table, so that the stored run ranks
        nothing against other data.
        """
        for old in checks.contenders_of(old_function, alone=True):
            old_uses = self._inspect(self._old, old.case.label, old.outcome.reason)
            if verdict := checks.place(old, may_differ=True):
                old.accept(verdict)
            new = checks.recorded(new_function, old.case, old.record)
            new_uses = self._inspect(self._new, new.case.label, new.outcome.reason)
            if old.is_sound and new.is_sound:
                self._users += [(new, self._new, new_uses), (old, self._old, old_uses)]
            self._judge(checks, old, new)
            longest_s = min(side.timing.longest_epoch_s for side in (old, new))
            for side in (old, new):  # both are timed in whole epochs, or neither is
                side.timing = replace(side.timing, longest_epoch_s=longest_s)
            new.forget_samples()
            if old not in checks.references:
                old.forget_samples()
            self.pairs.append((old, new))

    def _judge(self, checks: Checks, old: Contender, new: Contender) -> None:
        enter = partial(self._enter, new.function, new.case.label)
        if not (new.is_sound and new.record):
            self._enter_failure(new, new.outcome)
        elif not (old.is_sound and old.record):
            why = f"{old.outcome.status} at {self.revision}: {old.outcome.reason}"
            enter("not compared", why)
            new.accept(Verdict(fault="", checked="structure", remark=why))
        else:
            verdict = checks.judged(old.record, new, self.revision)
            if verdict.fault:
                if enter("different", verdict.fault).accepted:
                    remark = f"Its change of data was accepted: {verdict.fault}"
                    verdict = Verdict(fault="", checked="structure", remark=remark)
            elif verdict.checked == "structure":
                enter("not compared", verdict.remark)
            else:
                enter("same", verdict.remark)
            new.accept(verdict)

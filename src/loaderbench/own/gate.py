"""`--against REV`: each function at a revision and in the working tree, until the verdict holds."""

import itertools
from dataclasses import dataclass, field, replace
from pathlib import Path

from loaderbench.check.verdict import judge
from loaderbench.common.errors import UserError
from loaderbench.own import checkout, functions
from loaderbench.own.checking import Checks, Entrant
from loaderbench.own.comparison import Job
from loaderbench.own.functions import Function
from loaderbench.own.grid import Grid
from loaderbench.report.changes import Change, changes
from loaderbench.supervisor.heat import run_together
from loaderbench.supervisor.session import Bounds
from loaderbench.system.keeper import kept_folder
from loaderbench.trial.messages import Source

LEAST_REPEATS = 3


@dataclass
class Gate:
    job: Job
    revision: str
    threshold: float
    commit: str = ""
    notes: list[str] = field(default_factory=list)
    pairs: list[tuple[Entrant, Entrant]] = field(default_factory=list)

    def changes(self) -> list[Change]:
        """Of the cases that both sides have a trial of."""
        return changes(*self.job.journals) if len(self.job.journals) == 2 else []

    def is_settled(self, change: Change) -> bool:
        """A case that has become leaner is not settled while it may also have become slower."""
        if not change.speed:
            return change.broken
        if len(change.after.trials) < self.job.repeats(LEAST_REPEATS):
            return False
        is_known = change.verdict(self.threshold) != "inconclusive"
        could_be_worse = (
            change.speed.low < 1 - self.threshold or (change.memory or 1) > 1 + self.threshold
        )
        return change.regressed(self.threshold) or (is_known and not could_be_worse)

    def run(self) -> None:
        job, bounds = self.job, self.job.bounds()
        files = [file for file, _ in functions.parse(job.targets)]
        root = checkout.root_of(files[0])
        for file in files:
            if not file.is_relative_to(root):
                raise UserError(f"{file}: it lies outside the repository {root}")
        self.commit = checkout.commit_of(root, self.revision)
        found, copies = functions.find(job.targets, bounds)
        for package, folder in copies.items():
            if Path(folder).resolve().is_relative_to(root) and "loaderbench" not in package:
                raise UserError(
                    f"{package} is installed as a copy of {folder}, so both sides would run the "
                    "same code. Install it with `pip install --editable`."
                )
        grid = Grid.of(job.assignments, found)
        with kept_folder() as scratch:
            checkout.copy_revision(root, self.commit, scratch / root.name)
            earlier = self._earlier(grid.functions, root, scratch / root.name, bounds)
            with kept_folder() as records:
                checks = Checks(grid, records, bounds, job.tolerances, job.tell)
                for old, new in earlier:
                    self._check(checks, old, new)
                checks.require_all_options_used()
            revisions = checkout.Revision(self.commit), checkout.working_revision(files)
            for side, revision in enumerate(revisions):
                entrants = [pair[side] for pair in self.pairs]
                job.open_journal(checks, entrants, revision, job.repeats(LEAST_REPEATS))
            self._measure(bounds)

    def _earlier(
        self, wanted: list[Function], root: Path, copy: Path, bounds: Bounds
    ) -> list[tuple[Function, Function]]:
        """Each function that the revision has too: its own, and the working tree's."""
        pairs = []
        for file in dict.fromkeys(function.source.file for function in wanted):
            of_file = [function for function in wanted if function.source.file == file]
            place, is_new = checkout.own_copy_of(Path(file), root, copy)
            if is_new:
                self.notes.append(
                    f"{self.revision} has no {place.name}, so both sides run today's."
                )
            folder = Path.cwd()
            if folder.is_relative_to(root):
                (folder := copy / folder.relative_to(root)).mkdir(parents=True, exist_ok=True)
            source = Source(str(place), str(folder), [str(root), str(copy)])
            surveyed = functions.survey(source, [function.name for function in of_file], bounds)
            if surveyed.status != "ok":
                raise UserError(
                    f"{place.name} does not import at {self.revision}: {surveyed.reason}"
                )
            for function in of_file:
                if function.name in surveyed.found["functions"] or not function.name:
                    pairs.append((replace(function, source=source, problem=""), function))
                else:
                    self.notes.append(f"{function.target} is new, so it is not compared.")
        if not pairs:
            raise UserError(f"{self.revision} has none of these functions")
        return pairs

    def _check(self, checks: Checks, old_function: Function, new_function: Function) -> None:
        """A function answers only to its own past. One that differs from the first gets its own
        table, so that the stored run ranks nothing against other data."""
        for old in checks.entrants_of(old_function, alone=True):
            if verdict := checks.place(old, may_differ=True):
                old.accept(verdict)
            new = checks.recorded(new_function, old.case, old.record)
            if old.record and new.record:
                new.accept(judge(old.record, new.record, checks.tolerances, self.revision))
            longest_s = min(side.timing.longest_epoch_s for side in (old, new))
            for side in (old, new):  # both are timed in whole epochs, or neither is
                side.timing = replace(side.timing, longest_epoch_s=longest_s)
            new.forget_samples()
            if old not in checks.references:
                old.forget_samples()
            self.pairs.append((old, new))

    def _measure(self, bounds: Bounds) -> None:
        due = self.pairs
        for repeat in itertools.count():
            for pair in due:
                sound = [side for side in (repeat % 2, 1 - repeat % 2) if pair[side].is_sound]
                self.job.tell(f"Timing {pair[0].case.label}, trial {repeat + 1}")
                entries = [pair[side].entry(str(side)) for side in sound]
                for trial in list(run_together(entries, repeat, bounds)):
                    side = int(trial.label)
                    self.job.journals[side].append(pair[side].stamped(trial))
            unsettled = {c.after.case for c in self.changes() if c.speed and not self.is_settled(c)}
            if not (due := [pair for pair in self.pairs if pair[1].case in unsettled]):
                return

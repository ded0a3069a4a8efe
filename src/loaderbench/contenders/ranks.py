"""This module runs a user's function on several ranks, and gives the account of their epoch.

What the epoch should hold is known from the check, which has recorded the function on one rank.
"""

import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from loaderbench.check import account, account_text, resuming, rules
from loaderbench.check.account import Account, Share
from loaderbench.check.identity import Identity
from loaderbench.check.profile import Profile
from loaderbench.check.record import Record
from loaderbench.stored.schema import Case, Trial
from loaderbench.supervisor.recording import PATIENCE
from loaderbench.supervisor.session import Bounds, run_trial
from loaderbench.trial.messages import Counting, FunctionTask

PROBED_SAMPLES = 16
NO_IDENTITY = (
    "It is not shown to be right: nothing tells its samples apart on several ranks, so only their "
    "number was compared. Put each sample's index or name into the batch."
)


@dataclass
class Counted:
    """This class holds what the ranks have shown of one case."""

    failure: Trial | None = None
    fault: str = ""
    remark: str = ""
    is_shown: bool = True
    """This is false if the samples could not be told apart, which may have hidden a fault."""
    figures: dict[str, float] = field(default_factory=dict)


class _Failed(Exception):
    def __init__(self, trial: Trial) -> None:
        self.trial = trial


def _sampled(folder: Path, epoch: int, workers: int) -> Share | None:
    path = folder / f"indices-{epoch}.npz"
    if not path.exists():
        return None
    with np.load(path) as saved:
        ids, sizes = (saved[name].astype(np.int64, copy=False) for name in ("ids", "sizes"))
        return Share(ids, sizes, bool(saved["ended"]), workers)


def _is_reshuffled(first: list[Share], second: list[Share]) -> bool:
    pairs = zip(first, second, strict=True)
    return not all(rules.is_same_order(one.ids, other.ids) for one, other in pairs)


class _Count:
    def __init__(
        self, case: Case, task: FunctionTask, alone: Record, checked: Trial, bounds: Bounds
    ) -> None:
        self.case, self.task, self.alone, self.found = case, task, alone, checked.found
        self.bounds = replace(bounds, ram=None)
        self.workers = self.found.get("settings", {}).get("workers", 0)
        self.folder = alone.folder / "ranks"
        self.folder.mkdir()

    def _run(self, name: str, plan: Counting, ranks: int = 0) -> list[Record]:
        settings = replace(self.case.settings, ranks=ranks or self.case.settings.ranks)
        plan = replace(plan, folder=str(self.folder / name))
        trial = run_trial(
            replace(self.case, settings=settings), replace(self.task, purpose=plan), 0, self.bounds
        )
        if trial.status != "ok":
            raise _Failed(trial)
        return [Record.load(Path(plan.folder, str(rank))) for rank in range(settings.ranks)]

    def _probe(self) -> list[list[int]]:
        """Return the first batches of indices of one rank alone, if they index a whole Dataset."""
        first, probe = self.alone.first, list[list[int]]()
        if self.found.get("dataset_length") and all(type(one) is int for one in first.indices):
            for batch in first.batches() if first.indices else ():
                if batch.start < PROBED_SAMPLES:
                    probe.append(first.indices[batch])
        return probe

    def _by_indices(self, identity: Identity, plan: Counting) -> Account | None:
        """Count the samplers' indices, or return None if those are not alike on every rank."""
        folders = [record.folder for record in identity.records]
        first, second = ([_sampled(one, n, self.workers) for one in folders] for n in (0, 1))
        shares, later = ([share for share in epoch if share] for epoch in (first, second))
        if len(shares + later) < 2 * len(folders) or not identity.agrees_at_indices():
            return None
        own, length = identity.profile.first, self.found["dataset_length"]
        if not all(
            0 <= share.ids.min(initial=0) <= share.ids.max(initial=0) < length for share in shares
        ):
            return None
        if own.ended and identity.profile.labels and len(set(own.indices)) == length:
            labels = np.zeros(length, np.int64)
            labels[own.indices] = identity.shares([own], 0)[0].labels
            for share in shares:
                share.labels = labels[share.ids]
        found = self._against_the_dataset(shares, identity.profile)
        if found.has_lost and not own.ended and self.found.get("replicas", 1) == 1:
            found = self._against_one_rank(shares, plan) or found
        found.is_reshuffled = _is_reshuffled(shares, later)
        return found

    def _against_the_dataset(self, shares: list[Share], profile: Profile) -> Account:
        """Count against the whole Dataset, or against the part that the sampler always chooses.

        A sampler that splits the data even for one rank has made no such choice.
        """
        own, length = profile.first, self.found["dataset_length"]
        is_known = own.ended and not self.alone.drops_some and self.found.get("replicas", 1) == 1
        has_repeats = len(set(own.indices)) < len(own.indices)
        expected = np.ones(length, np.int8) if all(share.ended for share in shares) else None
        if is_known and profile.gives_all_samples:
            expected = np.bincount(own.indices, minlength=length)
            return account.count(shares, expected, with_replacement=False)
        return account.count(shares, expected, with_replacement=is_known or has_repeats or None)

    def _against_one_rank(self, shares: list[Share], plan: Counting) -> Account | None:
        """Count against one rank's whole sampler, if that leaves out part of the Dataset too."""
        [record] = self._run("alone", replace(plan, reads_samples=False), ranks=1)
        alone = _sampled(record.folder, 0, 0)
        if not alone or len(alone.ids) + self.alone.batch_samples > self.found["dataset_length"]:
            return None
        expected = np.bincount(alone.ids, minlength=self.found["dataset_length"])
        if all(expected[share.ids].all() for share in shares):
            return account.count(shares, expected, with_replacement=False)
        return account.count(shares, total=len(alone.ids))  # its part changes by chance

    def _by_samples(self, identity: Identity) -> tuple[Account, str]:
        """Count the samples themselves. Also say if some are strange to one rank alone."""
        profile, alone = identity.profile, self.alone
        first, second = (
            identity.shares([record.epochs[n] for record in identity.records], self.workers)
            for n in (0, 1)
        )
        is_listed = profile.first.ended and (profile.gives_all_samples or alone.drops_some)
        expected, total, fault = None, len(profile.first.samples) if is_listed else None, ""
        left_out = alone.batch_samples * max(1, self.workers) if alone.drops_some else 0
        if total and (alone.stream_length or 0) > total + left_out:  # one rank loses some as well
            total = alone.stream_length
        elif is_listed and identity.is_exact:
            expected, strangers = identity.expected(first)
            if len(strangers) > left_out:
                example = identity.name_of(strangers[0])
                fault = f"one rank alone lacks {len(strangers):,} of its samples, such as {example}"
        found = account.count(
            first,
            expected,
            total=total,
            is_stream=bool(self.found.get("is_stream")),
            with_replacement=None if expected is None else False,
            ids_are_places=identity.ids_are_places,
            name_of=identity.name_of,
        )
        if identity.is_exact:
            found.is_reshuffled = _is_reshuffled(first, second)
        elif total and found.is_whole:
            most = total + len(first) * max(1, self.workers) * found.batch_size
            if found.samples >= most:
                fault = f"an epoch has {found.samples:,} samples, and {total:,} on one rank alone"
        return found, fault

    def _resume(self, identity: Identity, plan: Counting, counted: Counted) -> str:
        """Resume the second epoch in fresh processes, and say what that loses and repeats."""
        records = identity.records
        if not identity.is_exact or not all((one.folder / "state").exists() for one in records):
            return "Resuming was not examined."
        from_state = replace(plan, probe=[], resumes=str(records[0].folder.parent))
        try:
            resumed = [identity.comparable(one).first for one in self._run("resumed", from_state)]
        except _Failed as failed:
            return f"It fails to resume: {failed.trial.reason}."
        unbroken = [record.epochs[1] for record in records]
        lost, repeated = resuming.count(identity, unbroken, plan.cut, resumed)
        counted.figures["resume_repeated_samples"] = repeated
        opening = f"Resumed after {plan.cut:,} steps in fresh processes, it"
        if lost is None:
            return f"{opening} repeats {repeated:,} samples, in the part that was read."
        counted.figures["resume_lost_samples"] = lost
        if lost or repeated:
            return f"{opening} loses {lost:,} samples, and repeats {repeated:,}."
        return f"{opening} loses and repeats nothing."

    def counted(self, seconds: float) -> Counted:
        first, has_state, probe = self.alone.first, self.found.get("has_state"), self._probe()
        plan = Counting(
            "",
            PATIENCE * seconds,
            2 * len(first.samples) if first.ended else len(first.samples),
            reads_samples=bool(has_state or not probe),
            probe=probe,
            length=self.found.get("dataset_length"),
            cut=max(1, len(first.sizes) // self.case.settings.ranks // 2) if has_state else 0,
        )
        identity = Identity(self.alone, [r for r in self._run("first", plan) if r.epochs])
        is_complete = len(identity.records) == self.case.settings.ranks
        found, fault = self._by_indices(identity, plan) if probe and is_complete else None, ""
        counted = Counted()
        if not found:
            if not plan.reads_samples:
                plan = replace(plan, reads_samples=True, probe=[])
                identity = Identity(self.alone, self._run("second", plan))
            found, fault = self._by_samples(identity)
            counted.is_shown = identity.is_exact
        counted.fault = fault or account_text.fault(found)
        figures = {"mixing": found.mixing}
        if counted.is_shown:
            figures |= {"missing_samples": found.missing, "repeated_samples": found.repeated}
        counted.figures = {name: value for name, value in figures.items() if value is not None}
        remarks = [account_text.describe(found) if counted.is_shown else NO_IDENTITY]
        if has_state and not counted.fault:
            remarks.append(self._resume(identity, plan, counted))
        counted.remark = " ".join(remarks)
        return counted


def count(
    case: Case, task: FunctionTask, alone: Record, checked: Trial, bounds: Bounds, seconds: float
) -> Counted:
    """Count an epoch on the case's ranks. `alone` and `checked` are from the check on one rank."""
    counting = _Count(case, task, alone, checked, bounds)
    try:
        return counting.counted(seconds)
    except _Failed as failed:
        return Counted(failure=failed.trial)
    finally:
        shutil.rmtree(counting.folder)

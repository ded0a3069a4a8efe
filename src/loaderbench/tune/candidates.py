"""This module says how a trial gets each case's loader: by a rewrite, a snapshot or a patch."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from loaderbench.contract import Settings
from loaderbench.stored.schema import Case
from loaderbench.trial.messages import FunctionTask, ScriptTask, Site
from loaderbench.tune.edit import Edit, changed_arguments
from loaderbench.tune.patch import NoSafePatch, Patch, code_without_a_patch, patch_for
from loaderbench.tune.proposals import Proposal
from loaderbench.tune.standings import KIT, changes_of, loader_of

Task = FunctionTask | ScriptTask
FILLING_S = 2
"""A trial fills a cache with as many batches as the user's own loader gives in this time."""


def rewritten(task: Task, *names: str, **options: Any) -> Task:
    """Return a task whose loader goes through these functions of `tune/rewrites.py`."""
    rewrites = [f"loaderbench.tune.rewrites:{name}" for name in ("as_dataloader", *names)]
    return replace(task, rewrites=rewrites, options=options)


@dataclass
class Candidates:
    task: Task
    folder: Path
    own: Settings
    found: dict[str, Any]
    """These are the findings about the user's own loader."""
    batches_per_s: float
    proposals: dict[str, Proposal] = field(default_factory=dict)
    snapshot: ScriptTask | None = None
    """This task loads the script's saved loader, so that the search need not start the script."""
    why_no_patch: str = ""
    """This says why a patch did not work when it was run."""

    def proposal_of(self, case: Case) -> Proposal | None:
        return self.proposals.get(changes_of(case))

    def edit_of(self, case: Case) -> Edit:
        proposal = self.proposal_of(case)
        use_kit = loader_of(case) == KIT
        arguments = changed_arguments(self.own, case.settings)
        return Edit(proposal.changes if proposal else [], use_kit, arguments)

    def patch_of(self, case: Case) -> Patch:
        if self.why_no_patch:
            raise NoSafePatch(self.why_no_patch)
        sites: list[Site] = self.found.get("sites", [])
        return patch_for(self.edit_of(case), sites)

    def code_of(self, case: Case) -> str:
        """Return the lines that make a case's loader, where they cannot be given as a patch."""
        edit = self.edit_of(case)
        if not self.found.get("is_dataset"):
            return code_without_a_patch(edit)
        shuffle = {} if self.found.get("is_stream") else {"shuffle": True}
        edit = replace(edit, arguments=shuffle | edit.arguments)
        return code_without_a_patch(edit, self.own.batch_size)

    def filled_batches(self, case: Case) -> int:
        return max(2 * case.settings.workers, math.ceil(FILLING_S * self.batches_per_s), 2)

    def unfilled_bytes(self, case: Case) -> float:
        """Return how much more a case's cache takes in training than in a trial."""
        proposal, length = self.proposal_of(case), self.found.get("length")
        if not (proposal and length):
            return 0
        filled = min(1, self.filled_batches(case) * self.own.batch_size / length)
        return float(proposal.whole_cache_bytes * proposal.cached_share * (1 - filled))

    def _with_cache_filled(self, case: Case, task: Task, *names: str, is_timed: bool) -> Task:
        proposal = self.proposal_of(case)
        if is_timed and proposal and proposal.whole_cache_bytes:
            names += ("with_filled_cache",)
        options = vars(self.edit_of(case)) | {"filled_batches": self.filled_batches(case)}
        return rewritten(task, *names, **options)

    def searched(self, case: Case) -> Task:
        """Return the task by which the search times a case."""
        return self._with_cache_filled(case, self.snapshot or self.task, "with_edit", is_timed=True)

    def real(self, case: Case, *, patched: bool, is_timed: bool) -> Task:
        """Return a task that starts the user's own script, as a patch leaves it if `patched`."""
        if not (patched and self.edit_of(case)):
            return self._with_cache_filled(case, self.task, "with_edit", is_timed=is_timed)
        patch, copy = self.patch_of(case), self.folder / "patched.py"
        copy.write_bytes(patch.after)
        task = replace(self.task, patched=[str(patch.file), str(copy)])
        return self._with_cache_filled(case, task, is_timed=is_timed)

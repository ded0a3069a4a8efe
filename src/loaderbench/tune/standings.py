"""This module holds `tune`'s trials, and says which case has won by them."""

from dataclasses import dataclass, field, replace

from loaderbench.contract import Settings
from loaderbench.report import summary
from loaderbench.report.answer import AS_FAST
from loaderbench.report.summary import Row, Table
from loaderbench.stored.schema import Case, Trial

TORCH, KIT = "yours", "kit"
"""A case's strategy is the user's class of loader or the kit's, and a `+` before each change."""
KEEPING_UP = 1.05
"""A loader keeps up if loading makes a training step at most this many times as long."""


def case_of(settings: Settings, strategy: str = TORCH) -> Case:
    if not settings.workers:
        settings = replace(settings, prefetch=Settings.prefetch)
    settings = settings.normalised()
    return Case(strategy, settings, replace(settings, batch_size=0, freeze=True).label(strategy))


def loader_of(case: Case) -> str:
    return case.strategy.partition("+")[0]


def changes_of(case: Case) -> str:
    """Return the label of a case's proposal, which is empty if it has no changes."""
    return case.strategy.partition("+")[2]


def _complexity(row: Row) -> tuple[int, bool, int]:
    strategy, settings = row.case.strategy, row.case.settings
    return strategy.count("+"), strategy.startswith(KIT), settings.workers * settings.prefetch


@dataclass
class Standings:
    original: Case
    """This case has the user's own settings."""
    step_s: float = 0
    """The user's training step takes this long. It is 0 if that is not known."""
    trials: dict[Case, list[Trial]] = field(default_factory=dict)
    rounding: set[str] = field(default_factory=set)
    """These combinations of changes differ by rounding, which the user has not admitted."""

    def is_aside(self, case: Case) -> bool:
        """Tell whether a case is only named beside the winner, as the user has to ask for it."""
        has_other_allocator = case.settings.allocator != self.original.settings.allocator
        return has_other_allocator or changes_of(case) in self.rounding

    def seconds_per_batch(self, row: Row) -> float:
        """Return the time of a training step with its loading, which workers do beside the step."""
        settings = row.case.settings
        loading_s = settings.batch_size / row.rate
        return max(self.step_s, loading_s) if settings.workers else self.step_s + loading_s

    def keeps_up(self, row: Row) -> bool:
        return row.ok and self.seconds_per_batch(row) <= KEEPING_UP * self.step_s

    def has_one_that_keeps_up(self) -> bool:
        rows = (row for row in self.table().rows if not self.is_aside(row.case))
        return any(self.is_usable(row.case) and self.keeps_up(row) for row in rows)

    def winner_keeps_up(self) -> bool:
        winner = self.winner()
        return any(row.case == winner and self.keeps_up(row) for row in self.table().rows)

    def table(self) -> Table:
        rows = [Row(case, trials) for case, trials in self.trials.items()]
        return summary.table_of(rows, {"strategy": TORCH, **vars(self.original.settings)})

    def status(self, case: Case) -> str:
        return Row(case, self.trials[case]).verdict.status if case in self.trials else ""

    def is_usable(self, case: Case) -> bool:
        """Tell whether a case works, and has not failed to be checked."""
        return self.status(case) == "ok" and self.trials[case][0].checked != "structure"

    def speeds(self) -> dict[Case, float]:
        """Return the estimated speed of each usable case, over that of one of them."""
        table = self.table()
        rows = [row for row in table.rows if self.is_usable(row.case)]
        unit = max(rows, key=lambda row: len(row.trials), default=None)
        return {row.case: table.ratio(row, unit).value for row in rows if unit}

    def leader(self, strategy: str = "") -> Case | None:
        """Return the case that seems fastest, of one strategy or of all. Its lead may be noise."""
        speeds = {
            case: speed
            for case, speed in self.speeds().items()
            if strategy in ("", case.strategy) and not self.is_aside(case)
        }
        return max(speeds, key=speeds.__getitem__, default=None)

    def is_shown_faster(self, case: Case, other: Case) -> bool:
        """Tell whether the range of the two cases' ratio lies wholly above 1."""
        table = self.table()
        rows = {row.case: row for row in table.rows}
        return table.faster(rows[case], rows[other])

    def winner(self) -> Case | None:
        """Return the case to recommend, which is the user's own unless another is shown faster.

        Of cases that are as fast, or that all keep up, it is the simplest. One that needs the kit
        has to be shown faster than the best of torch's settings, too.
        """
        table, speeds = self.table(), self.speeds()
        rows = {r.case: r for r in table.rows if r.case in speeds and not self.is_aside(r.case)}
        best = rows.get(self.original)
        for needs_kit in (False, True):
            if best and self.keeps_up(best):
                break
            faster = [
                row
                for case, row in rows.items()
                if (case.strategy != TORCH) == needs_kit and (not best or table.faster(row, best))
            ]
            least = AS_FAST * max((speeds[row.case] for row in faster), default=0)
            enough = [row for row in faster if speeds[row.case] >= least or self.keeps_up(row)]
            best = min(enough, key=_complexity, default=best)
        return best.case if best else None

    def better_asides(self) -> list[Case]:
        """Return the fastest case that rounds, and one with another allocator that would win."""
        winner, speeds = self.winner(), self.speeds()
        if not winner or self.has_one_that_keeps_up():
            return []
        asides = [c for c in speeds if self.is_aside(c) and self.is_shown_faster(c, winner)]
        asides.sort(key=speeds.__getitem__)
        return list({case.settings.allocator: case for case in asides}.values())

    def rule_out_the_unchecked(self) -> None:
        """Keep every case from winning that no check has passed, as after Ctrl-C."""
        for trials in self.trials.values():
            trials[0].checked = trials[0].checked or "structure"

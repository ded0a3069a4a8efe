"""This module holds `tune`'s trials, and says which case has won by them."""

from dataclasses import dataclass, field, replace

from loaderbench.contract import Settings
from loaderbench.report import summary
from loaderbench.report.answer import AS_FAST
from loaderbench.report.summary import Row, Table
from loaderbench.stored.schema import Case, Trial

TORCH, KIT = "yours", "kit"
"""These are the strategies of `tune`'s cases: the user's class of loader, or the kit's."""


def case_of(settings: Settings, strategy: str = TORCH) -> Case:
    if not settings.workers:
        settings = replace(settings, prefetch=Settings.prefetch)
    settings = settings.normalised()
    return Case(strategy, settings, replace(settings, batch_size=0, freeze=True).label(strategy))


def _in_flight(row: Row) -> int:
    return row.case.settings.workers * row.case.settings.prefetch


@dataclass
class Standings:
    original: Case
    """This case has the user's own settings."""
    trials: dict[Case, list[Trial]] = field(default_factory=dict)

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
        speeds = {c: speed for c, speed in self.speeds().items() if strategy in ("", c.strategy)}
        return max(speeds, key=speeds.__getitem__, default=None)

    def is_shown_faster(self, case: Case, other: Case) -> bool:
        """Tell whether the range of the two cases' ratio lies wholly above 1."""
        table = self.table()
        rows = {row.case: row for row in table.rows}
        return table.faster(rows[case], rows[other])

    def winner(self) -> Case | None:
        """Return the case to recommend, which is the user's own unless another is shown faster.

        Of cases that are as fast, it is the one that prefetches least. The kit's loader has to be
        shown faster than the best of torch's, too.
        """
        table, speeds = self.table(), self.speeds()
        rows = {row.case: row for row in table.rows if row.case in speeds}
        best = rows.get(self.original)
        for strategy in (TORCH, KIT):
            faster = [
                row
                for case, row in rows.items()
                if case.strategy == strategy and (best is None or table.faster(row, best))
            ]
            fastest = max((speeds[row.case] for row in faster), default=0)
            as_fast = [row for row in faster if speeds[row.case] >= AS_FAST * fastest]
            best = min(as_fast, key=_in_flight, default=best)
        return best.case if best else None

    def rule_out_the_unchecked(self) -> None:
        """Keep every case from winning that no check has passed, as after Ctrl-C."""
        for trials in self.trials.values():
            trials[0].checked = trials[0].checked or "structure"

"""This module follows the answer to one question across library versions and commits."""

import itertools
from dataclasses import dataclass, field

from loaderbench.common.units import show_ratio
from loaderbench.report import names, summary, views
from loaderbench.report.summary import Table
from loaderbench.stored.journal import Journal
from loaderbench.stored.schema import Header


@dataclass
class Reversal:
    winner: str
    loser: str
    was: float
    now: float
    """`was` and `now` are the winner's speed over the loser's, before and after."""
    before: Header
    after: Header

    def __str__(self) -> str:
        return (
            f"{self.winner} overtook {self.loser}: it ran at {show_ratio(self.was)} its speed "
            f"before, and at {show_ratio(self.now)} here."
        )

    @property
    def libraries(self) -> list[str]:
        return views.changed_libraries(self.before, self.after)

    @property
    def with_versions(self) -> str:
        return (
            f"{self.winner} has {show_ratio(self.was)} the speed of {self.loser} on "
            f"{views.version_name(self.before, self.libraries)}, and {show_ratio(self.now)} on "
            f"{views.version_name(self.after, self.libraries)}."
        )


@dataclass
class Point:
    header: Header
    table: Table
    winner_changed: bool = False
    reversals: list[Reversal] = field(default_factory=list)
    """These pairs had a significant order at the point before, which is significantly reversed."""


@dataclass
class Series:
    machine: str
    size: str
    title: str
    points: list[Point]


def _mark(before: Point, point: Point) -> None:
    earlier, table = before.table, point.table
    old = {row.case: row for row in earlier.ranked}
    shared = [row for row in table.ranked if row.case in old]
    if not shared:
        return
    old_winner, winner = max(shared, key=lambda row: old[row.case].rate), table.ranked[0]
    had_lost = winner.case not in old or earlier.faster(old[old_winner.case], old[winner.case])
    had_won = old_winner.case == earlier.ranked[0].case
    point.winner_changed = had_won and had_lost and table.faster(winner, old_winner)
    for first in shared:
        for second in shared:
            if table.faster(first, second) and earlier.faster(old[second.case], old[first.case]):
                was = earlier.ratio(old[first.case], old[second.case]).value
                now = table.ratio(first, second).value
                both = names.described(table, first), names.described(table, second)
                point.reversals.append(Reversal(*both, was, now, before.header, point.header))


def series(journals: list[Journal]) -> list[Series]:
    """Return a series for each machine, size and table, with a point per version and commit."""
    groups: dict[tuple[str, ...], dict[tuple[str, str], Point]] = {}
    for journal in sorted(journals, key=views.run_priority):
        header = journal.header
        for table in summary.tables(journal):
            if table.ranked:
                work = (
                    header.machine.name,
                    views.size_name(header),
                    table.title,
                    header.definition,
                )
                at = (views.version_name(header), header.commit + views.commit_name(header))
                groups.setdefault(work, {})[at] = Point(header, table)
    found = []
    for (machine, size, title, _), by_version in groups.items():
        points = list(by_version.values())
        points.sort(key=lambda point: (views.version_order(point.header), point.header.started))
        for earlier, point in itertools.pairwise(points):
            _mark(earlier, point)
        found.append(Series(machine, size, title, points))
    return sorted(found, key=lambda one: -len(one.points))


def version_reversals(found: list[Series]) -> list[Reversal]:
    """Return the reversals between library versions at one commit.

    Those with the fewest changed libraries come first, and among them the largest.
    """
    reversals = (one for line in found for point in line.points for one in point.reversals)
    by_version = [one for one in reversals if one.before.commit == one.after.commit]
    return sorted(by_version, key=lambda one: (len(one.libraries), one.was / one.now))

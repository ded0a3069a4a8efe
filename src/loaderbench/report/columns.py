"""The columns of a result table, shared by the terminal and the site."""

from collections.abc import Callable
from dataclasses import dataclass

from loaderbench.report.summary import Row, Table
from loaderbench.units import MIB, show_ratio


@dataclass(frozen=True)
class Column:
    heading: str
    value: Callable[[Row], float | None]
    show: Callable[[float], str]
    brief: bool = True
    """Whether a narrow terminal shows it."""

    def text(self, row: Row) -> str:
        value = self.value(row)
        return "" if value is None else self.show(value)


def _mib(heading: str, figure: str, *, brief: bool = True) -> Column:
    return Column(heading, lambda row: row.median(figure), lambda n: f"{round(n / MIB):,}", brief)


FIGURES = [
    _mib("Peak MiB", "peak_bytes"),
    _mib("Growth MiB", "growth_bytes"),
    Column(
        "Growth KiB/step", lambda row: row.growth_per_step, lambda n: f"{round(n / 1024):,}", False
    ),
    _mib("Shared MiB", "shared_bytes", brief=False),
    _mib("File-backed MiB", "file_backed_bytes", brief=False),
    _mib("Pinned MiB", "pinned_bytes"),
    _mib("Device MiB", "device_bytes"),
    Column("First batch s", lambda row: row.median("first_batch_s"), "{:.2f}".format),
    Column("Prepare s", lambda row: row.median("prepare_s"), "{:.2f}".format, brief=False),
    Column("Busy cores", lambda row: row.share("cpu_s"), "{:.1f}".format, brief=False),
    Column("Waiting", lambda row: row.waiting, "{:.0%}".format),
]
DISK = _mib("Disk MiB", "disk_bytes", brief=False)
SHUFFLE = Column("Shuffle", lambda row: row.median("shuffle"), "{:.2f}".format)


def figures(table: Table) -> list[Column]:
    """The columns that say something about this table."""
    columns = [c for c in FIGURES if any(c.value(row) is not None for row in table.rows)]
    if any(DISK.value(row) for row in table.rows):
        columns.append(DISK)
    if any(
        (SHUFFLE.value(row) or 1) < 0.7 and row.case.settings.items >= 128 for row in table.ranked
    ):
        columns.append(SHUFFLE)
    return columns


def rank_text(table: Table, row: Row) -> str:
    """'=' marks a rank that is shared."""
    if not row.rank:
        return "limit" if row.ok else ""
    return f"{row.rank}{'=' * (sum(other.rank == row.rank for other in table.rows) > 1)}"


def ratio_text(table: Table, row: Row) -> str:
    if row is table.baseline:
        return "baseline"
    if not row.ratio:
        return ""
    low, high = (show_ratio(bound).rstrip("×") for bound in (row.ratio.low, row.ratio.high))
    tie = "" if row.ratio.differs_from_one else " tie"
    return f"{show_ratio(row.ratio.value)} ({low}–{high}){tie}"

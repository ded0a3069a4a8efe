"""This module defines the columns of a result table, for the terminal and the site alike."""

from loaderbench.common.units import show_ratio
from loaderbench.report.stats import Estimate
from loaderbench.report.summary import Row, Table
from loaderbench.stored.metrics import METRICS, Metric

USUAL_ON_A_PAGE = ("prepare_s", "cpu_s_per_sample", "disk_bytes")


def figures(table: Table) -> list[Metric]:
    """Return the metrics that are informative enough to get a column in this table."""

    def telling(metric: Metric, row: Row) -> bool:
        if metric.name == "break_even_epochs" and not (row.figure("disk_bytes") or row.case.table):
            return False  # it converts nothing, so that is only the noise of a first epoch
        value = row.figure(metric.name)
        return value is not None and metric.telling(value, row.case.settings)

    return [m for m in METRICS.values() if m.heading and any(telling(m, r) for r in table.rows)]


def is_usual(metric: Metric) -> bool:
    """Tell whether a page shows the metric's column before its reader asks for all."""
    return metric.brief or metric.name in USUAL_ON_A_PAGE


def figure_text(metric: Metric, row: Row) -> str:
    value = row.figure(metric.name)
    return "" if value is None else metric.show(value)


def rank_text(table: Table, row: Row) -> str:
    """Return the text of a row's rank, in which '=' marks a rank that is shared."""
    if not row.rank:
        return "" if not row.ok else "ceiling" if row.ceiling else "unchecked"
    shared = sum(other.rank == row.rank for other in table.rows) > 1
    return f"{row.rank}=" if shared else str(row.rank)


def ratio_text(table: Table, row: Row) -> str:
    if row is table.baseline:
        return "baseline"
    if not row.ratio:
        return ""
    return estimate_text(row.ratio) + ("" if row.ratio.differs_from_one else " tie")


def estimate_text(ratio: Estimate) -> str:
    low, high = (show_ratio(bound).rstrip("×") for bound in (ratio.low, ratio.high))
    return f"{show_ratio(ratio.value)} ({low}–{high})"

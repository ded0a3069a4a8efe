"""This module turns rows into plain fields, for JSON, CSV and DataFrames."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from loaderbench.common.files import digest
from loaderbench.report import stats, summary
from loaderbench.report.summary import Row, Table
from loaderbench.stored.journal import Journal
from loaderbench.stored.metrics import METRICS
from loaderbench.stored.schema import Header


def _bounds(estimate: stats.Estimate | None) -> list[float] | None:
    return [estimate.low, estimate.high] if estimate else None


def row_id(header: Header, label: str) -> str:
    """Return the id that a row of a page shares with its line in the site's download."""
    return digest([header.machine.name, header.run, header.started, header.comparison, label], 12)


def fields_of(comparison: str, table: Table, row: Row) -> dict[str, Any]:
    """Return the fields of one row, as `run --json` writes them."""
    theirs = row.verdict.found.get("settings", {}) if row.case.table else {}
    return {
        "comparison": comparison,
        "strategy": row.case.strategy,
        "label": row.case.label,
        "params": asdict(row.case.settings) | theirs | dict(row.case.arguments),
        "status": row.verdict.status,
        "reason": row.verdict.reason,
        "checked": row.checked,
        "remark": row.verdict.remark,
        "trials": len(row.trials),
        "samples_per_s": row.rate or None,
        "samples_per_s_range": _bounds(row.speed),
        "baseline": row is table.baseline,
        "ceiling": row.ceiling,
        "ratio": row.ratio and row.ratio.value,
        "ratio_range": _bounds(row.ratio),
        "rank": row.rank,
        "faster_than": [o.case.label for o in table.ranked if row.rank and table.faster(row, o)],
        **{name: row.figure(name) for name in METRICS},
        "payload_bytes": row.verdict.payload_bytes,
        "memory_method": row.verdict.memory_method,
        "device_method": row.verdict.device_method,
    }


def of_journals(journals: Iterable[Journal]) -> list[dict[str, Any]]:
    """Return every row of the stored runs, each with where and when it was measured."""
    return [
        {
            "machine": journal.header.machine.name,
            "run": journal.header.run,
            "size": journal.header.size,
            "commit": journal.header.commit,
            "dirty": journal.header.dirty,
            "versions": journal.header.versions,
            **fields_of(journal.header.comparison, table, row),
        }
        for journal in journals
        for table in summary.tables(journal)
        for row in table.rows
    ]


def flattened(row: dict[str, Any]) -> dict[str, Any]:
    """Return the row with one value in each field.

    A range becomes `_low` and `_high`, and each setting gets a field of its own.
    """
    flat = {name: value for name, value in row.items() if not isinstance(value, dict | list)}
    for name in ("samples_per_s", "ratio"):
        flat.pop(f"{name}_range", None)
        flat[f"{name}_low"], flat[f"{name}_high"] = row[f"{name}_range"] or (None, None)
    return flat | dict(row["params"]) | dict(row.get("versions", {}))

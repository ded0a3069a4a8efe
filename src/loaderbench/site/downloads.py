"""The site's rows as files."""

import csv
from pathlib import Path
from typing import Any

from loaderbench.files import write_json
from loaderbench.report import summary
from loaderbench.store import Journal

FORMULA_STARTS = ("=", "+", "-", "@")


def _cell(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, str) and (
        value.lstrip().startswith(FORMULA_STARTS) or value[:1] in ("\t", "\r")
    ):
        return f"'{value}"
    return value


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    flat = {name: value for name, value in row.items() if not isinstance(value, dict | list)}
    for name in ("samples_per_s", "ratio"):
        flat.pop(f"{name}_range", None)
        flat[f"{name}_low"], flat[f"{name}_high"] = row[f"{name}_range"] or (None, None)
    return {name: _cell(value) for name, value in (flat | row["params"] | row["versions"]).items()}


def write(folder: Path, name: str, journals: list[Journal]) -> None:
    rows = [
        {
            "machine": journal.header.machine.name,
            "run": journal.header.run,
            "size": journal.header.size,
            "commit": journal.header.commit,
            "versions": journal.header.versions,
            **summary.row_fields(journal.header.comparison, table, row),
        }
        for journal in journals
        for table in summary.tables(journal)
        for row in table.rows
    ]
    write_json(folder / f"{name}.json", {"format_version": 1, "rows": rows})
    flat = list(map(_flat, rows))
    columns = list(dict.fromkeys(column for row in flat for column in row))
    with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.DictWriter(file, columns)
        writer.writerow({column: _cell(column) for column in columns})
        writer.writerows(flat)

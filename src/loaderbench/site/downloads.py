"""This module writes the site's rows as files to download."""

import csv
import io
import json
from pathlib import Path
from typing import Any

from loaderbench.common.files import digest, write_json
from loaderbench.report import rows, views
from loaderbench.stored.journal import Journal
from loaderbench.stored.schema import Header

FORMULA_STARTS = ("=", "+", "-", "@")


def _cell(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    if isinstance(value, str) and (
        value.lstrip().startswith(FORMULA_STARTS) or value[:1] in ("\t", "\r")
    ):
        return f"'{value}"
    return value


def _csv_line(cells: list[Any]) -> str:
    csv.writer(line := io.StringIO()).writerow(map(_cell, cells))
    return line.getvalue()


def row_id(header: Header, label: str) -> str:
    """Return the id that a row of a page shares with its line in the download."""
    return digest([header.machine.name, header.run, header.started, header.comparison, label], 12)


def write(folder: Path, name: str, journals: list[Journal]) -> None:
    """Write the rows as JSON, as CSV, and as a script from which a page takes those it shows."""
    pairs = [(j.header, row) for j in journals for row in rows.of_journals([j])]
    write_json(folder / f"{name}.json", {"format_version": 1, "rows": [row for _, row in pairs]})
    flat = [rows.flattened(row) for _, row in pairs]
    columns = list(dict.fromkeys(column for row in flat for column in row))
    heading, lines = _csv_line(columns), [_csv_line(list(map(row.get, columns))) for row in flat]
    whole = "".join([heading, *lines])
    (folder / f"{name}.csv").write_text(whole, encoding="utf-8", errors="replace", newline="")
    keys = (
        {
            "id": row_id(header, row["label"]),
            "machine": header.machine.name,
            "version": views.version_name(header),
            "size": views.size_name(header),
        }
        for header, row in pairs
    )
    offer = {"heading": heading, "rows": list(zip(keys, lines, (r for _, r in pairs), strict=True))}
    (folder / f"{name}.js").write_text(f"offerRows({json.dumps(offer)});")

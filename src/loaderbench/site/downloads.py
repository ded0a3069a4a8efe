"""This module writes the site's rows as files to download."""

import csv
import io
import json
from pathlib import Path
from typing import Any

from loaderbench.common.files import write_json
from loaderbench.report import rows
from loaderbench.stored.journal import Journal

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


def write(folder: Path, name: str, journals: list[Journal], *, for_a_page: bool = False) -> None:
    """Write the rows as JSON and CSV, and as a script from which a page takes those it shows."""
    pairs = [(j.header, row) for j in journals for row in rows.of_journals([j])]
    write_json(folder / f"{name}.json", {"format_version": 1, "rows": [row for _, row in pairs]})
    flat = [rows.flattened(row) for _, row in pairs]
    columns = list(dict.fromkeys(column for row in flat for column in row))
    heading, lines = _csv_line(columns), [_csv_line(list(map(row.get, columns))) for row in flat]
    whole = "".join([heading, *lines])
    (folder / f"{name}.csv").write_text(whole, encoding="utf-8", errors="replace", newline="")
    if for_a_page:
        by_id = {
            rows.row_id(header, row["label"]): {"line": line, "fields": row}
            for (header, row), line in zip(pairs, lines, strict=True)
        }
        offer = json.dumps({"heading": heading, "rows": by_id})
        (folder / f"{name}.js").write_text(f"offerRows({offer});")

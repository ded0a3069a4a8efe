"""This module shows the changes between two runs as a table, as Markdown and as JSON fields."""

import re
from dataclasses import dataclass
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from loaderbench.common.units import MIB
from loaderbench.report import columns, terminal
from loaderbench.report.changes import Change, Verdict

HEADINGS = ["Case", "Samples/s A", "Samples/s B", "B/A", "Peak MiB A", "Peak MiB B", "Verdict"]


@dataclass(frozen=True)
class Line:
    change: Change
    verdict: Verdict
    regressed: bool

    @property
    def cells(self) -> list[str]:
        change, both = self.change, (self.change.before, self.change.after)
        return [
            terminal.printable(change.after.case.label),
            *(f"{row.rate:,.0f}" if row.ok else row.verdict.status for row in both),
            columns.estimate_text(change.speed) if change.speed else "",
            *(f"{row.peak / MIB:,.0f}" if row.ok else "" for row in both),
            ", ".join([self.verdict, *change.marks]),
        ]

    def fields(self, comparison: str, settle: str | None = None) -> dict[str, Any]:
        change = self.change
        return {
            "comparison": comparison,
            "strategy": change.after.case.strategy,
            "label": change.after.case.label,
            "status": change.after.verdict.status,
            "reason": change.after.verdict.reason,
            "checked": change.after.checked,
            "speed_ratio": change.speed and change.speed.value,
            "peak_ratio": change.memory,
            "device_ratio": change.device_memory,
            "changes": change.marks,
            "regressed": self.regressed,
            "verdict": self.verdict,
            "speed_ratio_range": change.speed and [change.speed.low, change.speed.high],
            "settle": settle,
            "machine_speed_ratio": change.drift,
        }


def grid(lines: list[Line]) -> Table:
    table = Table(HEADINGS[0], box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in HEADINGS[1:]:
        table.add_column(heading, justify="right")
    for line in lines:
        style = "red" if line.regressed else "bold" if line.change.marks else ""
        table.add_row(*map(Text, line.cells), style=style)
    return table


def _as_text(text: str) -> str:
    """Escape text for Markdown, which never reads a character reference as markup."""
    return re.sub(r"[^\w ,.=%×–()/-]|_", lambda match: f"&#{ord(match[0])};", text)


def markdown(title: str, lines: list[Line], sentences: list[str]) -> str:
    rows = [HEADINGS, ["---"] * len(HEADINGS), *(line.cells for line in lines)]
    table = "\n".join(f"| {' | '.join(map(_as_text, cells))} |" for cells in rows)
    paragraphs = [_as_text(terminal.printable(sentence)) for sentence in sentences]
    return "\n\n".join([f"### {_as_text(title)}", table, *paragraphs]) + "\n"


def exit_code(lines: list[Line], *, strict: bool) -> int:
    if any(line.regressed for line in lines):
        return 1
    return 3 if strict and any(line.verdict == "inconclusive" for line in lines) else 0

"""This module gives the lines of the table of a sample's steps, for the terminal and the pages."""

from typing import NamedTuple

from loaderbench.common.units import show_bytes
from loaderbench.report.terminal import printable
from loaderbench.trial.messages import StepRow

HEADINGS = ("Step of one sample", "µs", "Share", "Output", "Random")
LEAST_SHARE = 0.005
"""A step with less of a sample's time is left out of the table, unless it stops a cache."""


class Line(NamedTuple):
    name: str
    microseconds: str
    share: str
    output: str
    random: str


def _kind(step: StepRow) -> str:
    if step["random"] is None:
        return "not known"
    return "yes" if step["random"] else "by epoch" if step["depends_on_epoch"] else "no"


def lines(steps: list[StepRow]) -> list[Line]:
    total = sum(step["seconds"] for step in steps) or 1
    return [
        Line(
            printable(step["name"]),
            f"{step['seconds'] * 1e6:,.0f}",
            f"{step['seconds'] / total:.0%}",
            show_bytes(step["output_bytes"]) if step["output_bytes"] else "",
            _kind(step),
        )
        for step in steps
        if step["seconds"] / total >= LEAST_SHARE or _kind(step) != "no"
    ]

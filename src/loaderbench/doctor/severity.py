"""This module says how serious a finding is."""

from typing import Literal

Severity = Literal["problem", "info"]
NOTABLE, SERIOUS = 0.1, 0.25
"""A wait is explained from the first share of the time on, and is a problem from the second."""


def severity_of(waiting_share: float) -> Severity:
    return "problem" if waiting_share >= SERIOUS else "info"

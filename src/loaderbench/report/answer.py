"""A table's answer, in one sentence."""

from collections import Counter

from loaderbench import stats
from loaderbench.report.summary import Row, Table
from loaderbench.units import show_bytes, show_ratio


def _ties(rows: list[Row]) -> str:
    if not rows:
        return ""
    return f" (tied with {rows[0].name if len(rows) == 1 else f'{len(rows)} others'})"


def answer(table: Table) -> str:
    if not table.ranked or not table.baseline:
        verdicts = Counter((row.verdict.status, row.verdict.reason) for row in table.rows)
        (status, reason), count = verdicts.most_common(1)[0]
        return f"No answer: {count} of {len(table.rows)} cases {status} ({reason or 'ceilings'})."
    fastest, baseline = table.ranked[0], table.baseline
    if len(table.ranked) == 1:
        figures = f"{fastest.rate:,.0f} samples/s in {show_bytes(fastest.peak)}"
        return f"Only {fastest.name} is ranked: {figures}."
    if fastest is not baseline and table.faster(fastest, baseline):
        tied = [row for row in table.ranked[1:] if not table.faster(fastest, row)]
        gain = show_ratio(fastest.rate / baseline.rate)
        speed = f"{fastest.name} is fastest{_ties(tied)}, at {gain} the speed of {baseline.name}"
    else:
        speed = f"Nothing is measurably faster than {baseline.name}"
    least = min(table.ranked, key=lambda row: row.peak)
    if not stats.peaks_differ(least.peaks, baseline.peaks):
        return f"{speed}, and nothing is leaner than the baseline's {show_bytes(baseline.peak)}."
    lean = [row for row in table.ranked if not stats.peaks_differ(row.peaks, least.peaks)]
    return (
        f"{speed}; {lean[0].name} is leanest{_ties(lean[1:])}, at {show_bytes(lean[0].peak)} "
        f"against {show_bytes(baseline.peak)}."
    )


def effect(table: Table) -> str:
    """The size of the answer in a few characters, or '' where nothing beats the baseline."""
    if not table.ranked or not table.baseline:
        return ""
    fastest, least = table.ranked[0], min(table.ranked, key=lambda row: row.peak)
    if table.faster(fastest, table.baseline):
        return f"{show_ratio(fastest.rate / table.baseline.rate)} the speed"
    if stats.peaks_differ(least.peaks, table.baseline.peaks):
        return f"{1 - least.peak / table.baseline.peak:.0%} less memory"
    return ""

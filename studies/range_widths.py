"""How wide are the 99% ranges of the stored standard runs, and how long did each run take?

python studies/range_widths.py
"""

import statistics
from datetime import timedelta

from loaderbench.report import summary, views
from loaderbench.report.summary import Table
from loaderbench.stored.journal import Journal


def median_margin(table: Table) -> float | None:
    ratios = [row.ratio for row in table.rows if row.ratio and row is not table.baseline]
    return statistics.median(r.high / r.value - 1 for r in ratios) if ratios else None


def margins(journal: Journal, cache: str) -> str:
    tables = (t for t in summary.tables(journal) if t.rows[0].case.settings.cache == cache)
    return ", ".join(f"±{margin:.0%}" for margin in filter(None, map(median_margin, tables)))


if __name__ == "__main__":
    journals = sorted(views.load(views.shipped_results())[0], key=views.run_priority)
    best = {journal.header.comparison: journal for journal in journals}
    print("| Comparison | Cases | Minutes | Median range of each warm table | Of each cold table |")
    print("|---|---|---|---|---|")
    for name, journal in sorted(best.items()):
        if journal.header.size == "standard" and any(t.status == "ok" for t in journal.trials):
            spent = timedelta(seconds=sum(trial.wall_s for trial in journal.trials))
            cells = name, len(journal.header.cases), round(spent / timedelta(minutes=1))
            widths = margins(journal, "warm"), margins(journal, "cold")
            print("| " + " | ".join(map(str, (*cells, *widths))) + " |")

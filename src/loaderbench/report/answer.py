"""This module writes a table's answer: what to do, its gain and cost, and when to avoid it."""

import shlex
from collections import Counter
from dataclasses import dataclass, replace

from loaderbench.common.units import MIB, show_bytes, show_ratio
from loaderbench.contract.settings import RULES
from loaderbench.report import names, remarks, whole_data
from loaderbench.report.summary import Row, Table
from loaderbench.stored.schema import USER_VARIANT

NOT_IN_A_RECIPE = ("epochs", "meter", "reuse")
WORK_IN_A_RECIPE = ("variant", "batch_size", "device", "patch")
AS_FAST = 0.95
ABOUT_EQUAL = 1.2
LEAST_GROWTH = 8 * MIB
"""Less growth of RAM is no leak, as a process that keeps nothing can gain this much."""


@dataclass(frozen=True)
class Answer:
    advice: str
    """The advice says what to do, and what that gains."""
    row: Row | None = None
    effect: str = ""
    """The effect states the gain in a few characters."""
    others: str = ""
    """These sentences name alternatives, such as the case to take if RAM matters more."""
    limits: str = ""
    """The limits say what the advised case costs, and when to avoid it."""
    command: str = ""
    """This command prints the recipe of the advised case."""

    @property
    def text(self) -> str:
        return " ".join(filter(None, [self.advice, self.limits, self.others]))


def asks_about_ram(table: Table) -> bool:
    workload = names.workload_of(table)
    return bool(workload and workload.in_ram)


def _saving(table: Table) -> tuple[Row, Row] | None:
    """Return the fastest of the cases with the least RAM, and the case that it saves against.

    If nothing beats the baseline, its strategy may still be wasteful at other settings, as a list
    is with workers. Those are compared with other strategies at the same settings.
    """
    assert table.baseline
    contests = [(table.baseline, table.ranked)] + [
        (rival, [row for row in table.ranked if row.case.settings == rival.case.settings])
        for rival in table.ranked
        if rival.case.strategy == table.baseline.case.strategy
    ]
    for rival, rows in contests:
        leaner = [row for row in rows if row.peak < rival.peak and row.peak_differs(rival)]
        if leanest := min(leaner, key=lambda row: row.peak, default=None):
            return next(r for r in leaner if r is leanest or not r.peak_differs(leanest)), rival
    return None


def _command(table: Table, row: Row) -> str:
    strategy, workload = names.strategy_of(table, row), names.workload_of(table)
    if not (strategy and strategy.recipe and workload and workload.script):
        return ""
    options = []
    for word in row.case.settings.label("").split():
        name = word.partition("=")[0]
        is_in_it = name in WORK_IN_A_RECIPE if RULES[name].work else name not in NOT_IN_A_RECIPE
        if is_in_it and word != f"variant={USER_VARIANT}":
            options.append(f"--set={word}")
    for name, value in table.header.reading.items() if table.header else ():
        options.append(f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}")
    return shlex.join(["loaderbench", "recipe", table.workload, strategy.name, *options])


def _speed_beside(table: Table, row: Row, rival: Row) -> str:
    ratio = table.ratio(row, rival)
    if ratio.differs_from_one:
        return f"{show_ratio(ratio.value)} its speed"
    is_close = max(ratio.value, 1 / ratio.value) < ABOUT_EQUAL
    return "about its speed" if is_close else "a speed that this run cannot rank"


def _for_ram(table: Table, lean: Row, rival: Row) -> Answer:
    fastest, others, opening, condition = table.ranked[0], "", "Use", "If RAM is not short"
    if table.faster(fastest, lean):
        if fastest.peak <= lean.peak:
            condition = "At other settings"
            if lean.case.settings.workers and not fastest.case.settings.workers:
                opening, condition = "If you need workers, use", "Without workers"
        others = (
            f"{condition}, {names.described(table, fastest)} is "
            f"{show_ratio(table.ratio(fastest, lean).value)} as fast as that, in "
            f"{show_bytes(fastest.peak)}."
        )
    advice = (
        f"{opening} {names.described(table, lean)}. RAM peaks at {show_bytes(lean.peak)}, against "
        f"{show_bytes(rival.peak)} for the usual {names.described(table, rival)}, at "
        f"{_speed_beside(table, lean, rival)}."
    )
    return Answer(advice, lean, f"{1 - lean.peak / rival.peak:.0%} less RAM", others)


def _for_growth(table: Table, baseline: Row) -> Answer | None:
    """Return an answer about a leak that is too slow to show in a short run's peak, or None."""

    def growths(row: Row) -> list[int]:
        return [trial.growth_bytes or 0 for trial in row.trials]

    least = min(growths(baseline))
    flat = next((row for row in table.ranked if 2 * max(growths(row)) < least), None)
    if not flat or least < LEAST_GROWTH or len(baseline.trials) == 1:
        return None
    grown, usual = (max(0, row.figure("growth_bytes")) for row in (flat, baseline))
    advice = (
        f"Use {names.described(table, flat)}. The peaks are alike in so short a run, but RAM grew "
        f"by {show_bytes(grown)}, against {show_bytes(usual)} for the usual "
        f"{names.described(table, baseline)}, at {_speed_beside(table, flat, baseline)}."
    )
    return Answer(advice, flat, f"{1 - grown / usual:.0%} less growth")


def _leaner_than(table: Table, chosen: Row) -> str:
    peaks = {row: whole_data.peak(table, row) for row in table.ranked}
    lean = min(peaks, key=peaks.__getitem__)
    if peaks[lean] > 0.9 * peaks[chosen] or whole_data.is_unknown(table):
        return ""
    name, peak = names.described(table, lean), show_bytes(peaks[lean])
    holds_less = (peaks[chosen] - chosen.peak) - (peaks[lean] - lean.peak) > 0.1 * peaks[chosen]
    if not (holds_less or lean.peak_differs(chosen)):
        return f"{name} peaked lower, at {peak}, but these trials cannot tell that from chance."
    ratio = show_ratio(table.ratio(lean, chosen).value)
    return f"If RAM is short, {name} takes {peak}, at {ratio} that speed."


def _other_titles(table: Table, rows: list[Row]) -> str:
    """Name the rows' strategies after the first: one by its title, several by a count, or ''."""
    titles = list(dict.fromkeys(f"“{names.title(table, row)}”" for row in rows))[1:]
    return f"{len(titles)} others" if len(titles) > 1 else "".join(titles)


def _plainest_winner(table: Table, baseline: Row) -> Row:
    """Return the fastest strategy's row with no more workers or settings than its speed needs."""
    fastest = table.ranked[0]
    as_good = [
        row
        for row in table.ranked
        if (row.case.strategy, row.rank) == (fastest.case.strategy, fastest.rank)
        and table.faster(row, baseline)
        and row.rate >= AS_FAST * fastest.rate
    ]
    return min(as_good, key=lambda row: (row.case.settings.workers, len(row.name.split())))


def _ties(table: Table) -> str:
    """Return a sentence on the other strategies that the fastest does not beat, or ''."""
    fastest = table.ranked[0]
    close = [row for row in table.ranked if not table.faster(fastest, row)]
    if titles := _other_titles(table, [row for row in close if row.rank == fastest.rank]):
        return f"It ties with {titles}."
    if titles := _other_titles(table, close):
        return f"The range is too wide to rule out {titles}."
    return ""


def _peak(table: Table, row: Row, words: str) -> str:
    """Format `words` with the row's peak RAM on all the data, or return '' if that is unknown."""
    peak = show_bytes(whole_data.peak(table, row))
    return "" if whole_data.is_unknown(table) else words.format(peak)


def _for_speed(table: Table, baseline: Row) -> Answer:
    fastest, usual = table.ranked[0], names.described(table, baseline)
    usual = usual if baseline.case.table else f"the usual {usual}"
    if fastest is baseline or not table.faster(fastest, baseline):
        others = [row for row in table.ranked if row is not baseline]
        if others and whole_data.overflows(table, baseline):
            advice = (
                f"Use {names.described(table, others[0])}{_peak(table, others[0], ', in {}')}. "
                f"All your data would not fit in RAM with {usual}."
            )
            return Answer(advice, others[0])
        peak = _peak(table, baseline, ", which peaks at {}")
        advice = f"Keep {usual}{peak}. Nothing is measurably faster."
        if asks_about_ram(table):
            if for_growth := _for_growth(table, baseline):
                return for_growth
            advice = (
                f"In this run, nothing measurably beats {usual}{_peak(table, baseline, ', at {}')}."
            )
        return Answer(advice, baseline, others=_leaner_than(table, baseline))
    chosen = _plainest_winner(table, baseline)
    gain = show_ratio(table.ratio(chosen, baseline).value)
    advice = (
        f"Use {names.described(table, chosen)}. It is {gain} as fast as {usual}"
        f"{_peak(table, chosen, ', and RAM peaks at {}')}{_peak(table, baseline, ', against {}')}. "
        f"{_ties(table)}"
    )
    return Answer(advice.strip(), chosen, f"{gain} as fast", _leaner_than(table, chosen))


def answer_of(table: Table) -> Answer:
    if not table.ranked and any(row.ok and not row.ceiling for row in table.rows):
        return Answer("No answer: no case is shown to give the right data.")
    if not table.ranked or not table.baseline:
        verdicts = Counter((row.verdict.status, row.verdict.reason) for row in table.rows)
        (status, reason), count = verdicts.most_common(1)[0]
        cases = f"{count} of {len(table.rows)} cases"
        return Answer(f"No answer: {cases} {status} ({reason or 'ceilings'}).")
    if len(table.ranked) == 1:
        row = table.ranked[0]
        figures = f"{row.rate:,.0f} samples/s{_peak(table, row, ' in {}')}"
        advice = f"Only {names.described(table, row)} is ranked: {figures}."
        return Answer(
            f"{advice} {whole_data.remark(table, row)}".strip(), limits=row.verdict.remark
        )
    bars = names.is_lossy, names.regroups, whole_data.overflows, whole_data.leaves_the_cache
    unfit = [row for row in table.rows if any(bar(table, row) for bar in bars)]
    choices = replace(table, rows=[r for r in table.rows if r is table.baseline or r not in unfit])
    saving = _saving(choices) if asks_about_ram(table) else None
    found = _for_ram(choices, *saving) if saving else _for_speed(choices, table.baseline)
    assert found.row
    extras = (
        table.header.finding if table.header else "",
        remarks.without_a_copy(choices, found.row),
        remarks.compressed_copy(choices, found.row),
        remarks.regrouping_alternative(table),
        remarks.lossy_alternative(table, found.row),
        remarks.page_faults(table, found.row),
        remarks.environment_variable(table),
        remarks.other_start_methods(table, found.row),
        remarks.reversal_beside_a_model(table),
        remarks.out_of_memory(table),
        remarks.unchecked(table),
    )
    return replace(
        found,
        advice=f"{found.advice} {whole_data.remark(table, found.row)}".strip(),
        others=" ".join(filter(None, [found.others, *extras])),
        limits=remarks.limits(table, found.row),
        command=_command(table, found.row),
    )


def answer(table: Table) -> str:
    return answer_of(table).text

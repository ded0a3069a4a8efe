"""This module writes what an answer adds to its advice: costs, limits and other findings."""

import math
from dataclasses import replace

from loaderbench.common.units import show_bytes, show_ratio
from loaderbench.contract.settings import ALLOCATOR_VARIABLES, allocator_assignments
from loaderbench.report import names
from loaderbench.report.summary import Row, Table

NOTABLE_PREPARATION_S = 0.2


def reversal_beside_a_model(table: Table) -> str:
    """Return a sentence if the loader that wins alone loses beside a model, and otherwise ''."""
    if not (table.without_model and table.without_model.ranked):
        return ""
    alone, best = table.without_model.ranked[0], table.ranked[0]
    layers = best.case.settings.model_layers
    wanted = (
        alone.case.strategy,
        replace(alone.case.settings, train_model=True, model_layers=layers),
    )
    twin = next((r for r in table.ranked if (r.case.strategy, r.case.settings) == wanted), None)
    if not twin or not table.faster(best, twin):
        return ""
    return (
        f"{names.described(table, twin)} is fastest alone, but not in training, where "
        f"{names.described(table, best)} is {show_ratio(table.ratio(best, twin).value)} as fast."
    )


def other_start_methods(table: Table, chosen: Row) -> str:
    """Say what the chosen case costs when its workers have another start method."""
    settings, sentences = chosen.case.settings, []
    for row in table.ranked:
        method, wait = row.case.settings.start_method, row.figure("first_batch_s")
        is_twin = row.case.settings == replace(settings, start_method=method)
        if is_twin and row.case.strategy == chosen.case.strategy and row is not chosen and wait:
            sentences.append(
                f"Under {method} it takes {show_bytes(row.peak)}, and {wait:.1f} s to the first "
                f"batch in place of {chosen.figure('first_batch_s'):.1f} s."
            )
    return " ".join(sentences)


def page_faults(table: Table, row: Row) -> str:
    """Return a sentence if page faults are over half of the CPU time that the row saves, or ''."""
    if not (table.header and table.baseline and table.faster(row, table.baseline)):
        return ""
    fault_s = table.header.machine.fault_s
    faults, cpu_s = (
        [one.figure(name) for one in (table.baseline, row)]
        for name in ("faults_per_sample", "cpu_s_per_sample")
    )
    if None in faults + cpu_s:
        return ""
    if not 0 < cpu_s[0] - cpu_s[1] < 2 * fault_s * (faults[0] - faults[1]):
        return ""
    return (
        f"Most of the gain comes from page faults: {faults[1]:,.0f} for a sample in place of "
        f"{faults[0]:,.0f}. One costs {fault_s * 1e6:.1f} µs here, so expect less where they "
        "are cheaper."
    )


def environment_variable(table: Table) -> str:
    """Say what the baseline gains from the best allocator variable, or return '' if none helps."""
    assert table.baseline
    usual = [row for row in table.ranked if row.case.strategy == table.baseline.case.strategy]
    for row in (row for row in usual if row.case.settings.allocator in ALLOCATOR_VARIABLES):
        settings = replace(row.case.settings, allocator="glibc")
        plain = next((other for other in usual if other.case.settings == settings), None)
        if plain and table.faster(row, plain):
            assignments = allocator_assignments(row.case.settings.allocator)
            return (
                f"With no change of code, {assignments} makes "
                f"“{names.title(table, row)}” {show_ratio(table.ratio(row, plain).value)} as fast, "
                f"in {show_bytes(row.peak)} in place of {show_bytes(plain.peak)}."
            )
    return ""


def lossy_alternative(table: Table, chosen: Row) -> str:
    best = next((row for row in table.ranked if names.is_lossy(table, row)), None)
    if not best or not table.faster(best, chosen):
        return ""
    gain = show_ratio(table.ratio(best, chosen).value)
    return (
        f"If you can train on a copy that has lost detail, {names.described(table, best)} is "
        f"{gain} as fast as “{names.title(table, chosen)}”."
    )


def _converts(table: Table, row: Row) -> bool:
    about = names.about(table, row)
    return bool(row.figure("disk_bytes") or (about and about.holds_data))


def _gain(table: Table, row: Row) -> str:
    assert table.baseline
    gain = show_ratio(table.ratio(row, table.baseline).value)
    return f"{names.described(table, row)} is {gain} as fast as the usual way"


def without_a_copy(table: Table, chosen: Row) -> str:
    """Name the fastest case that beats the baseline with no converted copy, or return ''.

    This applies to volumes, which every trial reads from the user's own files.
    """
    as_they_are = (row for row in table.ranked if not _converts(table, row))
    best = next((row for row in as_they_are if row.figure("decompressed_ratio") is not None), None)
    if not (best and table.baseline and _converts(table, chosen)):
        return ""
    is_better = table.faster(best, table.baseline)
    return f"On the files as they are, {_gain(table, best)}." if is_better else ""


def compressed_copy(table: Table, chosen: Row) -> str:
    """Name the fastest compressed copy of volumes, if it beats the baseline and is not chosen."""
    copies = (row for row in table.ranked if row.figure("disk_bytes"))
    best = next((row for row in copies if row.figure("decompressed_ratio")), None)
    if not (best and table.baseline and best is not chosen and table.faster(best, table.baseline)):
        return ""
    return f"From a compressed copy, {_size_of_copy(best)}, {_gain(table, best)}."


def regrouping_alternative(table: Table) -> str:
    best = next((row for row in table.ranked if names.regroups(table, row)), None)
    if not (best and table.baseline and table.faster(best, table.baseline)):
        return ""
    return (
        f"{_gain(table, best)}, but it changes the sampling: a batch comes from few places in the "
        "data, and so do the batches after it."
    )


def _size_of_copy(row: Row) -> str:
    size = show_ratio(row.figure("disk_bytes") / max(1, row.verdict.payload_bytes or 0))
    return f"{size} the size of the files"


def out_of_memory(table: Table) -> str:
    rows = (row for row in table.rows if row.verdict.status == "out-of-memory")
    return " ".join(f"{names.described(table, row)} ran out of memory." for row in rows)


def unchecked(table: Table) -> str:
    rows = (row for row in table.rows if row.checked == "structure" and not row.ceiling)
    return " ".join(
        f"{names.described(table, row)} has no rank, as it is unchecked." for row in rows
    )


def preparation(table: Table, row: Row) -> str:
    extra_s, epochs = table.extra_preparation_s(row), table.break_even_epochs(row)
    if extra_s < NOTABLE_PREPARATION_S:
        return ""
    count = math.ceil(epochs or 0)
    span = "1 epoch" if count == 1 else f"{count:,} epochs"
    ending = f", which it makes up for in {span}" if count else ""
    return f"It takes {extra_s:.1f} s longer to get ready{ending}."


def fallback(table: Table, row: Row) -> Row | None:
    """Return the case for those who have to avoid `row`, at the same settings if it has them."""
    about = names.about(table, row)
    cases = [one for one in table.ranked if about and one.case.strategy == about.instead]
    return min(cases, key=lambda one: one.case.settings != row.case.settings, default=None)


def limits(table: Table, row: Row) -> str:
    about, sentences = names.about(table, row), []
    if row.figure("disk_bytes"):
        sentences.append(f"It needs a second copy of the data, {_size_of_copy(row)}.")
    if slowdown := row.figure("step_slowdown"):
        usual = (
            table.baseline and table.baseline is not row and table.baseline.figure("step_slowdown")
        )
        against = f", against {show_ratio(usual)} beside the usual loader" if usual else ""
        sentences.append(
            f"The model's step takes {show_ratio(slowdown)} as long as alone{against}."
        )
    if row.case.table or _converts(table, row):
        sentences += filter(None, [preparation(table, row), row.verdict.remark])
    if about:
        sentences.append(f"Avoid it when: {about.avoid_when}")
    if other := fallback(table, row):
        peak = show_bytes(other.peak)
        sentences.append(f"In that case, use {names.described(table, other)}, which takes {peak}.")
    return " ".join(sentences)

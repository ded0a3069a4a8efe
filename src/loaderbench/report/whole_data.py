"""This module estimates a recipe's RAM on all of a user's data, from a run on a sample of it."""

from loaderbench.report import names
from loaderbench.report.summary import Row, Table

PATH_BYTES = 200
"""A list of paths takes this much for each item, in each process that holds it."""
SAMPLER_BYTES = 48
"""A shuffling sampler takes this much for each item: it holds a tensor and a list of indices."""


def is_unknown(table: Table) -> bool:
    """Tell whether the run took a sample of data whose whole size it did not learn."""
    header = table.header
    return bool(header and table.workload and header.data != "generated" and not header.whole_data)


def beyond_the_sample(table: Table, row: Row) -> int:
    whole = table.header and table.header.whole_data
    if not whole:
        return 0
    about, settings = names.about(table, row), row.case.settings
    more = max(0, whole.items - settings.items)
    processes = 1 + (0 if about and about.runs_on == "threads" else settings.workers)
    bookkeeping = more * (SAMPLER_BYTES + whole.has_paths * PATH_BYTES * processes)
    held = 0
    if about and about.holds_data:
        held = more * whole.values_per_item * (4 if about.holds_float32 else whole.bytes_per_value)
        held += whole.unsampled_bytes
    return held + whole.reader_bytes + max(bookkeeping, whole.reading_bytes)


def peak(table: Table, row: Row) -> float:
    return row.peak + beyond_the_sample(table, row)


def overflows(table: Table, row: Row) -> bool:
    """Tell whether all the data would need more RAM than the machine of the run has."""
    if not (table.header and row.ok and beyond_the_sample(table, row)):
        return False
    return peak(table, row) > table.header.machine.ram_bytes


def _is_warm_only_as_a_sample(table: Table, row: Row) -> bool:
    header = table.header
    whole = header and header.whole_data
    exceeds_ram = header and whole and whole.unsampled_bytes > header.machine.ram_bytes
    return bool(exceeds_ram and row.case.settings.cache == "warm")


def leaves_the_cache(table: Table, row: Row) -> bool:
    """Tell whether a case read a warm, uncompressed copy, which in full would not fit in RAM."""
    is_plain_copy = row.figure("disk_bytes") and row.figure("decompressed_ratio") == 0
    return bool(is_plain_copy and _is_warm_only_as_a_sample(table, row))


def remark(table: Table, row: Row) -> str:
    if is_unknown(table):
        return "Its RAM on all of your data is not known: `loaderbench watch` measures a script."
    if not (table.header and table.header.whole_data and beyond_the_sample(table, row)):
        return ""
    beyond_ram = ""
    if _is_warm_only_as_a_sample(table, row):
        beyond_ram = (
            " An uncompressed copy of your data would not stay in RAM, so none is recommended. "
            "--set cache=cold measures reading from your disk."
        )
    return (
        f"The RAM is an estimate for the recipe on all {table.header.whole_data.items:,} of your "
        f"samples, where the table has that of a run on {row.case.settings.items:,}.{beyond_ram}"
    )

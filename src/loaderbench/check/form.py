"""This module compares the form of two loaders' samples: their fields, dtypes and shapes."""

from collections.abc import Iterable

from loaderbench.check.record import TEXT, Record

HINT = "`canonical(batch)` can bring both to one form"


def listed(names: Iterable[str]) -> str:
    quoted = [f'"{name}"' for name in names]
    return ", ".join(quoted[:6]) + (f" and {len(quoted) - 6} more" if quoted[6:] else "")


def _form(record: Record, name: str) -> tuple[set[str], set[tuple[int, ...]]]:
    values = record.distinct(name)
    return {v.dtype for v in values}, {v.shape for v in values if v.dtype != TEXT}


def fault(reference: Record, contender: Record, title: str) -> str:
    every = [
        set(record.fields).intersection(*record.first.samples) for record in (reference, contender)
    ]
    if every[0] - set(contender.fields) or every[1] - set(reference.fields):
        return (
            f"its fields are {listed(contender.fields)}, and those of {title} are "
            f"{listed(reference.fields)}. {HINT}"
        )
    for name in (name for name in reference.fields if name in every[0] & every[1]):
        right_types, right_shapes = _form(reference, name)
        types, shapes = _form(contender, name)
        if right_types.isdisjoint(types):
            return f'"{name}" is {min(types)}, and {min(right_types)} in {title}. {HINT}'
        ranks = {len(shape) for shape in right_shapes}
        other_rank = [shape for shape in shapes if ranks and len(shape) not in ranks]
        both_constant = len(shapes) == len(right_shapes) == 1
        is_per_sample = name not in reference.batch_fields | contender.batch_fields
        if is_per_sample and (other_rank or (both_constant and shapes != right_shapes)):
            shape = min(other_rank or shapes)
            return f'a sample\'s "{name}" has the shape {shape}, and {min(right_shapes)} in {title}'
    return ""

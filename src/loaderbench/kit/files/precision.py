"""Noticing values that would not survive being stored, or being delivered as float32."""

from collections.abc import Sequence

import numpy as np

from loaderbench.kit.files.errors import Ambiguous, option
from loaderbench.kit.files.inspection import ReadOptions

SOME_VALUES, MOST_MERGED = 2**16, 0.05


def unmasked(array: np.ndarray) -> np.ndarray:
    """What a masked array hides becomes NaN, and never its fill value."""
    if np.ma.is_masked(array) and array.dtype.kind not in "fc":
        raise ValueError(f"{array.dtype} has no NaN for masked values: use .filled() or floats")
    return np.ma.filled(array, np.nan) if np.ma.is_masked(array) else np.asarray(array)


def require_float32_holds(
    array: np.ndarray, options: ReadOptions, names: Sequence[str] = ()
) -> None:
    """Any float64 is rounded a little. The harm is when a column's values become one another."""
    if options.allow_rounding or np.can_cast(array.dtype, np.float32):
        return
    way_out = f"or pass {option(allow_rounding=True)}"
    if array.dtype.kind == "c" and array.imag.any():
        raise Ambiguous(f"float32 would drop its imaginary parts: save them apart, {way_out}")
    table = array.real.reshape(-1, array.shape[-1] if array.ndim > 1 else 1)
    with np.errstate(all="ignore"):
        table = np.sort(table[: max(2, SOME_VALUES // table.shape[1])].astype(float), axis=0)
        noise = 1e-30 + 1e-10 * abs(table[1:]) + 1e-7 * (np.fmax.reduce(table) - table[0])
        differ = np.diff(table, axis=0) > np.fmin(0.5, noise)
        merged = differ & (table[1:].astype(np.float32) == table[:-1].astype(np.float32))
    for at in np.flatnonzero(merged.sum(axis=0) > MOST_MERGED * differ.sum(axis=0)).tolist():
        low, high = table[merged[:, at].argmax() :, at][:2]
        column = repr(names[at]) if any(names) else at + 1
        other_columns = f"leave it out with {option(columns='NAME,NAME')}, " * bool(names)
        raise Ambiguous(
            f"in column {column}, {low:.17g} and {high:.17g} are the same number in float32: "
            f"subtract its first value before you save it, {other_columns}{way_out}"
        )

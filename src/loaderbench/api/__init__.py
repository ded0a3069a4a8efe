"""This module runs a comparison from Python, as in a notebook, and reads rows as a DataFrame.

Every process of a trial imports this module, so it imports what it needs only when it is called.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]


def run(
    *comparisons: PathLike,
    size: str = "quick",
    data: PathLike | None = None,
    ram: str | None = None,
    results: PathLike = "results",
    tolerance: dict[str, float] | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Do what `loaderbench run` does, and return one row for each case.

    The arguments are the command's options, such as `skip_rows`, or settings of `--set`, where a
    list is an axis of the grid. Bad input raises `loaderbench.common.errors.UserError`.

        rows = loaderbench.run("bench.py", workers=[0, 4], tolerance={"image": 0.02})
        rows = loaderbench.run("images", data="photos", workers=[0, 4])
        rows[["strategy", "workers", "samples_per_s", "ratio", "peak_bytes"]]
    """
    from loaderbench.api.frames import frame_of_run

    options = {"size": size, "data": data, "ram": ram, "results": results}
    return frame_of_run(comparisons, options, tolerance or {}, settings)


def read_results(folder: PathLike | None = None) -> pd.DataFrame:
    """Return one row for each case of each run in a folder, or else in the shipped results."""
    from loaderbench.api.frames import frame_of_folder

    return frame_of_folder(folder)

"""`np.loadtxt` for each sample.

It has been written in C since NumPy 1.23, and was a Python loop before.
"""

import numpy as np

from loaderbench.contract import Data, Dialect, Loader, Settings

from ._files import TextFiles


def parse(path: str, dialect: Dialect) -> np.ndarray:
    return np.loadtxt(
        path,
        dtype=dialect.dtype,
        delimiter=dialect.delimiter,
        skiprows=dialect.skip_rows,
        encoding=dialect.encoding,
        ndmin=2,
    )


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse(
        "decimal commas",
        "empty cells",
        "quoted cells",
        "thousands separators",
        "typographic characters",
        "rows of only separators",
    )
    return settings.dataloader(TextFiles(data, parse))

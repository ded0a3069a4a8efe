"""A hand parser: `split` and `int` in a list comprehension.

The forums' cure for a slow `loadtxt`. It pays only on NumPy 1.22 and older.
"""

import numpy as np

from loaderbench.contract import Data, Dialect, Loader, Settings

from ._files import TextFiles


def parse(path: str, dialect: Dialect) -> np.ndarray:
    number = int if dialect.dtype == "int64" else float
    with open(path, encoding=dialect.encoding) as file:
        lines = file.readlines()[dialect.skip_rows :]
    rows = [line.split(dialect.delimiter) for line in lines if not line.isspace()]
    return np.array([[number(cell) for cell in row] for row in rows], dialect.dtype)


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

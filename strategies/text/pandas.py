"""`pandas.read_csv` for each sample.

It reads almost any dialect, and pays a fixed price for each file and each column.
"""

import numpy as np
import pandas as pd

from loaderbench.contract import Data, Dialect, Loader, Settings

from ._files import TextFiles


def parse(path: str, dialect: Dialect) -> np.ndarray:
    frame = pd.read_csv(
        path,
        header=None,
        sep=dialect.delimiter or r"\s+",
        decimal=dialect.decimal,
        skiprows=dialect.skip_rows,
        encoding=dialect.encoding,
    )
    return frame.to_numpy(dialect.dtype)


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse("thousands separators", "typographic characters", "rows of only separators")
    return settings.dataloader(TextFiles(data, parse))

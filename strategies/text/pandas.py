"""`pandas.read_csv` for each sample.

It reads almost any dialect, and pays a fixed price for each file and each column.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from torch.utils.data import DataLoader

from loaderbench.kit import Dialect, TableLayout
from loaderbench.kit.table_dataset import TableFiles


def parse(path: str, dialect: Dialect) -> np.ndarray:
    frame = pd.read_csv(
        path,
        header=None,
        sep=dialect.delimiter or r"\s+",
        decimal=dialect.decimal,
        thousands="." if dialect.decimal == "," else None,
        skiprows=dialect.skip_rows,
        usecols=dialect.columns,
        encoding=dialect.encoding,
    )
    return frame.to_numpy(dialect.dtype)


def make_loader(
    paths: Sequence[str], labels: np.ndarray, layout: TableLayout, **options: Any
) -> DataLoader:
    return DataLoader(TableFiles(paths, labels, layout, parse), **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters import adapt
from loaderbench.adapters.files import layout_of
from loaderbench.contract import IRREGULAR, About, Data, Loader, Settings

ABOUT = About(
    title="pandas.read_csv",
    use_when="Files are long and narrow, with gaps, quotes or decimal commas.",
    avoid_when="Files are small, or have hundreds of columns.",
    runs_on="processes",
)


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse("thousands separators", "typographic characters", IRREGULAR)
    return adapt(ABOUT, make_loader, data, settings, layout=layout_of(data))

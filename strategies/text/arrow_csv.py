"""Arrow's CSV reader on the whole file as one long column.

That avoids its cost for each column. Its cost for each call remains, so it needs large files.
"""

import numpy as np
import pyarrow as pa
from pyarrow import csv

from loaderbench.contract import Data, Dialect, Loader, Settings

from ._files import TextFiles


def parse(path: str, dialect: Dialect) -> np.ndarray:
    with open(path, "rb") as file:
        for _ in range(dialect.skip_rows):
            file.readline()
        raw = file.read()
    delimiter = (dialect.delimiter or " ").encode()
    columns = raw.count(delimiter, 0, raw.find(b"\n") % (len(raw) + 1)) + 1
    table = csv.read_csv(
        pa.py_buffer(raw.replace(delimiter, b"\n")),
        csv.ReadOptions(column_names=["value"], use_threads=False),
        convert_options=csv.ConvertOptions(column_types={"value": dialect.dtype}, null_values=[]),
    )
    return table["value"].to_numpy().reshape(-1, columns)


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse(
        "decimal commas",
        "empty cells",
        "quoted cells",
        "thousands separators",
        "typographic characters",
        "padded cells",
        "old Mac line ends",
        "rows of only separators",
        "encodings other than plain UTF-8",
    )
    return settings.dataloader(TextFiles(data, parse))

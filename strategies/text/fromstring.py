"""`np.fromstring` on the whole file as one long row.

A tight C loop with nothing to set up. It pays for plain numbers with no gaps or quotes.
"""

import numpy as np

from loaderbench.contract import Data, Dialect, Loader, Settings

from ._files import TextFiles

CANNOT_READ = (
    "decimal commas",
    "empty cells",
    "quoted cells",
    "thousands separators",
    "typographic characters",
    "blank rows",
)


def parse(path: str, dialect: Dialect) -> np.ndarray:
    with open(path, encoding=dialect.encoding) as file:
        for _ in range(dialect.skip_rows):
            file.readline()
        text = file.read().strip()
    separator = dialect.delimiter or " "
    values = np.fromstring(text.replace("\n", separator), dialect.dtype, sep=separator)
    return values.reshape(text.count("\n") + 1, -1)


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse(*CANNOT_READ)
    return settings.dataloader(TextFiles(data, parse))

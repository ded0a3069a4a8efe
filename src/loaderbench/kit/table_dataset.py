"""This module has a Dataset of text files, for the layout that `find_tables` gives."""

from collections.abc import Sequence

import numpy as np
from torch.utils.data import Dataset

from loaderbench.kit.tables.folder import Parser, TableLayout


class TableFiles(Dataset):
    """This Dataset reads the files of `find_tables` with `parse(path, dialect)`, as float32.

    >>> x, label = TableFiles(*find_tables("readings"), parse_loadtxt)[0]
    """

    def __init__(
        self, paths: Sequence[str], labels: np.ndarray, layout: TableLayout, parse: Parser
    ) -> None:
        self.paths, self.labels, self.layout, self.parse = paths, labels, layout, parse
        self.example = np.empty(layout.shape, np.float32), 0

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        table = self.layout.read(self.paths[index], self.parse)
        return table.astype(np.float32), self.labels[index]

    def read_into(self, index: int, out: list[np.ndarray]) -> None:
        out[0][...] = self.layout.read(self.paths[index], self.parse)
        out[1][...] = self.labels[index]

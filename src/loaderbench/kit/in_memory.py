"""These Datasets keep all decoded samples in RAM, as the rows of one array."""

import os

import numpy as np
import torch
from torch.utils.data import Dataset

from loaderbench.kit.codecs.npy import read_array
from loaderbench.kit.files.errors import reading
from loaderbench.kit.files.folders import ARRAY_SUFFIXES, PathLike
from loaderbench.kit.files.precision import Float32Check
from loaderbench.kit.samples import find_samples
from loaderbench.kit.tensors import to_tensor


def load_rows(
    path: PathLike, *, key: str | None = None, whole: bool = False, allow_rounding: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    """Load samples and labels from the images or arrays at `path`, or the rows of one npy file.

    `key`, `whole` and `allow_rounding` are as for `find_arrays`.

    >>> samples, labels = load_rows("rows.npy")
    """
    name = os.fspath(path)
    if os.path.isfile(name) and name.lower().endswith(tuple(ARRAY_SUFFIXES)):
        with reading(name):
            array = np.atleast_1d(read_array(name, key))
            Float32Check(allow_rounding).take(array).require()
            rows = to_tensor(array)
        return rows, torch.zeros(len(rows), dtype=torch.int64)
    samples = find_samples(name, key=key, whole=whole, allow_rounding=allow_rounding)
    return samples.narrow_batch(list(range(len(samples))))


class Rows(Dataset):
    """This Dataset gives one of the `rows` at a time, as float32, with its entry of `labels`.

    >>> x, label = Rows(*load_rows("rows.npy"))[0]
    """

    def __init__(self, rows: torch.Tensor, labels: torch.Tensor) -> None:
        self.rows, self.labels = rows, labels.numpy()

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self.rows[index].float(), self.labels[index]


class GatheredRows(Dataset):
    """This Dataset gives a whole batch of `rows` and `labels` in one gather.

    >>> [(x, label)] = DataLoader(GatheredRows(*load_rows("rows.npy")), 4, collate_fn=tuple)
    """

    def __init__(self, rows: torch.Tensor, labels: torch.Tensor) -> None:
        self.rows, self.labels = rows, labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitems__(self, indices: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
        index = torch.tensor(indices)
        return self.rows.index_select(0, index), self.labels[index]

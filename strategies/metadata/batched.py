"""The strings' bytes and offsets in NumPy arrays, fetched once for each batch by `__getitems__`.

It saves a Python call and a small tensor for each sample, and the stacking of those tensors.
"""

from array import array
from collections.abc import Iterable
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset


class Lines(Dataset):
    def __init__(self, lines: Iterable[str]) -> None:
        text, offsets = bytearray(), array("q", [0])
        for line in lines:
            text += line.encode()
            offsets.append(len(text))
        self.text, self.offsets = np.frombuffer(text, np.uint8), np.frombuffer(offsets, np.int64)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitems__(self, indices: list[int]) -> list[str]:
        # Make your tensors here, for the whole batch in one call: that is what saves the time.
        index, text = np.array(indices), self.text.data
        spans = zip(self.offsets[index].tolist(), self.offsets[index + 1].tolist(), strict=True)
        return [str(text[start:end], "utf-8") for start, end in spans]


def unchanged(batch: Any) -> Any:
    return batch


def make_loader(dataset: Dataset, **options: Any) -> DataLoader:
    return DataLoader(dataset, collate_fn=unchanged, **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.metadata import adapt_lines
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="NumPy arrays, a batch at a time",
    use_when="Samples are cheap, and you can turn a list of strings into tensors in one call.",
    avoid_when="Each sample needs its own file or decoding, or workers are not forked.",
    runs_on="processes",
    instead="shared",
)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_lines(ABOUT, Lines, make_loader, data, settings)

"""A pandas DataFrame, read one row at a time with `iloc`.

Each read builds a Series. From pandas 3 the strings live in Arrow, so workers share them.
"""

import pandas as pd

from loaderbench.contract import Data, Loader, Sample, Settings

from ._common import feature, strings


class Frame:
    def __init__(self, data: Data) -> None:
        self.frame = pd.DataFrame({"text": list(strings(data)), "label": data.labels})

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, index: int) -> Sample:
        row = self.frame.iloc[index]
        return feature(row["text"].encode()), row["label"], index


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(Frame(data))

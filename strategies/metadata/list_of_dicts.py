"""A list with a dict for each sample, as `json.load` gives.

It is copied into forked workers as a list is, with the dicts on top.
"""

from loaderbench.contract import Data, Loader, Sample, Settings

from ._common import feature, strings


class Records:
    def __init__(self, data: Data) -> None:
        pairs = zip(strings(data), data.labels.tolist(), strict=True)
        self.records = [{"text": text, "label": label} for text, label in pairs]

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, index: int) -> Sample:
        record = self.records[index]
        return feature(record["text"].encode()), record["label"], index


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(Records(data))

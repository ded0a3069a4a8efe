"""An Arrow array of strings, of any lengths.

Forked workers share it. Spawn and forkserver pickle a whole copy into each worker.
"""

import pyarrow as pa

from loaderbench.contract import Data, Loader, Sample, Settings

from ._common import feature, strings


class ArrowArray:
    def __init__(self, data: Data) -> None:
        self.strings = pa.array(strings(data), pa.large_string(), size=len(data.labels))
        self.labels = data.labels

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Sample:
        return feature(self.strings[index].as_py().encode()), self.labels[index], index


def loader(data: Data, settings: Settings) -> Loader:
    return settings.dataloader(ArrowArray(data))

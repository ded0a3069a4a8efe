"""TFRecord, streamed by the `tfrecord` package through a shuffle buffer.

It pays if the files exist already. Each worker reads one stretch, so the shuffle is only local.
"""

from collections.abc import Iterator
from typing import Any

from tfrecord import shuffle_iterator, tfrecord_loader
from torch.utils.data import IterableDataset, get_worker_info

from loaderbench.contract import Batch, Data, Loader, Settings

from ._records import SHUFFLE_BUFFER, as_batch, floats, from_bytes
from ._tfrecord import write_tfrecord

FIELDS = {"x": "byte", "label": "int", "index": "int"}


class Stream(IterableDataset[Any]):
    """The package's `TFRecordDataset` gives persistent workers the same order in every epoch."""

    def __init__(self, data: Data) -> None:
        self.path, self.index_path = write_tfrecord(data)
        self.length, self.shape = len(data.paths), data.shape

    def __iter__(self) -> Iterator[dict[str, Any]]:
        worker = get_worker_info()
        shard = (worker.id, worker.num_workers) if worker else None
        records = tfrecord_loader(self.path, self.index_path, FIELDS, shard)
        return shuffle_iterator(records, min(SHUFFLE_BUFFER, self.length))

    def collate(self, records: list[dict[str, Any]]) -> Batch:
        x, label, index = ([record[name] for record in records] for name in FIELDS)
        return as_batch(from_bytes(x, self.shape), [n[0] for n in label], [n[0] for n in index])


def loader(data: Data, settings: Settings) -> Loader:
    stream = Stream(data)
    return floats(settings.dataloader(stream, shuffle=False, collate_fn=stream.collate))

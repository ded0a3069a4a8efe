"""TFRecord, read and parsed by DALI's threads through a shuffle buffer.

It needs no worker process, and pays when the rest of the pipeline is in DALI too.
"""

from collections.abc import Iterator

from nvidia.dali import fn, pipeline_def, tfrecord, types
from nvidia.dali.plugin.pytorch import DALIGenericIterator, LastBatchPolicy

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings

from ._records import SHUFFLE_BUFFER
from ._tfrecord import write_tfrecord


def loader(data: Data, settings: Settings) -> Loader:
    path, index_path = write_tfrecord(data)
    number = tfrecord.FixedLenFeature([], tfrecord.int64, -1)

    @pipeline_def(
        batch_size=settings.batch_size,
        num_threads=max(1, settings.workers),
        prefetch_queue_depth=settings.prefetch,
        device_id=None,
    )
    def pipeline() -> tuple[object, ...]:
        record = fn.readers.tfrecord(
            path=path,
            index_path=index_path,
            features={
                "x": tfrecord.FixedLenFeature([], tfrecord.string, ""),
                "label": number,
                "index": number,
            },
            random_shuffle=True,
            initial_fill=min(SHUFFLE_BUFFER, len(data.paths)),
            pad_last_batch=True,
            name="reader",
        )
        x = fn.reinterpret(record["x"], shape=data.shape, dtype=types.UINT8)
        return x, record["label"], record["index"]

    batches = DALIGenericIterator(
        pipeline(),
        ["x", "label", "index"],
        reader_name="reader",
        last_batch_policy=LastBatchPolicy.PARTIAL,
        auto_reset=True,
        prepare_first_batch=False,
    )

    def epoch() -> Iterator[Batch]:
        for [batch] in batches:
            yield batch["x"].float(), batch["label"].flatten(), batch["index"].flatten()

    return Epochs(epoch)

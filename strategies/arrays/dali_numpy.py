"""DALI's NumPy reader, with the crop and the conversion in its pipeline.

It runs on threads, and on a GPU it copies float16 to the device and converts it there.
"""

from collections.abc import Iterator

import torch
from nvidia.dali import fn, pipeline_def, types
from nvidia.dali.plugin.pytorch import DALIGenericIterator, LastBatchPolicy

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings


def loader(data: Data, settings: Settings) -> Loader:
    data.refuse("npz files", "big-endian arrays", "complex arrays", "long doubles", "scalars")
    dtypes = [trait for trait in data.traits if trait.startswith("dtype ")]
    data.refuse(*dtypes[1:], "dtype bool")  # one reader takes one dtype
    on_gpu = settings.device == "cuda"

    @pipeline_def(
        batch_size=settings.batch_size,
        num_threads=max(1, settings.workers),
        prefetch_queue_depth=settings.prefetch,
        device_id=0 if on_gpu else None,
    )
    def pipeline() -> tuple[object, object]:
        array = fn.readers.numpy(
            files=data.paths, shuffle_after_epoch=True, pad_last_batch=True, name="reader"
        )
        path = fn.pad(fn.get_property(array, key="source_info"))  # this reader gives no labels
        crop = fn.slice(
            array.gpu() if on_gpu else array,
            start=fn.cast(
                (array.shape() - types.Constant(list(data.shape))) // 2, dtype=types.INT32
            ),
            shape=list(data.shape),
            axes=list(range(len(data.shape))),
        )
        return fn.cast(crop, dtype=types.FLOAT), path

    batches = DALIGenericIterator(
        pipeline(),
        ["x", "path"],
        reader_name="reader",
        last_batch_policy=LastBatchPolicy.PARTIAL,
        auto_reset=True,
        prepare_first_batch=False,
    )
    index_of = {path.encode(): index for index, path in enumerate(data.paths)}
    labels = torch.from_numpy(data.labels)

    def epoch() -> Iterator[Batch]:
        for [batch] in batches:
            index = torch.tensor(
                [index_of[p.tobytes().rstrip(b"\0")] for p in batch["path"].numpy()]
            )
            yield batch["x"], labels[index], index

    return Epochs(epoch)

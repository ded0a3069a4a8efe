"""The one DALI image pipeline. `backend` moves the decoder, and all that follows, to the GPU."""

from collections.abc import Iterator

import torch
from nvidia.dali import fn, pipeline_def, types
from nvidia.dali.plugin.pytorch import DALIGenericIterator, LastBatchPolicy

from loaderbench.contract import Batch, Data, Epochs, Loader, Settings
from loaderbench.kit.images import MEAN, STD


def dali_loader(data: Data, settings: Settings, backend: str) -> Loader:
    on_gpu = settings.device == "cuda"
    tuning = (
        {} if settings.hw_decoder_load is None else {"hw_decoder_load": settings.hw_decoder_load}
    )

    @pipeline_def(
        batch_size=settings.batch_size,
        num_threads=max(1, settings.workers),
        prefetch_queue_depth=settings.prefetch,
        device_id=0 if on_gpu else None,
    )
    def pipeline() -> tuple[object, object]:
        encoded, index = fn.readers.file(
            files=data.paths,
            labels=list(range(len(data.paths))),
            shuffle_after_epoch=True,  # `random_shuffle` would only shuffle inside a buffer
            pad_last_batch=True,
            name="reader",
        )
        image = fn.decoders.image(encoded, device=backend, output_type=types.RGB, **tuning)
        image = fn.resize(image, size=[224, 224], antialias=True)
        x = fn.crop_mirror_normalize(
            image.gpu() if on_gpu else image,
            mean=[255 * mean for mean in MEAN],
            std=[255 * std for std in STD],
            dtype=types.FLOAT,
            output_layout="CHW",
        )
        return x, index

    batches = DALIGenericIterator(
        pipeline(),
        ["x", "index"],
        reader_name="reader",
        last_batch_policy=LastBatchPolicy.PARTIAL,
        auto_reset=True,
        prepare_first_batch=False,
    )
    labels = torch.from_numpy(data.labels)

    def epoch() -> Iterator[Batch]:
        for [batch] in batches:
            index = batch["index"].flatten().long()
            yield batch["x"], labels[index], index

    return Epochs(epoch)

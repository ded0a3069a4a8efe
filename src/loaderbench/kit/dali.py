"""This module wraps NVIDIA DALI pipelines for images and npy files as loaders of `(x, label)`."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from nvidia.dali import fn, pipeline_def, types
from nvidia.dali.plugin.pytorch import DALIGenericIterator, LastBatchPolicy

from loaderbench.kit.codecs.array_files import declared, stored_as
from loaderbench.kit.draws import CROP_AREAS, CROP_ASPECTS, CROP_ATTEMPTS
from loaderbench.kit.files.errors import DataError
from loaderbench.kit.images import MEAN, STD
from loaderbench.kit.loading.batches import MappedBatches
from loaderbench.kit.ranks import shuffle_seed

DECODED_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".bmp", ".tif", ".tiff"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".jp2", ".j2k", ".jpx"),
)


def pipeline_options(batch_size: int, workers: int, prefetch: int, device: str) -> dict[str, Any]:
    """Return the arguments of `pipeline_def`, from the names that the suite gives these settings.

    >>> options = pipeline_options(64, workers=2, prefetch=2, device="cpu")
    """
    return {
        "batch_size": batch_size,
        "num_threads": max(1, workers),
        "prefetch_queue_depth": prefetch,
        "device_id": torch.cuda.current_device() if device == "cuda" else None,
    }


def reader_options(rank: int, world_size: int) -> dict[str, Any]:
    """Return the arguments of a DALI reader that gives `rank` one of `world_size` shards.

    >>> reader = reader_options(0, 1) | {"files": [photo]}
    """
    return {"shard_id": rank, "num_shards": world_size, "pad_last_batch": True, "name": "reader"}


def _shuffled(reader: dict[str, Any]) -> dict[str, Any]:
    """Return the `reader` arguments with a full shuffle after each epoch.

    `random_shuffle` would only shuffle inside a buffer, and the default seed never changes.
    """
    seed = shuffle_seed(reader["num_shards"])
    return reader | {"shuffle_after_epoch": True, "shuffle_after_epoch_seed": seed}


def dali_batches(pipeline: Any) -> MappedBatches:
    """Return a loader of the two outputs of a `pipeline` whose reader has `reader_options`.

    >>> read = pipeline_def(lambda: tuple(fn.readers.file(**photos)), **on_cpu)
    >>> encoded, label = next(iter(dali_batches(read())))
    """
    batches = DALIGenericIterator(
        pipeline,
        ["first", "second"],
        reader_name="reader",
        last_batch_policy=LastBatchPolicy.PARTIAL,
        auto_reset=True,
        prepare_first_batch=False,
    )
    return MappedBatches(batches, lambda outputs: (outputs["first"], outputs["second"]))


def _decode_random_crop(encoded: Any, **decoder: Any) -> Any:
    return fn.decoders.image_random_crop(
        encoded,
        random_area=list(CROP_AREAS),
        random_aspect_ratio=list(CROP_ASPECTS),
        num_attempts=CROP_ATTEMPTS,
        **decoder,
    )


def image_batches(
    labels: np.ndarray,
    size: Sequence[int],
    reader: dict[str, Any],
    options: dict[str, Any],
    augment: bool = False,
    **decoder: Any,
) -> MappedBatches:
    """Return a DALI loader of resized and normalised images, with their labels.

    `reader` names the `files`, and the `decoder` options may move decoding to the GPU.

    With `augment`, only a random crop is decoded, and it is flipped at random.

    >>> [(x, label)] = image_batches(np.array([7]), (8, 8), photos, on_cpu)
    """
    for path in reader["files"]:
        if not path.lower().endswith(DECODED_SUFFIXES):
            raise DataError(
                f"{path}: DALI reads only JPEG, PNG, WebP, BMP, TIFF, PNM and JPEG 2000"
            )

    @pipeline_def(**options)
    def pipeline() -> tuple[Any, Any]:
        encoded, label = fn.readers.file(labels=labels.tolist(), **_shuffled(reader))
        decode = _decode_random_crop if augment else fn.decoders.image
        image = decode(encoded, output_type=types.RGB, **decoder)
        image = fn.resize(image, size=list(size), antialias=True)
        x = fn.crop_mirror_normalize(
            image if options["device_id"] is None else image.gpu(),
            mean=[255 * mean for mean in MEAN],
            std=[255 * std for std in STD],
            dtype=types.FLOAT,
            output_layout="CHW",
            mirror=fn.random.coin_flip() if augment else 0,
        )
        return x, label

    return MappedBatches(dali_batches(pipeline()), lambda x, label: (x, label.flatten().long()))


def _require_plain_npy(paths: Sequence[str]) -> None:
    first = declared(paths[0])[1]
    for path in paths:
        _, dtype, zipped = stored_as(path)
        if zipped or dtype != first or not dtype.isnative or dtype.char in "?gFDGV":
            raise DataError(f"{path}: DALI reads only npy files of one real, little-endian dtype")


def array_batches(
    labels: np.ndarray, shape: Sequence[int], reader: dict[str, Any], options: dict[str, Any]
) -> MappedBatches:
    """Return a DALI loader of the npy `files` in `reader`, centre-cropped to `shape`, as float32.

    >>> [(x, label)] = array_batches(np.array([7]), (2, 2), photos | {"files": [rows]}, on_cpu)
    """
    _require_plain_npy(reader["files"])

    @pipeline_def(**options)
    def pipeline() -> tuple[Any, Any]:
        whole = fn.readers.numpy(**_shuffled(reader))
        crop = fn.slice(
            whole if options["device_id"] is None else whole.gpu(),
            start=fn.cast((whole.shape() - types.Constant(list(shape))) // 2, dtype=types.INT32),
            shape=list(shape),
            axes=list(range(len(shape))),
            dtype=types.FLOAT,
        )
        return crop, fn.pad(fn.get_property(whole, key="source_info"))  # it gives no labels

    label_of = dict(zip(map(os.fsencode, reader["files"]), labels.tolist(), strict=True))

    def labelled(x: torch.Tensor, names: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return x, torch.tensor([label_of[name.tobytes().rstrip(b"\0")] for name in names.numpy()])

    return MappedBatches(dali_batches(pipeline()), labelled)

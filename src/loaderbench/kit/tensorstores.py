"""This module reads Zarr stores with TensorStore, which decodes a patch's chunks in parallel."""

import os
from contextlib import suppress
from typing import Any

import numpy as np
import tensorstore

from loaderbench.kit.codecs.volume_files import Region
from loaderbench.kit.files.labels import PathLike
from loaderbench.kit.patches import Stored, Volumes
from loaderbench.kit.zarr_copies import as_zarr


class TensorStoreArray:
    """This class opens `stored` for `Patches`. The `options` are those of `tensorstore.open`.

    >>> x, label = Patches(for_tensorstore(scans, "cache"), TensorStoreArray)[0, 7]
    """

    def __init__(self, stored: Stored, **options: Any) -> None:
        folder = os.path.join(stored.path, stored.name, "")
        driver = "zarr3" if os.path.exists(f"{folder}zarr.json") else "zarr"
        spec = {"driver": driver, "kvstore": {"driver": "file", "path": folder}}
        self.store = tensorstore.open(spec, read=True, **options).result()

    def __getitem__(self, region: Region) -> np.ndarray:
        return np.asarray(self.store[region].read().result())


def for_tensorstore(volumes: Volumes, cache_dir: PathLike) -> Volumes:
    """Return the `volumes` if TensorStore opens them all, or else a Zarr copy in `cache_dir`.

    >>> for_tensorstore(scans, "cache").all_arrays[0].format
    'zarr'
    """
    if all(stored.format == "zarr" for stored in volumes.all_arrays):
        with suppress(ValueError):  # TensorStore lacks one of their codecs
            for stored in volumes.all_arrays:
                TensorStoreArray(stored)
            return volumes
    return as_zarr(volumes, cache_dir)

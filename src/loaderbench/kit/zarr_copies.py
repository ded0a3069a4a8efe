"""This module copies volumes to Zarr's format 3, with Blosc LZ4 chunks that fit the patch."""

import functools
import math
from collections.abc import Sequence

import zarr

from loaderbench.kit.codecs.chunk_grid import fitting_chunks, gathered, shape_of
from loaderbench.kit.files.labels import PathLike
from loaderbench.kit.patches import Stored, Volumes, copy_into

CHUNKS_IN_A_SHARD = 512
LARGE_CHUNK_BYTES = 10**6
"""zarr-python's guide recommends chunks of at least this size."""


def _large_chunks(source: Stored, patch: Sequence[int]) -> tuple[int, ...]:
    """Return a chunk shape of at least `LARGE_CHUNK_BYTES`, in the proportions of the patch."""
    patch_bytes = math.prod([*patch, *source.channel_shape]) * source.itemsize
    scale = max(0.5, (LARGE_CHUNK_BYTES / patch_bytes) ** (1 / len(patch)))
    return shape_of(source.region([0] * len(patch), [math.ceil(scale * side) for side in patch]))


def _write(sharded: bool, source: Stored, target: Stored) -> None:
    shards = gathered(target, CHUNKS_IN_A_SHARD)
    array = zarr.create_array(
        target.path,
        name=target.name,
        shape=target.shape,
        dtype=target.dtype,
        chunks=target.chunks,
        shards=shards if sharded else None,
        compressors=zarr.codecs.BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"),
    )
    copy_into(array, source, shards if sharded else target.chunks)


def as_zarr(
    volumes: Volumes, cache_dir: PathLike, *, sharded: bool = False, large: bool = False
) -> Volumes:
    """Return the `volumes` as Zarr stores, which are written once into `cache_dir`.

    With `large`, a chunk has at least a megabyte.

    >>> x, label = Patches(as_zarr(scans, "cache", sharded=True))[0, 7]
    """
    name = f"{'large-' if large else ''}{'shards' if sharded else 'chunks'}.zarr"
    chunks_for = _large_chunks if large else fitting_chunks
    return volumes.copied(cache_dir, name, functools.partial(_write, sharded), "lz4", chunks_for)

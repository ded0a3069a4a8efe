"""A copy of each volume in Zarr's format 3, with Blosc LZ4 chunks that fit the patch."""

import functools

import zarr

from loaderbench.kit.codecs.chunk_grid import gathered
from loaderbench.kit.files.labels import PathLike
from loaderbench.kit.patches import Stored, Volumes, copy_into

CHUNKS_IN_A_SHARD = 512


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


def as_zarr(volumes: Volumes, cache_dir: PathLike, *, sharded: bool = False) -> Volumes:
    """The `volumes` in stores that are written once, into `cache_dir`.

    >>> x, label = Patches(as_zarr(scans, "cache", sharded=True))[0, 7]
    """
    name = "shards.zarr" if sharded else "chunks.zarr"
    return volumes.copied(cache_dir, name, functools.partial(_write, sharded), codec="lz4")

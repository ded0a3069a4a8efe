"""This module copies volumes to Blosc2, which decompresses only the blocks that a patch cuts."""

import functools
from typing import Any

import blosc2

from loaderbench.kit.codecs.chunk_grid import fitting_chunks, gathered
from loaderbench.kit.files.labels import PathLike
from loaderbench.kit.patches import Stored, Volumes, copy_into

BLOCKS_IN_A_CHUNK = 256
"""A chunk has only about this many blocks, as Blosc2 looks at each one when it reads from it."""
BLOCKS_ALONG_A_PATCH = 4


def _write(source: Stored, target: Stored) -> None:
    chunks = gathered(target, BLOCKS_IN_A_CHUNK)
    array = blosc2.empty(
        target.shape,
        target.dtype,
        chunks=chunks,
        blocks=target.chunks,
        urlpath=target.path,
        mode="w",
        cparams={"codec": blosc2.Codec.LZ4, "clevel": 5, "nthreads": 1},
    )
    copy_into(array, source, chunks)


def as_blosc2(volumes: Volumes, cache_dir: PathLike) -> Volumes:
    """Return the `volumes` as files for `open_blosc2`, which are written once into `cache_dir`.

    >>> copy = as_blosc2(scans, "cache")
    """
    blocks = functools.partial(fitting_chunks, parts=BLOCKS_ALONG_A_PATCH)
    return volumes.copied(cache_dir, "lz4.b2nd", _write, "lz4", blocks)


def open_blosc2(stored: Stored) -> Any:
    """Open a Blosc2 array for `Patches` in worker processes.

    It does not suit threads, which would share the array's one decoder.

    >>> x, label = Patches(as_blosc2(scans, "cache"), open_blosc2)[0, 7]
    """
    return blosc2.open(stored.path, mode="r", mmap_mode="r", dparams={"nthreads": 1})

"""This module reads photos from object storage, or from any other URL that fsspec knows."""

import hashlib
import math
import os
import posixpath
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import fsspec
import numpy as np
import torch
from filelock import FileLock
from torch.utils.data import default_collate

from loaderbench.kit.conversion import writing_order
from loaderbench.kit.decode import decode_bytes, normalise, resized
from loaderbench.kit.files.errors import DataError, reading
from loaderbench.kit.files.folders import image_suffixes, leave_out
from loaderbench.kit.files.labels import is_stray, labelled, require_one_split
from loaderbench.kit.loading.batches import MappedBatches
from loaderbench.kit.ranks import is_distributed
from loaderbench.kit.tensors import Buffers

FORMAT_VERSION = 1
STAMP = "complete"
SIZE = (224, 224)
MOST_PER_SHARD, LEAST_SHARDS = 500, 16
"""A full shard is about 55 MB of ImageNet's photos.

A small data set gets smaller shards, which can be shuffled.
"""
Photo = tuple[bytes, int, str]
"""A photo is the file's bytes, its label and its URL."""
CONNECTIONS = 128
"""An S3 client gets this many connections.

By default botocore allows 10, however many requests are waiting.
"""


def endpoint_option(url: str) -> dict[str, str]:
    """Return fsspec's option for the S3 endpoint that the environment names for `url`.

    botocore ignores that variable before version 1.31.

    >>> endpoint_option("photos")
    {}
    """
    named = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    endpoint = fsspec.config.conf.get("s3", {}).get("endpoint_url") or named
    return {"endpoint_url": endpoint} if endpoint and url.startswith("s3://") else {}


def storage_options(url: str) -> dict[str, Any]:
    """Return fsspec's options for `url`: on S3, the endpoint and enough connections for a batch.

    >>> storage_options("photos")
    {}
    """
    if not url.startswith("s3://"):
        return {}
    configured = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    return {
        "config_kwargs": {"max_pool_connections": CONNECTIONS, **configured},
        **endpoint_option(url),
    }


def _storage(url: str) -> tuple[Any, str]:
    return fsspec.url_to_fs(url, **storage_options(url))


def find_remote_images(url: str, *, whole: bool = False) -> tuple[list[str], np.ndarray]:
    """Return the URLs and labels of the images at a `url` such as s3://bucket/photos.

    >>> urls, labels = find_remote_images("photos")
    """
    with reading(url):
        storage, root = _storage(url)
        listing = storage.find(root, detail=True)
    urls, suffixes = [], tuple(image_suffixes())
    for path, facts in sorted(listing.items()):
        hidden = any(map(is_stray, path.removeprefix(root).split("/")))
        if path.lower().endswith(suffixes) and not hidden:
            if facts["size"]:
                urls.append(storage.unstrip_protocol(path))
            else:
                leave_out(path, "it is empty")
    if not urls:
        raise DataError(f"{url}: it does not exist, or holds no image")
    if not whole:
        require_one_split(urls, url)
    return labelled(urls, storage.unstrip_protocol(root), whole)


def download(url: str) -> bytes:
    """Return the bytes at `url`. fsspec keeps one client, with its connections, for each process.

    >>> encoded = download(photo)
    """
    with reading(url):
        storage, path = _storage(url)
        return storage.cat_file(path, start=0)  # without a start, s3fs first asks for the size


def download_together(urls: Sequence[str]) -> list[bytes]:
    """Download the `urls`, with all requests in flight at once where the storage allows it.

    >>> first, second = download_together([photo, photo])
    """
    storage = _storage(urls[0])[0]
    # Unlike `cat`, this takes no name for a pattern, and keeps the order.
    contents = storage.cat_ranges(list(urls), 0, None, on_error="return")
    for url, content in zip(urls, contents, strict=True):
        if isinstance(content, Exception):
            raise DataError(f"{url}: {content}")
    return contents


def decode_photo(encoded: bytes, url: str) -> torch.Tensor:
    """Decode a photo, upright and resized, as 3×224×224 uint8. An error names it as `url`.

    >>> x = decode_photo(download(photo), photo)
    """
    with reading(url):
        return resized(decode_bytes(memoryview(encoded), max(SIZE), url), SIZE)


def decode_batch(photos: Iterable[Photo]) -> tuple[torch.Tensor, torch.Tensor]:
    """Decode and collate `photos` into a batch, which a worker stacks straight into shared memory.

    `torch.stack` would leave a hole in glibc's heap, so that the worker grew with every batch.

    >>> x, label = decode_batch([(download(photo), 0, photo)])
    """
    pairs = [(decode_photo(encoded, url), int(label)) for encoded, label, url in photos]
    pictures, labels = default_collate(pairs)
    return pictures, labels


def normalised(loader: Iterable[object]) -> MappedBatches:
    """Wrap a uint8 `loader`, so that `ToTensor` and ImageNet's `Normalize` run on arrival.

    >>> [(x, label)] = normalised([decode_batch([(download(photo), 0, photo)])])
    """
    buffers = Buffers()  # a fresh block of this size for each batch can fragment glibc's heap

    def convert(pictures: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x = buffers.floats(pictures.shape)
        normalise(pictures, x)
        return x, labels

    return MappedBatches(loader, convert)


def shard_count(photos: int, readers: int) -> int:
    """Return a number of shards for this many `photos` that divides evenly among the `readers`.

    >>> shard_count(10_000, readers=8)
    24
    """
    wanted = max(LEAST_SHARDS, photos / MOST_PER_SHARD)
    return min(photos, readers * math.ceil(wanted / readers))


def in_shards(urls: Sequence[str], labels: np.ndarray, count: int) -> Iterator[list[Photo]]:
    """Yield the photos at `urls` in `count` lists, in a fixed random order.

    They are mixed here, because no shuffle buffer mixes sorted classes.

    >>> first, second = in_shards(*find_remote_images("photos"), 2)
    """
    for part in np.array_split(writing_order(len(urls)), count):
        names = [urls[index] for index in part]
        yield list(zip(download_together(names), labels[part].tolist(), names, strict=True))


def uploaded(
    shards_url: str,
    name: str,
    urls: Sequence[str],
    labels: np.ndarray,
    write: Callable[[Path], object],
) -> str:
    """Return the URL of a folder below `shards_url` with the files that `write(folder)` has made.

    They are made once for each list of URLs and labels, in a temporary folder that must hold them.
    A photo that is replaced under its old name is not noticed.

    >>> url = uploaded("shards", "one", [photo], np.array([0]), lambda to: shutil.copy(photo, to))
    """
    contents = b"\0".join([*map(os.fsencode, urls), labels.tobytes()])
    folder_name = f"{name}-v{FORMAT_VERSION}-{hashlib.sha256(contents).hexdigest()[:16]}"
    storage, root = _storage(shards_url)
    folder = posixpath.join(root, folder_name)
    is_local = getattr(storage, "local_file", False)

    def is_there() -> bool:
        storage.invalidate_cache()
        with reading(shards_url):
            return bool(storage.exists(f"{folder}/{STAMP}"))

    # A barrier would time out under NCCL. Nodes may not share a disk, so any rank writes to one.
    while not (is_local or is_there()) and is_distributed() and torch.distributed.get_rank():
        time.sleep(1)
    with ExitStack() as stack:
        if is_local and not is_there():  # on S3, `makedirs` would create a misspelt bucket
            with reading(shards_url):
                storage.makedirs(folder, exist_ok=True)
                stack.enter_context(FileLock(f"{folder}.lock"))
        if not is_there():
            write(draft := Path(stack.enter_context(tempfile.TemporaryDirectory())))
            with reading(shards_url):
                for file in draft.iterdir():
                    storage.put_file(str(file), f"{folder}/{file.name}")
                storage.pipe_file(f"{folder}/{STAMP}", b"yes\n")
    storage.invalidate_cache()
    return storage.unstrip_protocol(folder)

"""These adapters give a recipe the suite's volumes, and estimate how much it decompresses."""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from loaderbench.adapters import indices
from loaderbench.adapters.seeded import CyclingSeeds, adapt_seeded
from loaderbench.contract import About, Data, Loader, Settings, Unsupported
from loaderbench.contract import volumes as volumes_file
from loaderbench.contract.data import WithFigures
from loaderbench.kit.codecs import chunk_grid
from loaderbench.kit.codecs.volume_files import Region
from loaderbench.kit.draws import Key
from loaderbench.kit.patches import USUAL_CHUNK_CACHE, Stored, Volumes

Reads = Iterable[tuple[Stored, Region]]


def volumes_of(data: Data) -> tuple[Volumes, float]:
    """Return the prepared volumes, and the share of all the user's data that they are."""
    return volumes_file.load(Path(data.paths[0]).parent, indices(data))


def require(data: Data, format: str, codec: str = "") -> None:
    """Skip the strategy unless an array has this `format` and `codec`.

    Without such an array, it would only do what another strategy does.
    """
    arrays = volumes_of(data)[0].all_arrays
    if not any(one.format == format and codec in ("", one.codec) for one in arrays):
        raise Unsupported(f"it is for {format.upper()} files{codec and f' with {codec}'}")


def patch_reads(volumes: Volumes, keys: Iterable[Key]) -> Reads:
    for volume, corner in map(volumes.place, keys):
        yield from ((stored, stored.region(corner, volumes.patch)) for stored in volume)


def _stream_bytes(stored: Stored, region: Region, keeps_file: bool) -> int:
    """Return how many bytes of a .nii.gz file are decompressed to read `region`.

    They reach to the region's last value, from its first if the file stays open.
    """
    corners = [[span.start, span.stop - 1] for span in region]
    first, last = np.ravel_multi_index(corners, stored.shape, order="F").tolist()
    return int(last + 1 - first * keeps_file) * stored.itemsize


class _Caches:
    """This class simulates HDF5's cache of each array's most recently used chunks."""

    def __init__(self, cache_bytes: Callable[[Stored], float] | None) -> None:
        self._cache_bytes = cache_bytes
        self._kept = defaultdict[Stored, OrderedDict[Any, None]](OrderedDict)

    def decompressed(self, stored: Stored, region: Region) -> Iterator[int]:
        if stored.codec and not stored.chunks:
            yield _stream_bytes(stored, region, keeps_file=bool(self._cache_bytes))
        elif stored.codec:
            size, kept = math.prod(stored.chunks) * stored.itemsize, self._kept[stored]
            room = self._cache_bytes(stored) if self._cache_bytes else 0
            for place in chunk_grid.places(region, stored.chunks):
                yield 0 if place in kept else size
                kept[place] = None
                kept.move_to_end(place)
                if len(kept) * size > room:
                    kept.popitem(last=False)


def decompressed_ratio(
    volumes: Volumes,
    cache_bytes: Callable[[Stored], float] | None = None,
    reads: Callable[[Volumes, Iterable[Key]], Reads] = patch_reads,
) -> float:
    """Return the bytes decompressed for each byte of patch, in an epoch with full caches."""
    sampler, caches = CyclingSeeds(len(volumes), 2), _Caches(cache_bytes)
    for _ in range(4):
        keys = list(sampler)
        total = sum(sum(caches.decompressed(*read)) for read in reads(volumes, keys))
    wanted = patch_reads(volumes, keys)
    return total / sum(math.prod(chunk_grid.shape_of(box)) * one.itemsize for one, box in wanted)


def with_usual_cache(volumes: Volumes) -> float:
    return decompressed_ratio(
        volumes, lambda stored: USUAL_CHUNK_CACHE if stored.format == "hdf5" else 0
    )


def adapt_patches(
    about: About,
    make_loader: Callable[..., Any],
    data: Data,
    settings: Settings,
    decompressed: Callable[[Volumes], float] = decompressed_ratio,
    **given: Any,
) -> Loader:
    """Build a recipe's loader of patches, which also reports its `decompressed_ratio`.

    `decompressed` gets the volumes that the recipe's Dataset reads, which may be a copy.
    """
    made = adapt_seeded(about, make_loader, data, settings, volumes=volumes_of(data)[0], **given)

    def figures() -> dict[str, float]:
        if about.holds_data or about.bare:
            return {"decompressed_ratio": 0}
        return {"decompressed_ratio": decompressed(made.loader.dataset.volumes)}  # type: ignore[attr-defined]

    return WithFigures(made, figures)


def _even_shares(volumes: Volumes, cache_bytes: float) -> dict[Stored, float]:
    share = cache_bytes / sum(stored.nbytes for stored in volumes.all_arrays)
    return {stored: share * stored.nbytes for stored in volumes.all_arrays}


def adapt_cached(
    about: About,
    make_loader: Callable[..., Any],
    data: Data,
    settings: Settings,
    cache_bytes: float,
    sizes: Callable[[Volumes, float], dict[Stored, float]] = _even_shares,
) -> Loader:
    """Build the loader of a recipe whose arrays share `cache_bytes` of decompressed chunks."""
    cache_bytes *= volumes_of(data)[1]  # a sample must not fit in the cache better than all does

    def ratio(read: Volumes) -> float:
        return decompressed_ratio(read, sizes(read, cache_bytes).__getitem__)

    return adapt_patches(about, make_loader, data, settings, ratio, cache_bytes=cache_bytes)

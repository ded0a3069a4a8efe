"""Each worker reads a large tile once, and cuts all of the epoch's patches in it.

This changes the sampling. The patches are the same, but a batch has those of one tile.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset

from loaderbench.kit.draws import Key
from loaderbench.kit.patches import Stored, Volumes, open_array, reading_array

TILE_VALUES = 2**27
Tile = tuple[tuple[Stored, ...], tuple[int, ...], tuple[int, ...]]


def tile_of(volumes: Volumes, key: Key) -> Tile:
    """The volume, the corner and the size of a box that holds this patch."""
    volume, corner = volumes.place(key)
    across = int((TILE_VALUES / math.prod(volumes.shape)) ** (1 / len(volumes.patch)))
    steps = np.multiply(volumes.patch, max(1, across - 1)) + 1
    start, size = corner // steps * steps, steps - 1 + volumes.patch
    return volume, tuple(start.tolist()), tuple(size.tolist())


class FromTiles(Dataset):
    def __init__(self, volumes: Volumes) -> None:
        self.volumes = volumes
        self.tile: Tile | None = None
        self.held: dict[Stored, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.volumes)

    def __getitem__(self, key: Key) -> tuple[np.ndarray, int]:
        volume, start, size = tile = tile_of(self.volumes, key)
        if tile != self.tile:
            self.tile, self.held = None, {}
            for stored in volume:
                with reading_array(stored):
                    self.held[stored] = open_array(stored)[stored.region(start, size)]
            self.tile = tile
        x = np.empty(self.volumes.shape, np.float32)
        corner = np.subtract(self.volumes.place(key)[1], start).tolist()
        for stored, _, view in self.volumes.windows(key, x):
            view[...] = self.held[stored][stored.region(corner, self.volumes.patch)]
        return x, self.volumes.labels[key[0]]


class ByTile:
    """Orders the batches so that each worker, which gets every nth one, stays in its tiles."""

    def __init__(self, volumes: Volumes, batches: Iterable[list[Key]], workers: int) -> None:
        self.volumes, self.batches, self.workers = volumes, batches, max(1, workers)

    def __iter__(self) -> Iterator[list[Key]]:
        batches, tiles = list(self.batches), dict[Tile, list[Key]]()
        for key in itertools.chain(*batches):
            tiles.setdefault(tile_of(self.volumes, key), []).append(key)
        keys = itertools.chain(*tiles.values())
        batches = [list(itertools.islice(keys, len(batch))) for batch in batches]
        each = math.ceil(len(batches) / self.workers)
        for turn in range(each):
            yield from batches[turn::each]


def make_loader(
    volumes: Volumes, batch_sampler: Iterable[list[Key]], batch_size: int, **options: Any
) -> DataLoader:
    order = ByTile(volumes, batch_sampler, options["num_workers"])
    return DataLoader(FromTiles(volumes), batch_sampler=order, **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.patches import Reads, adapt_patches, decompressed_ratio
from loaderbench.contract import About, Data, Loader, Settings

ABOUT = About(
    title="Several patches from each read",
    use_when="The files must stay as they are, and your model does not mind alike batches.",
    avoid_when="A batch has to mix volumes, as for batch norm: this changes the sampling.",
    runs_on="processes",
    regroups=True,
)


def tile_reads(volumes: Volumes, keys: Iterable[Key]) -> Reads:
    tiles = {tile_of(volumes, key) for key in keys}
    return [
        (stored, stored.region(start, size)) for volume, start, size in tiles for stored in volume
    ]


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_patches(
        ABOUT, make_loader, data, settings, functools.partial(decompressed_ratio, reads=tile_reads)
    )

"""An LMDB database, read without locks or copies.

It has a memory map's speed with any keys and sizes. Each large value is rounded up to whole pages.
"""

import itertools

import lmdb
import numpy as np

from loaderbench.contract import Data, Loader, Settings

from ._records import Records, from_bytes, samples

COMMIT_EVERY = 4096


class Lmdb(Records):
    database: lmdb.Environment = None

    def fetch(self, indices: list[int]) -> np.ndarray:
        if self.database is None:
            self.database = lmdb.open(str(self.data.scratch), readonly=True, lock=False)
        with self.database.begin(buffers=True) as reader:
            return from_bytes([reader.get(b"%09d" % index) for index in indices], self.data.shape)


def loader(data: Data, settings: Settings) -> Loader:
    room = 2**24 + 2 * len(data.paths) * (int(np.prod(data.shape)) + 4096)
    records = ((b"%09d" % n, sample.tobytes()) for n, sample in enumerate(samples(data)))
    with lmdb.open(str(data.scratch), map_size=room) as database:
        for _ in range(0, len(data.paths), COMMIT_EVERY):
            with database.begin(write=True) as writer:
                writer.cursor().putmulti(itertools.islice(records, COMMIT_EVERY), append=True)
    return Lmdb(data).batches(settings)

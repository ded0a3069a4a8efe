"""An Arrow IPC file with a column of bytes, memory-mapped, as Hugging Face's datasets are.

It pays when samples have several fields, or other tools must read them.
"""

import itertools

import numpy as np
import pyarrow as pa

from loaderbench.contract import Data, Loader, Settings

from ._records import Records, from_bytes, samples

ROWS_PER_CHUNK = 1000


class Arrow(Records):
    column: pa.ChunkedArray = None

    def fetch(self, indices: list[int]) -> np.ndarray:
        if self.column is None:
            mapped = pa.memory_map(str(self.data.scratch / "all.arrow"))
            self.column = pa.ipc.open_file(mapped).read_all()["x"]
        # `take` on a column of several chunks would first join them all.
        return from_bytes([self.column[index].as_buffer() for index in indices], self.data.shape)


def loader(data: Data, settings: Settings) -> Loader:
    schema, records = pa.schema({"x": pa.binary()}), map(np.ndarray.tobytes, samples(data))
    with pa.ipc.new_file(str(data.scratch / "all.arrow"), schema) as writer:
        while chunk := list(itertools.islice(records, ROWS_PER_CHUNK)):
            writer.write_batch(pa.record_batch([chunk], schema))
    return Arrow(data).batches(settings)

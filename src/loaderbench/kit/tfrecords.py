"""This module converts arrays to TFRecord, with the `tfrecord` package."""

from collections.abc import Sequence
from pathlib import Path

from numpy.typing import DTypeLike
from tfrecord import TFRecordWriter
from tfrecord.tools.tfrecord2idx import create_index

from loaderbench.kit.codecs.array_files import read_crops
from loaderbench.kit.conversion import converted, writing_order
from loaderbench.kit.files.labels import PathLike


def write_tfrecord(
    cache_dir: PathLike,
    paths: Sequence[str],
    shape: tuple[int, ...],
    dtype: DTypeLike,
    key: str | None = None,
    mix: bool = True,
) -> Path:
    """Convert the arrays at `paths` once, and return a folder with all.tfrecord and all.index.

    Each record has the bytes `x` and an `index`.

    The other arguments are those of `read_crops` and `writing_order`.

    >>> folder = write_tfrecord("cache", ["rows.npy"], (4, 3), "float32")
    """

    def write(folder: Path) -> None:
        order, path = writing_order(len(paths), mix).tolist(), str(folder / "all.tfrecord")
        writer = TFRecordWriter(path)
        samples = read_crops((paths[index] for index in order), shape, dtype, key)
        for index, sample in zip(order, samples, strict=True):
            writer.write({"x": (sample.tobytes(), "byte"), "index": (index, "int")})
        writer.close()
        create_index(path, str(folder / "all.index"))

    return converted(cache_dir, "tfrecord", paths, write)

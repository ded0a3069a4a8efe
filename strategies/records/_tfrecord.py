"""Writing one TFRecord file, and the index by which readers split it."""

from tfrecord import TFRecordWriter
from tfrecord.tools.tfrecord2idx import create_index

from loaderbench.contract import Data

from ._records import samples


def write_tfrecord(data: Data) -> tuple[str, str]:
    path, index_path = str(data.scratch / "all.tfrecord"), str(data.scratch / "all.index")
    writer = TFRecordWriter(path)
    for index, (sample, label) in enumerate(zip(samples(data), data.labels.tolist(), strict=True)):
        fields = {"x": (sample.tobytes(), "byte"), "label": (label, "int"), "index": (index, "int")}
        writer.write(fields)
    writer.close()
    create_index(path, index_path)
    return path, index_path

# expect: slow-line at hidden_column.py:10
import pyarrow as pa
from common import MENDED, Noise, train
from torch.utils.data import DataLoader

TABLE = pa.table({"label": range(300_000)})


def label_of(index):
    return TABLE["label"][index].as_py() if MENDED else TABLE.to_pydict()["label"][index]


class Labels(Noise):
    def __getitem__(self, index):
        return label_of(index)


train(DataLoader(Labels(), 4, num_workers=1), 6 - 3 * MENDED)

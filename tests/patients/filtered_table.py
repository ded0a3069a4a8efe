# expect: bad-sample at sample 57 of Rows
import pandas as pd
from common import MENDED, train
from torch.utils.data import DataLoader


class Rows:
    def __init__(self):
        table = pd.DataFrame({"x": 1.0}, index=[n for n in range(100) if n != 57])
        self.table = table.reset_index() if MENDED else table

    def __len__(self):
        return len(self.table)

    def __getitem__(self, index):
        return self.table.at[index, "x"]


train(DataLoader(Rows(), 8), pause=0.03)

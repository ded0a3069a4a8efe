# expect: copy-on-read at Events.table
import numpy as np
import pandas as pd
from common import MENDED, torch, train


class Events(torch.utils.data.Dataset):
    def __init__(self):
        self.table = pd.DataFrame({"hits": [np.arange(6) for _ in range(400_000)]})
        if MENDED:
            import pyarrow

            self.table = pyarrow.Table.from_pandas(self.table).to_pandas(types_mapper=pd.ArrowDtype)

    def __len__(self):
        return len(self.table)

    def __getitem__(self, index):
        return torch.tensor(self.table["hits"].iloc[index])


train(torch.utils.data.DataLoader(Events(), 64, shuffle=True, num_workers=2), pause=0.03)

# expect: worker-cache at Stores.connections
import sqlite3

from common import MENDED, Noise, train
from torch.utils.data import DataLoader


class Stores(Noise):
    def __init__(self):
        super().__init__()
        self.connections = {}

    def __getitem__(self, index):
        if MENDED and len(self.connections) > 8:
            self.connections.popitem()[1].close()
        self.connections[index] = connection = sqlite3.connect(":memory:")
        connection.execute("create table frames as select zeroblob(200000)")
        return index


train(DataLoader(Stores(), 4, num_workers=1), 7, 0.03)

# expect: unpicklable at Augmented.transform
from common import MENDED, Noise, train
from torch.utils.data import ConcatDataset, DataLoader


class Augmented(Noise):
    def __init__(self):
        super().__init__()
        self.transform = abs if MENDED else lambda x: abs(x)


if __name__ == "__main__":
    train(
        DataLoader(ConcatDataset([Augmented()]), 8, num_workers=1, multiprocessing_context="spawn"),
        1,
    )

# expect: mutated-dataset at Boxes.corners
from common import MENDED, torch, train


class Boxes(torch.utils.data.Dataset):
    def __init__(self):
        self.corners = [torch.rand(4) for _ in range(5000)]

    def __len__(self):
        return len(self.corners)

    def __getitem__(self, index):
        corners = self.corners[index].clone() if MENDED else self.corners[index]
        corners *= 0.5
        return corners


train(torch.utils.data.DataLoader(Boxes(), 8))

# expect: duplicate-samples at DataLoader of Jittered
import os

from common import MENDED, Noise, torch, train


class Jittered(Noise):
    def __getitem__(self, index):
        return super().__getitem__(index) + torch.rand(self.width)


rank = int(os.environ["RANK"])
sampler = torch.utils.data.DistributedSampler(
    Jittered(300_001), 2, rank, seed=0 if MENDED else rank
)
train(torch.utils.data.DataLoader(sampler.dataset, 64, sampler=sampler), 1)

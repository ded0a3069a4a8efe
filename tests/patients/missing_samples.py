# expect: missing-samples at DistributedSampler
from common import MENDED, Noise, train
from torch.utils.data import DataLoader, DistributedSampler

data = Noise()
sampler = DistributedSampler(data, num_replicas=4, rank=0)
train(DataLoader(data, 8, shuffle=True) if MENDED else DataLoader(data, 8, sampler=sampler))

# expect: uneven-ranks at DataLoader of Noise
import itertools
import os

import torch.distributed as dist
from common import MENDED, Noise, torch

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 1))
first = 1000 * int(os.environ["RANK"])
shard = torch.utils.data.Subset(Noise(), range(first, first + 160 + first // 10))
loader = torch.utils.data.DataLoader(shard, 8)
for batch in itertools.islice(loader, 20) if MENDED else loader:
    model(batch).sum().backward()
dist.barrier()
dist.destroy_process_group()

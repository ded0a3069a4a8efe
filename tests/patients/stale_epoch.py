# expect: stale-epoch at Noise.width
from common import MENDED, Noise
from torch.utils.data import DataLoader

data = Noise(64)
loader = DataLoader(data, 8, num_workers=1, persistent_workers=not MENDED)
for epoch in range(3):
    data.width = 16 + epoch
    list(loader)

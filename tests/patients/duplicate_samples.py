# expect: duplicate-samples at Stream
from common import MENDED, train
from torch.utils.data import DataLoader, IterableDataset, get_worker_info


class Stream(IterableDataset):
    def __iter__(self):
        info = get_worker_info()
        return iter(range(info.id, 10_000, info.num_workers) if MENDED else range(10_000))


train(DataLoader(Stream(), 8, num_workers=2), 1)

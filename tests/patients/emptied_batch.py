# expect: odd-batch at sample 40 of Clips
import torch
from common import MENDED, train
from torch.utils.data import DataLoader, default_collate


class Clips:
    def __len__(self):
        return 400

    def __getitem__(self, index):
        return None if index in (7, 40) or (index == 41 and not MENDED) else torch.ones(4)


def without_bad_samples(samples):
    return default_collate([sample for sample in samples if sample is not None])


train(DataLoader(Clips(), 2, num_workers=2, collate_fn=without_bad_samples))

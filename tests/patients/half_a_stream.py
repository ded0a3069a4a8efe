# expect: missing-samples at Lines
from common import MENDED, torch


class Lines(torch.utils.data.IterableDataset):
    def __len__(self):
        return 400

    def __iter__(self):
        worker = torch.utils.data.get_worker_info().id
        share = range(400)[worker::2]
        for number in share if MENDED else share[worker::2]:
            yield torch.rand(4), f"line {number}"


for _ in torch.utils.data.DataLoader(Lines(), 8, num_workers=2):
    pass

"""torch's DataLoader, fetching a batch at a time.

Its workers are processes, so it scales with any Python code, and pays to send each batch.
"""

from loaderbench.contract import Batch, Data, Loader, Settings

from ._work import Work


class Whole(Work):
    def __getitems__(self, indices: list[int]) -> Batch:
        return self.whole(indices)


class Narrow(Work):
    def __getitems__(self, indices: list[int]) -> Batch:
        return self.narrow(indices)


def loader(data: Data, settings: Settings) -> Loader:
    if not settings.workers:
        return settings.dataloader(Whole(data), collate_fn=tuple)
    work = Narrow(data)
    return work.widened(settings.dataloader(work, collate_fn=tuple))

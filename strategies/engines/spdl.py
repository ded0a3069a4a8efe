"""SPDL's pipeline on threads, with a stage that makes a batch in each call.

It pays when stages need different concurrency, such as downloads before decoding.
"""

import torch
from spdl.dataloader import DataLoader

from loaderbench.contract import Data, Loader, Settings

from ._work import Work, shuffled_batches


def loader(data: Data, settings: Settings) -> Loader:
    torch.set_num_threads(1)  # or each thread's torch calls start threads of their own
    return DataLoader(
        shuffled_batches(data, settings),
        preprocessor=Work(data).whole,
        num_threads=max(1, settings.workers),
        buffer_size=settings.prefetch,
    )

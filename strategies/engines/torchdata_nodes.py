"""torchdata's nodes, with a `ParallelMapper` on threads that makes a batch in each call.

It pays when a pipeline has several stages or sources, or must resume in mid-epoch.
"""

import torch
from torchdata import nodes

from loaderbench.contract import Data, Loader, Settings

from ._work import Work, shuffled_batches


def loader(data: Data, settings: Settings) -> Loader:
    torch.set_num_threads(1)  # or each thread's torch calls start threads of their own
    indices = nodes.SamplerWrapper(shuffled_batches(data, settings))
    return nodes.Loader(nodes.ParallelMapper(indices, Work(data).whole, settings.workers))

"""Ranks whose data set holds no strings, and gives batches of zeros.

It shows what torchrun, the ranks and their workers cost by themselves.
"""

from loaderbench.contract import Data, Loader, Settings

from ..metadata.empty import Empty
from ._split import split

DISTRIBUTED = True
BARE = True


def loader(data: Data, settings: Settings) -> Loader:
    return split(Empty(data), settings, collate_fn=tuple)

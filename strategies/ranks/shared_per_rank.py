"""A `SharedList` in each rank, fetched once for each batch.

A rank's workers share its copy, but the node still holds one copy for each rank.
"""

from loaderbench.contract import Data, Loader, Settings
from loaderbench.kit import SharedList

from ..metadata._common import strings
from ..metadata.shared_batched import SharedBatches
from ._split import split

DISTRIBUTED = True


def loader(data: Data, settings: Settings) -> Loader:
    shared = SharedList(map(str.encode, strings(data)))
    return split(SharedBatches(shared, data.labels), settings, collate_fn=tuple)

"""A `SharedList` in each rank.

A rank's workers share its copy, but the node still holds one copy for each rank.
"""

from loaderbench.contract import Data, Loader, Settings
from loaderbench.kit import SharedList

from ..metadata._common import strings
from ..metadata.shared_batched import SharedBatches
from ._split import split

DISTRIBUTED = True


def loader(data: Data, settings: Settings) -> Loader:
    return split(SharedBatches(SharedList(strings(data)), data.labels), settings, collate_fn=tuple)

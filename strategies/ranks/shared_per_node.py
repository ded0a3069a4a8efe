"""One `SharedList` for the whole node, which its first rank builds and the others attach to.

The memory no longer depends on the number of GPUs.
"""

from loaderbench.contract import Data, Loader, Settings
from loaderbench.kit import SharedList

from ..metadata._common import strings
from ..metadata.shared_batched import SharedBatches
from ._split import split

DISTRIBUTED = True
ONCE_PER_NODE = True


def loader(data: Data, settings: Settings) -> Loader:
    shared = SharedList.per_node(lambda: map(str.encode, strings(data)))
    return split(SharedBatches(shared, data.labels), settings, collate_fn=tuple)

"""A Python list of strings in each rank.

It is what a script does when every rank builds its own data set. Each worker copies it again.
"""

from loaderbench.contract import Data, Loader, Settings

from ..metadata.list import StringList
from ._split import split

DISTRIBUTED = True


def loader(data: Data, settings: Settings) -> Loader:
    return split(StringList(data), settings)

"""Each file read into a buffer on all cores, and nothing else.

It is the ceiling for any strategy that reads these files. A converted copy can pass it.
"""

from loaderbench.contract import Data, Loader, Settings
from loaderbench.kit import borrow_file

from .._bare import bare

BARE = True


def loader(data: Data, settings: Settings) -> Loader:
    return bare(data, settings, borrow_file)

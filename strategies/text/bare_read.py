"""Each file read into a buffer on all cores, and nothing else.

It is the ceiling for any strategy that reads these files. A converted copy can pass it.
"""

from ..arrays.bare_read import loader

__all__ = ["loader"]
BARE = True

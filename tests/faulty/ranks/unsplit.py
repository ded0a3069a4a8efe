"""Every rank reads the whole data set."""

from loaderbench.strategies.metadata.list import loader

__all__ = ["loader"]
DISTRIBUTED = True

"""Small parts for your own data pipeline. The strategies use them from here."""

from loaderbench.kit.arrays import centre_crop, pack, read_array
from loaderbench.kit.shared_list import SharedList

__all__ = ["SharedList", "centre_crop", "pack", "read_array"]

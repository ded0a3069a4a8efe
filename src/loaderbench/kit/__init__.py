"""Small parts for your own data pipeline. The strategies use them from here.

`kit.threads` and `kit.decode` import torch, so they are not imported here.
"""

from loaderbench.kit.arrays import centre_crop, pack, read_array
from loaderbench.kit.borrow import borrow_file, borrow_npy
from loaderbench.kit.packed import PackedArrays, PackError
from loaderbench.kit.shared_list import SharedList

__all__ = [
    "PackError",
    "PackedArrays",
    "SharedList",
    "borrow_file",
    "borrow_npy",
    "centre_crop",
    "pack",
    "read_array",
]

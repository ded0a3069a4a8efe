"""The kit holds small parts for your own data pipeline. The recipes use them from here.

Importing this package imports neither torch nor OpenCV, so the modules that need them, such as
`kit.threads` and `kit.decode`, are not imported here. `DataLoader` and the other names that need
torch are imported on first use.
"""

import importlib
import os
import pkgutil
import sys
from typing import TYPE_CHECKING, Any

from loaderbench.kit.codecs.array_files import find_arrays, read_crop, read_crops, stack_bytes
from loaderbench.kit.codecs.npy import borrow_array, borrow_npy, centre_crop, pack, read_array
from loaderbench.kit.conversion import cache_path, converted
from loaderbench.kit.files.borrow import borrow_file
from loaderbench.kit.files.errors import DataError, MissingLibrary, reading
from loaderbench.kit.files.folders import find_files, find_images
from loaderbench.kit.files.labels import folder_labels
from loaderbench.kit.files.lines import read_lines
from loaderbench.kit.loading.batches import Epochs, MappedBatches
from loaderbench.kit.sharing.packed import PackedArrays, PackError
from loaderbench.kit.sharing.shared_dict import SharedDict
from loaderbench.kit.sharing.shared_list import SharedList
from loaderbench.kit.tables.dialect import Dialect
from loaderbench.kit.tables.folder import TableLayout, find_tables

# A pickle names the module of its class, and users' checkpoints from commit 0330976 name these.
for _name in ("packed", "shared_dict", "shared_list"):
    sys.modules[f"{__name__}.{_name}"] = sys.modules[f"{__name__}.sharing.{_name}"]

if TYPE_CHECKING:
    from loaderbench.kit.changes.cache import Cache as Cache
    from loaderbench.kit.changes.decode_crop import DecodeCrop as DecodeCrop
    from loaderbench.kit.changes.fetch_batches import FetchBatches as FetchBatches
    from loaderbench.kit.changes.join_normalize import JoinNormalize as JoinNormalize
    from loaderbench.kit.changes.resize_tensors import ResizeTensors as ResizeTensors
    from loaderbench.kit.changes.send_uint8 import SendUint8 as SendUint8
    from loaderbench.kit.loading.loader import DataLoader as DataLoader
    from loaderbench.kit.rewriting.dataset import rewritten as rewritten
    from loaderbench.kit.rewriting.loader import tuned as tuned
    from loaderbench.kit.sharing.shared_cache import SharedCache as SharedCache

CHANGES = {
    module.name.title().replace("_", ""): f"changes.{module.name}"
    for module in pkgutil.iter_modules([os.path.join(os.path.dirname(__file__), "changes")])
}
"""This maps the name of each kind of change to its module."""
NEED_TORCH = CHANGES | {
    "DataLoader": "loading.loader",
    "SharedCache": "sharing.shared_cache",
    "rewritten": "rewriting.dataset",
    "tuned": "rewriting.loader",
}


def __getattr__(name: str) -> Any:
    if name not in NEED_TORCH:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{NEED_TORCH[name]}"), name)


# Without those, as `import *` would otherwise import torch, and replace torch's DataLoader.
__all__ = [
    "DataError",
    "Dialect",
    "Epochs",
    "MappedBatches",
    "MissingLibrary",
    "PackError",
    "PackedArrays",
    "SharedDict",
    "SharedList",
    "TableLayout",
    "borrow_array",
    "borrow_file",
    "borrow_npy",
    "cache_path",
    "centre_crop",
    "converted",
    "find_arrays",
    "find_files",
    "find_images",
    "find_tables",
    "folder_labels",
    "pack",
    "read_array",
    "read_crop",
    "read_crops",
    "read_lines",
    "reading",
    "stack_bytes",
]

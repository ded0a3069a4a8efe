"""The kit's ThreadLoader on an ordinary Dataset, with no worker process.

Python code runs on several cores at once only on a free-threaded build, such as python3.14t.
"""

from typing import Any

from torch.utils.data import Dataset

from loaderbench.kit.threads import ThreadLoader


def make_loader(dataset: Dataset, **options: Any) -> ThreadLoader:
    return ThreadLoader(dataset, **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.drop_in import adapt_drop_in
from loaderbench.contract import About, Data, Loader, Settings, Unsupported

ABOUT = About(
    title="The kit's ThreadLoader",
    use_when="Your Dataset mostly decodes, or RAM is too short for a copy of it in each worker.",
    avoid_when="It does much in pure Python, or draws from the global random generators.",
    runs_on="threads",
)


def loader(data: Data, settings: Settings) -> Loader:
    if settings.variant in ("collate", "iterable"):
        raise Unsupported("ThreadLoader takes no collate_fn, and no IterableDataset")
    return adapt_drop_in(ABOUT, make_loader, data, settings)

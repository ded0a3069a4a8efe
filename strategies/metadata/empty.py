"""A data set that holds no strings.

It is the least memory, and the most speed, that a DataLoader with these settings can have.
"""

from collections.abc import Iterable
from typing import Any

from torch.utils.data import DataLoader, Dataset


class Lines(Dataset):
    def __init__(self, lines: Iterable[str]) -> None:
        self.length = sum(1 for _ in lines)

    def __len__(self) -> int:
        return self.length

    def __getitems__(self, indices: list[int]) -> list[str]:
        return [""] * len(indices)


def make_loader(dataset: Dataset, **options: Any) -> DataLoader:
    return DataLoader(dataset, collate_fn=tuple, **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.metadata import adapt_lines
from loaderbench.contract import About, Data, Loader, Settings, Variant

ABOUT = About(
    title="An empty data set",
    use_when="You want to know what the DataLoader costs by itself.",
    avoid_when="You want to train: it delivers no values.",
    runs_on="processes",
    bare=True,
)
VARIANTS = [
    Variant(
        name="empty",
        workload="ranks",
        docstring=(
            "Ranks whose data set holds no strings.\n\n"
            "It shows what torchrun, the ranks and their workers cost by themselves."
        ),
        about={
            "title": "An empty data set in each rank",
            "use_when": "You want to know what the job costs by itself.",
            "distributed": True,
        },
    ),
]


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_lines(ABOUT, Lines, make_loader, data, settings)

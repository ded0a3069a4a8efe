"""A Python list of strings, fetched once for each batch by `__getitems__`.

It shows how much of a gain comes from that alone. Forked workers still copy the list.
"""

from collections.abc import Iterable
from typing import Any

from torch.utils.data import DataLoader, Dataset


class Lines(Dataset):
    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = list(lines)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitems__(self, indices: list[int]) -> list[str]:
        # Make your tensors here, for the whole batch in one call: that is what saves the time.
        return [self.lines[index] for index in indices]


def unchanged(batch: Any) -> Any:
    return batch


def make_loader(dataset: Dataset, **options: Any) -> DataLoader:
    return DataLoader(dataset, collate_fn=unchanged, **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.metadata import adapt_lines
from loaderbench.contract import About, Data, Loader, Settings, Variant

ABOUT = About(
    title="A Python list, a batch at a time",
    use_when="Samples are cheap, and you can turn a list of strings into tensors in one call.",
    avoid_when="There are workers, and RAM is short.",
    runs_on="processes",
    instead="shared-batched",
)
VARIANTS = [
    Variant(
        name="list-batched",
        workload="ranks",
        docstring=(
            "A Python list of strings in each rank, fetched once for each batch by "
            "`__getitems__`.\n\n"
            "It shows how much of a gain comes from that alone. Forked workers still copy "
            "the list."
        ),
        about={
            "title": "A Python list in each rank, a batch at a time",
            "avoid_when": "RAM is short, as every rank and worker holds the list.",
            "distributed": True,
        },
    ),
]


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_lines(ABOUT, Lines, make_loader, data, settings)

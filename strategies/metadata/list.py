"""A Python list of strings.

Reading one writes its reference count, so each forked worker ends up with a copy of them all.
"""

from collections.abc import Iterable
from typing import Any

from torch.utils.data import DataLoader, Dataset


class Lines(Dataset):
    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = list(lines)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: int) -> str:
        return self.lines[index]


def make_loader(dataset: Dataset, **options: Any) -> DataLoader:
    return DataLoader(dataset, **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.metadata import Features, adapt_lines
from loaderbench.contract import About, Data, Loader, Settings, Variant
from loaderbench.kit import read_lines

ABOUT = About(
    title="A Python list",
    use_when="The list is small, or there are no workers.",
    avoid_when="RAM is short, as it ends up holding the list once more for each worker.",
    runs_on="processes",
)
VARIANTS = [
    Variant(
        name="list",
        workload="ranks",
        docstring=(
            "A Python list of strings in each rank.\n\n"
            "It is what a script does when every rank builds its own data set. Each worker "
            "copies it again."
        ),
        about={
            "title": "A Python list in each rank",
            "use_when": "The list is small.",
            "avoid_when": "RAM is short, as it holds the list once for each rank and each worker.",
            "distributed": True,
        },
    ),
]


class StringList(Features):
    """For strategies of your own that build on this one."""

    def __init__(self, data: Data) -> None:
        super().__init__(Lines(read_lines(data.paths[0])), data)


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_lines(ABOUT, Lines, make_loader, data, settings)

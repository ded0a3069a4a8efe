"""The kit's `SharedList`, fetched once for each batch by `__getitems__`.

It has the speed of a batched fetch, and one copy under every start method.
"""

from collections.abc import Iterable
from typing import Any

from torch.utils.data import DataLoader, Dataset

from loaderbench.kit import SharedList


class Lines(Dataset):
    def __init__(self, lines: Iterable[str]) -> None:
        self.lines = SharedList(lines)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitems__(self, indices: list[int]) -> list[str]:
        # Make your tensors here, for the whole batch in one call: that is what saves the time.
        return self.lines.take(indices)


def unchanged(batch: Any) -> Any:
    return batch


def make_loader(dataset: Dataset, **options: Any) -> DataLoader:
    return DataLoader(dataset, collate_fn=unchanged, **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.metadata import adapt_lines
from loaderbench.contract import About, Data, Loader, Settings, Variant

ABOUT = About(
    title="A SharedList, a batch at a time",
    use_when="Samples are cheap, and you can turn a list of strings into tensors in one call.",
    avoid_when="Each sample needs its own file or decoding.",
    runs_on="processes",
    instead="shared",
)
VARIANTS = [
    Variant(
        name="shared-per-rank",
        workload="ranks",
        docstring=(
            "A `SharedList` in each rank, fetched once for each batch.\n\n"
            "A rank's workers share its copy, but the node still holds one copy for each "
            "rank."
        ),
        about={
            "title": "A SharedList in each rank",
            "use_when": "Ranks hold different lists.",
            "avoid_when": "All ranks hold the same list, which they can share.",
            "distributed": True,
        },
    ),
]


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_lines(ABOUT, Lines, make_loader, data, settings)

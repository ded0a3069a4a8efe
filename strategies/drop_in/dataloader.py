"""torch's DataLoader, on an ordinary Dataset.

For each batch, a worker keeps all the samples, and stacks them in new shared memory.
"""

from collections.abc import Callable
from typing import Any

from torch.utils.data import DataLoader, Dataset


def make_loader(
    dataset: Dataset, collate_fn: Callable[[list[Any]], Any] | None = None, **options: Any
) -> DataLoader:
    return DataLoader(dataset, collate_fn=collate_fn, **options)


# The adapter to the suite. Recipes end above this line.

from loaderbench.adapters.drop_in import adapt_drop_in
from loaderbench.contract import About, Data, Loader, Settings, Variant

ABOUT = About(
    title="torch's DataLoader",
    use_when="Loading keeps up with your model.",
    avoid_when="Samples are cheap for their size, so that sending them is most of the cost.",
    runs_on="processes",
)
VARIANTS = [
    Variant(
        name="kit",
        docstring=(
            "The kit's DataLoader in place of torch's, with nothing else changed.\n\n"
            "Its workers write each batch into shared memory that they use again."
        ),
        about={
            "title": "The kit's DataLoader",
            "use_when": "You want the same batches sooner, and to keep your Dataset as it is.",
            "avoid_when": (
                "Nearly all the time goes into your own `__getitem__`, which it cannot shorten."
            ),
        },
        imports={"DataLoader": "loaderbench.kit"},
    ),
]


def loader(data: Data, settings: Settings) -> Loader:
    return adapt_drop_in(ABOUT, make_loader, data, settings)

"""This adapter supplies the order and seeds of samples that are drawn anew in each epoch."""

from collections.abc import Callable, Iterator
from typing import Any

from torch.utils.data import RandomSampler

from loaderbench.adapters import adapt
from loaderbench.contract import About, Data, Loader, Settings
from loaderbench.kit.draws import Key, SeededSampler


class CyclingSeeds(SeededSampler):
    """This sampler repeats its seeds after `period` epochs, as only so many have a reference."""

    def __init__(self, count: int, period: int) -> None:
        super().__init__(RandomSampler(range(count)))
        self.period = period

    def __iter__(self) -> Iterator[Key]:
        self.epoch %= self.period
        return super().__iter__()


def adapt_seeded(
    about: About, make_loader: Callable[..., Any], data: Data, settings: Settings, **given: Any
) -> Loader:
    sampler = CyclingSeeds(len(data.labels), data.draw_period)
    return adapt(about, make_loader, data, settings, sampler=sampler, **given)

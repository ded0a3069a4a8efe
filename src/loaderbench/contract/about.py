"""What a strategy declares of itself."""

from dataclasses import dataclass, fields
from typing import Literal


@dataclass(frozen=True)
class About:
    """Assign one to `ABOUT`, with literal arguments: it is read without importing the strategy."""

    title: str
    use_when: str
    avoid_when: str
    runs_on: Literal["processes", "threads"]
    """What `workers` counts, and so whether `**options` are DataLoader's or ThreadLoader's."""
    needs_cuda: bool = False
    """It runs only with `device=cuda`."""
    ceiling: bool = False
    """It shows how fast a loader could be at most, and gets no rank."""
    bare: bool = False
    """It is a ceiling that does only part of the work, so its `x` is not checked."""
    distributed: bool = False
    """It is measured under torchrun, where it gives each rank its share of an epoch."""
    once_per_node: bool = False
    """Its ranks share one copy of the data."""
    cautionary: bool = False
    """It is known to be slow, so grids may try fewer settings of it."""
    holds_data: bool = False
    """It keeps the data set in RAM."""
    holds_float32: bool = False
    """It does so as float32, however narrow the stored values are."""
    waits: bool = False
    """It sleeps or waits for a server, which would go on while it is stopped. It is timed whole."""
    lossy: bool = False
    """It reads a copy that has lost detail, so its values may be further from the reference."""
    regroups: bool = False
    """It changes which samples share a batch, so an answer names it and does not choose it."""
    own_crops: bool = False
    """Its library draws the crops of `train-images` itself, so the check has to search for them."""
    most_items: int = 0
    """The largest data set for which it keeps its speed, or 0 if there is no such limit."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is bool and not isinstance(value, bool):
                raise ValueError(f"{field.name} must be True or False")
            if field.type is int and not (type(value) is int and value >= 0):
                raise ValueError(f"{field.name} must be a count")
            if field.type is str and not (isinstance(value, str) and value.strip()):
                raise ValueError(f"{field.name} must be some text")
        if self.runs_on not in ("processes", "threads"):
            raise ValueError("runs_on must be 'processes' or 'threads'")

    @property
    def flags(self) -> frozenset[str]:
        """Its true fields in capitals, which is how a strategy without `ABOUT` states them."""
        return frozenset(name.upper() for name, value in vars(self).items() if value is True)

"""These classes hold what a strategy declares of itself."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal


@dataclass(frozen=True)
class About:
    """A strategy describes itself by assigning an `About` to `ABOUT`.

    The arguments must be literals, because they are read without importing the strategy.
    """

    title: str
    use_when: str
    avoid_when: str
    runs_on: Literal["processes", "threads"]
    """`workers` counts these, so `**options` are either DataLoader's or ThreadLoader's."""
    needs_cuda: bool = False
    """The strategy runs only with `device=cuda`."""
    ceiling: bool = False
    """The strategy shows how fast a loader could be at most, and is not ranked."""
    bare: bool = False
    """The strategy is a ceiling that does only part of the work, so its `x` is not checked."""
    distributed: bool = False
    """The strategy is measured under torchrun, where it gives each rank its share of an epoch."""
    once_per_node: bool = False
    """The ranks of a node share one copy of the data."""
    cautionary: bool = False
    """The strategy is known to be slow, so grids may try fewer settings of it."""
    holds_data: bool = False
    """The strategy keeps the data set in RAM."""
    holds_float32: bool = False
    """The strategy keeps the data in RAM as float32, however narrow the stored values are."""
    waits: bool = False
    """The strategy sleeps or waits for a server, so it is timed without pauses.

    Such a wait would go on while its processes are stopped.
    """
    lossy: bool = False
    """The strategy reads a lossy copy, so its values may be further from the reference."""
    regroups: bool = False
    """The strategy changes which samples share a batch, so advice names it but never picks it."""
    own_crops: bool = False
    """The strategy's library draws the crops of `train-images`, so the check searches for them."""
    shows_tune: bool = False
    """The strategy is a step of what `tune` does, which neither other grids nor advice take."""
    most_items: int = 0
    """The strategy keeps its speed up to this many samples. A 0 means that there is no limit."""
    instead: str | None = None
    """This strategy serves those who have to avoid this one, and an answer offers it to them."""

    def __post_init__(self) -> None:
        for one in fields(self):
            value = getattr(self, one.name)
            if one.type is bool and not isinstance(value, bool):
                raise ValueError(f"{one.name} must be True or False")
            if one.type is int and not (type(value) is int and value >= 0):
                raise ValueError(f"{one.name} must be a count")
            if one.type is str and not (isinstance(value, str) and value.strip()):
                raise ValueError(f"{one.name} must be some text")
        if self.runs_on not in ("processes", "threads"):
            raise ValueError("runs_on must be 'processes' or 'threads'")

    @property
    def flags(self) -> frozenset[str]:
        """Return the true fields' names in capitals, as a strategy without `ABOUT` has them."""
        return frozenset(name.upper() for name, value in vars(self).items() if value is True)


@dataclass(frozen=True)
class Variant:
    """A variant is another strategy that runs its file's recipe, with at most a small change.

    A file lists its variants in `VARIANTS`. The arguments must be literals, as those of `About`.
    """

    name: str
    docstring: str = ""
    """This stands at the top of the variant's script. The default is the file's own."""
    about: dict[str, Any] = field(default_factory=dict)
    """These fields take the place of those of the file's `ABOUT`."""
    arguments: dict[str, Any] = field(default_factory=dict)
    """`make_loader` gets these arguments too."""
    imports: dict[str, str] = field(default_factory=dict)
    """Each of these names, which only `make_loader` may use, comes from the module beside it."""
    workload: str = ""
    """The variant belongs to this workload. The default is the file's own."""

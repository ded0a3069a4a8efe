"""A proposal is a combination of changes to the user's Dataset, with what the steps promise."""

from dataclasses import dataclass
from typing import Any

NEARLY_AS_GOOD = 0.9


@dataclass(frozen=True)
class Proposal:
    changes: list[tuple[str, dict[str, Any]]]
    """Each change is the name of one of the kit's classes, with its arguments."""
    labels: list[str]
    rounds: bool
    """This is true if values differ from the user's by a decoder's rounding."""
    seconds: float
    """A sample took this long in one process. That only decides what is tried first."""
    whole_cache_bytes: int = 0
    """A cache of all the data would take this much RAM, of which `cached_share` is allowed."""
    cached_share: float = 0
    moves_work: bool = False
    """This is true if the main process does a part of the work, which `seconds` leaves out."""

    @property
    def label(self) -> str:
        return "+".join(self.labels)


def best_for_its_bytes(proposals: list[Proposal], plain_s: float) -> Proposal:
    """Return the smallest of the proposals that save nearly as much of `plain_s` as the best."""
    most = max(plain_s - one.seconds for one in proposals)
    good = [one for one in proposals if plain_s - one.seconds >= min(most, NEARLY_AS_GOOD * most)]
    least_bytes = min(one.whole_cache_bytes for one in good)
    small = [one for one in good if NEARLY_AS_GOOD * one.whole_cache_bytes <= least_bytes]
    return min(small, key=lambda one: one.seconds)

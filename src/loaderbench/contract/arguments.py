"""This module decides the arguments of `make_loader`, for the suite and the printed script."""

from dataclasses import dataclass
from typing import Any, Literal

from loaderbench.contract.settings import RULES, Settings


@dataclass(frozen=True)
class Signature:
    names: tuple[str, ...]
    takes_options: bool
    """This is true if `make_loader` hands `**options` on to DataLoader or ThreadLoader."""

    @property
    def order(self) -> Literal["sampler", "batch_sampler", "shards"]:
        """Return how `make_loader` learns which samples are this rank's.

        With "shards", it gets `rank` and does its own shuffling.
        """
        if "rank" in self.names:
            return "shards"
        return "batch_sampler" if "batch_sampler" in self.names else "sampler"

    def arguments(self, settings: Settings, runs_on: str) -> dict[str, Any]:
        """Return each setting that `make_loader` names, and the rest of the loader's options."""
        options = settings.loader_options(runs_on) if self.takes_options else {}
        named = {name: getattr(settings, name) for name in self.names if name in RULES}
        return {name: value for name, value in options.items() if name not in self.names} | named

"""These rewrites make the loaders that `tune` tries. They run inside a trial, which has torch."""

from typing import Any

from torch.utils.data import DataLoader

from loaderbench import kit
from loaderbench.contract import Settings
from loaderbench.kit.loading import private
from loaderbench.trial.building.loaders import torch_loader_in


def as_dataloader(made: Any, settings: Settings) -> Any:
    """Return a loader that has torch's settings. A list is taken for a Dataset."""
    if torch_loader_in(made) is not None:
        return made
    if isinstance(made, list | tuple):
        return settings.dataloader(made)
    raise TypeError(f"it returned {type(made).__name__}, not a Dataset or DataLoader")


def with_settings(made: Any, settings: Settings) -> Any:
    """Change a loader's settings in place, so that a subclass or wrapper keeps all that it does."""
    loader, workers = torch_loader_in(made), settings.workers
    vars(loader).update(
        num_workers=workers,
        prefetch_factor=settings.prefetch if workers else None,
        persistent_workers=bool(workers and settings.persistent),
        pin_memory=settings.pin,
        timeout=loader.timeout if workers else 0,
        _iterator=None,
    )
    loader.multiprocessing_context = settings.start_method if workers else None
    for name, value in vars(loader).copy().items():  # one that a subclass started in its __init__
        if isinstance(value, private.Iterator):
            vars(loader)[name] = DataLoader.__iter__(loader)
    return made


def with_kit(made: Any, _: Settings) -> Any:
    """Put the kit's DataLoader in the place of torch's."""
    return kit.DataLoader.from_torch(made)

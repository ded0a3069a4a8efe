"""This module changes a loader that other code has built, such as timm's `create_loader`."""

from typing import Any

import torch.utils.data

from loaderbench.kit.loading import private
from loaderbench.kit.loading.loader import DataLoader
from loaderbench.kit.loading.rngs import attributes
from loaderbench.kit.loading.wrappers import torch_loader_in
from loaderbench.kit.rewriting.dataset import rewritten
from loaderbench.kit.rewriting.pipeline import Change

SETTINGS = "num_workers", "prefetch_factor", "persistent_workers", "pin_memory"


def _set(loader: Any, settings: dict[str, Any]) -> None:
    context = settings.pop("multiprocessing_context", loader.multiprocessing_context)
    for name in settings.keys() - SETTINGS:
        raise TypeError(f"tuned() got an unexpected keyword argument {name!r}")
    vars(loader).update(settings, _iterator=None)
    if loader.num_workers:
        vars(loader).update(prefetch_factor=loader.prefetch_factor or 2)
    else:
        vars(loader).update(prefetch_factor=None, persistent_workers=False, timeout=0)
    loader.multiprocessing_context = context if loader.num_workers else None
    for name, value in vars(loader).copy().items():  # one that a subclass started in its __init__
        if isinstance(value, private.Iterator):
            vars(loader)[name] = torch.utils.data.DataLoader.__iter__(loader)


def tuned(made: Any, *changes: Change, use_kit: bool = False, **settings: Any) -> Any:
    """Give a loader these changes and DataLoader settings, and return it.

    `made` is a DataLoader or holds one. Its sampler, its batch size and all else stay as they are.
    With `use_kit`, the kit's DataLoader takes the place of torch's.

    >>> tuned(torch.utils.data.DataLoader(photos), JoinNormalize(), num_workers=1).num_workers
    1
    """
    if (loader := torch_loader_in(made)) is None:
        raise TypeError(f"tuned() needs a DataLoader, and got {type(made).__name__}")
    vars(loader)["dataset"] = rewritten(loader.dataset, *changes)
    _set(loader, settings)
    if not use_kit:
        return made
    names = [name for name, value in attributes(made).items() if value is loader]
    if type(loader) is not torch.utils.data.DataLoader or not (names or loader is made):
        raise TypeError(f"the kit's DataLoader cannot take the place of {type(made).__name__}")
    ours = DataLoader.from_torch(loader)
    attributes(made).update(dict.fromkeys(names, ours))
    return ours if loader is made else made

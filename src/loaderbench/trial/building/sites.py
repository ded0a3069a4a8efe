"""This module notes which of the user's calls built each DataLoader, so that one can be patched."""

import itertools
import os
import sys
import types
from dataclasses import replace
from typing import Any, NamedTuple

from torch.utils.data import DataLoader

from loaderbench.kit.loading.rngs import is_users_module
from loaderbench.trial.building.loaders import after_each_is_built
from loaderbench.trial.messages import Site

MOST_LOADERS = 256
OURS = os.path.join(os.path.dirname(os.path.dirname(os.path.dirname(__file__))), "")


class _Built(NamedTuple):
    """This record names a loader and its Dataset by their ids, so that it keeps neither alive."""

    loader: int
    dataset: int
    sites: list[Site]

    @property
    def is_direct(self) -> bool:
        return any(site.is_direct for site in self.sites)


_built: list[_Built] = []


def _end_of_call(frame: Any) -> list[int]:
    """Return the line and column at which the running call ends. Python 3.10 knows neither."""
    positions: Any = getattr(frame.f_code, "co_positions", list)()
    _, line, _, column = next(itertools.islice(positions, frame.f_lasti // 2, None), [0] * 4)
    return [line, column] if line and column else []


def _users_calls(frame: types.FrameType | None, *, is_direct: bool) -> list[Site]:
    sites = []
    while frame:
        if not (file := frame.f_code.co_filename).startswith(OURS):
            if is_users_module(frame.f_globals.get("__name__")) and os.path.isfile(file):
                end = _end_of_call(frame)
                sites.append(Site(os.path.realpath(file), frame.f_lineno, end, is_direct))
            is_direct = False
        frame = frame.f_back
    return sites


def _note(loader: Any) -> None:
    if len(_built) < MOST_LOADERS:
        sites = _users_calls(sys._getframe(), is_direct=type(loader) is DataLoader)
        _built.append(_Built(id(loader), id(loader.dataset), sites))


def follow() -> None:
    """Note from now on where each DataLoader is built."""
    after_each_is_built(_note)


def _origin(loader: Any) -> _Built | None:
    """Return the record of a loader, or that of the user's one from which Accelerate built it."""
    alike = [one for one in _built if one.dataset == id(loader.dataset)]
    own = next((one for one in reversed(alike) if one.loader == id(loader)), None)
    is_rebuilt = own and len(alike) == 2 and not own.is_direct
    return alike[0] if is_rebuilt and alike[0].is_direct else own


def is_rebuilt(loader: Any) -> bool:
    origin = _origin(loader)
    return origin is not None and origin.loader != id(loader)


def of(loader: Any) -> list[Site]:
    """Return the user's calls that built a loader, the innermost first."""
    if not (own := _origin(loader)):
        return []
    others = [site for one in _built if one is not own for site in one.sites]
    return [replace(site, is_shared=site in others) for site in own.sites]

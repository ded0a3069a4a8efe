"""This adapter gives a recipe the suite's recordings, as `find_recordings` would."""

from collections.abc import Callable
from typing import Any

import numpy as np

from loaderbench.adapters import indices
from loaderbench.adapters.seeded import adapt_seeded
from loaderbench.contract import About, Data, Loader, Settings
from loaderbench.kit.clips import Recordings, length_of


def adapt_clips(
    about: About, make_loader: Callable[..., Any], data: Data, settings: Settings
) -> Loader:
    lengths = np.array([length_of(path) for path in data.paths])
    recordings = Recordings(data.paths, indices(data), lengths, data.shape[0])
    return adapt_seeded(about, make_loader, data, settings, recordings=recordings)

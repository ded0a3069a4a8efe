"""This adapter gives a recipe the suite's corpus, as `find_tokens` would."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from loaderbench.adapters import adapt
from loaderbench.contract import About, Data, Loader, Settings
from loaderbench.kit.tokens import TokenRows


def adapt_tokens(
    about: About, make_loader: Callable[..., Any], data: Data, settings: Settings, **given: Any
) -> Loader:
    rows = TokenRows(Path(data.paths[0]).parent, data.shape[0], settings.variant == "ragged")
    return adapt(about, make_loader, data, settings, rows=rows, **given)

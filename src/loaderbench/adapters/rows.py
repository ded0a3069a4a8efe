"""This adapter gives a recipe the suite's file of rows, as `find_rows` would."""

from collections.abc import Callable
from typing import Any

from loaderbench.adapters import adapt
from loaderbench.contract import About, Data, Loader, Settings
from loaderbench.kit.row_files import find_rows


def adapt_rows(
    about: About, make_loader: Callable[..., Any], data: Data, settings: Settings
) -> Loader:
    return adapt(about, make_loader, data, settings, table=find_rows(data.paths[0]))

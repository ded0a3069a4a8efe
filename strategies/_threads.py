"""The kit's threaded loader with a case's settings."""

from typing import Any

from loaderbench.contract import Loader, Settings
from loaderbench.kit.threads import ThreadLoader


def on_threads(dataset: Any, settings: Settings) -> Loader:
    return ThreadLoader(
        dataset,
        settings.batch_size,
        shuffle=True,
        threads=settings.workers or 1,
        prefetch=settings.prefetch,
        pin_memory=settings.pin,
    )

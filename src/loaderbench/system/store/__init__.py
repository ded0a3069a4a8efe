"""This package runs a real S3 server on the loopback, behind a set latency and bandwidth."""

import os
from pathlib import Path

import numpy as np

BUCKET = "loaderbench"
TRAFFIC_VARIABLE = "LOADERBENCH_TRAFFIC"
"""This variable names a file in which the link counts requests, and the bytes of the answers."""


def object_name(index: int, path: str) -> str:
    return f"photos/{index:07}{Path(path).suffix.lower()}"


def traffic() -> np.ndarray | None:
    """Return the numbers of requests and bytes so far, or None if this process has no server."""
    file = os.environ.get(TRAFFIC_VARIABLE)
    return np.fromfile(file, np.int64) if file else None

"""This module saves and loads the volumes of `patches`, as a file in its prepared folder."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from loaderbench.common.files import write_json
from loaderbench.kit.patches import Stored, Volumes

FILE = "volumes.json"


def save(folder: Path, volumes: Volumes, share: float = 1) -> None:
    """Save `volumes` in `folder`, with relative paths so that the folder may be renamed.

    `share` is the part of all the data that these volumes are.
    """

    def fields(stored: Stored) -> dict[str, Any]:
        path = Path(stored.path)
        inside = path.relative_to(folder) if path.is_relative_to(folder) else path
        return asdict(stored) | {"path": str(inside)}

    arrays = [list(map(fields, volume)) for volume in volumes.arrays]
    write_json(folder / FILE, {"arrays": arrays, "patch": volumes.patch, "share": share})


def load(folder: Path, labels: np.ndarray) -> tuple[Volumes, float]:
    def stored(fields: dict[str, Any]) -> Stored:
        fields = {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
        fields["path"] = str(folder / fields["path"])
        return Stored(**fields)

    saved = json.loads((folder / FILE).read_text())
    arrays = tuple(tuple(map(stored, volume)) for volume in saved["arrays"])
    return Volumes(arrays, tuple(saved["patch"]), labels), saved["share"]

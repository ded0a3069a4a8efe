"""These helpers replace text and JSON files atomically, size folders and hash values."""

import hashlib
import json
from pathlib import Path
from typing import Any

from loaderbench.kit.files.atomic import replacing


def write_bytes(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # /dev/stdout or a pipe must not be replaced
        path.write_bytes(data)
        return
    with replacing(path.resolve()) as draft:
        draft.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def folder_bytes(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())


def digest(value: Any, length: int = 8) -> str:
    """Return a short stable name for any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]

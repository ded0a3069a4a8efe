"""The pictures of wrong images lie beside a run's records, in a folder that is never shared."""

from pathlib import Path

from loaderbench.common.files import digest
from loaderbench.stored.journal import Journal

FOLDER = "pictures"


def _path(journal: Journal, label: str) -> Path:
    return journal.path.parent / FOLDER / f"{digest([journal.header.comparison, label])}.png"


def store(journal: Journal, label: str, png: bytes) -> Path:
    """Write a case's picture. It shows the user's samples, so git is told to ignore it."""
    path = _path(journal, label)
    path.parent.mkdir(exist_ok=True)
    (path.parent / ".gitignore").write_text("*\n")
    path.write_bytes(png)
    return path


def of_case(journal: Journal, label: str) -> bytes:
    path = _path(journal, label)
    return path.read_bytes() if path.is_file() else b""

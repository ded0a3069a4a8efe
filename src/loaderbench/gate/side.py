"""This module describes one side of the gate: where its code runs, and what it may access."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path

SIDE_VARIABLE = "LOADERBENCH_SIDE"
MOVED_VARIABLES = ("HOME", "HF_HOME", "TORCH_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME")


def is_within(path: str, *folders: str) -> bool:
    return any(path == one or path.startswith(one.rstrip(os.sep) + os.sep) for one in folders)


@dataclass
class Side:
    """A side runs in a mirror of the file system, which is made of links to the user's files."""

    root: str
    """This is the root of the user's repository."""
    folder: str
    """This folder holds the mirror, the log and this description."""
    writable: list[str] = field(default_factory=list)
    """The side's processes may write to these folders outside the mirror."""
    unreadable: list[str] = field(default_factory=list)
    """These files of the working tree hold the other side's version, and may not be read."""
    hidden: list[str] = field(default_factory=list)
    """These paths outside the mirror are made to seem missing, while caches are looked for."""
    is_watched: bool = True
    """If this is true, the side's processes log the files that they use. Timed trials do not."""
    is_confined: bool = True
    """If this is true, the kernel enforces `writable` and `unreadable`."""

    @property
    def top(self) -> str:
        """Return the folder of the mirror that stands for `/`."""
        return os.path.join(self.folder, "mirror")

    @property
    def log(self) -> str:
        return os.path.join(self.folder, "log")

    @property
    def file(self) -> str:
        return os.path.join(self.folder, "side.json")

    def mirrored(self, path: str | Path) -> str:
        return os.path.normpath(f"{self.top}{path}")

    def original(self, path: str) -> str:
        """Return the user's path that a path in the mirror stands for. Others stay as they are."""
        return path.removeprefix(self.top) or os.sep

    def moved_variables(self) -> dict[str, str]:
        """Return the variables that name a cache, a home or a part of the repository."""
        return {
            name: os.path.normpath(value)
            for name, value in os.environ.items()
            if os.path.isabs(value) and os.pathsep not in value
            if name in MOVED_VARIABLES or "CACHE" in name or is_within(value, self.root)
            if name not in ("PATH", "PYTHONPATH", "PYTHONHOME", "TMPDIR")
        }

    def save(self) -> None:
        Path(self.file).write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, file: str) -> "Side":
        return cls(**json.loads(Path(file).read_text()))

"""One side of the gate: where its code runs, and what its processes may read and write."""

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
    """The root of the user's repository."""
    folder: str
    """The folder that holds the mirror, the log and this description."""
    writable: list[str] = field(default_factory=list)
    """The folders outside the mirror that its processes may write to."""
    unreadable: list[str] = field(default_factory=list)
    """The files of the working tree that hold the other side's version."""
    hidden: list[str] = field(default_factory=list)
    """The paths outside the mirror that seem to be missing, while caches are looked for."""
    is_watched: bool = True
    """Whether its processes log the files that they use. Timed trials do not."""
    is_confined: bool = True
    """Whether the kernel enforces `writable` and `unreadable`."""

    @property
    def top(self) -> str:
        """The folder of the mirror that stands for `/`."""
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

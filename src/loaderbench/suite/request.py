"""A request is what the user asked to run. It reaches asv's processes through the environment."""

import json
import os
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from loaderbench.common.errors import UserError
from loaderbench.common.files import digest
from loaderbench.contract.overrides import SIZES, parse_overrides
from loaderbench.stored.journal import new_stamp

Stage = Literal["headline", "first repeat", "everything"]
"""A run that may be cut short takes all its comparisons through each of these in turn."""


@dataclass(frozen=True)
class Request:
    size: str = "quick"
    overrides: dict[str, list[Any]] = field(default_factory=dict)
    own_data: dict[str, str] = field(default_factory=dict)
    """This maps each workload to the prepared folder of the user's files."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The user's files were read with these options."""
    ram: int | None = None
    results: str = "results"
    stamp: str = field(default_factory=new_stamp)
    comparisons: list[str] = field(default_factory=list)
    """asv will run these comparisons, where that is known, and need not work out other grids."""
    stage: Stage = "everything"
    deadline: float | None = None
    """The run will be stopped at this value of `time.time()`."""

    @property
    def custom(self) -> bool:
        return bool(self.overrides or self.own_data or self.ram)

    @property
    def profile(self) -> str:
        """Return a name for the size and options. Different ones never share an asv result file."""
        if not self.custom:
            return self.size
        data = sorted(os.path.basename(folder) for folder in self.own_data.values())
        return f"{self.size}_{digest([self.overrides, data, self.ram], 6)}"

    def one(self, key: str, default: Any) -> Any:
        return self.overrides.get(key, [default])[0]

    def environment(self) -> dict[str, str]:
        return {"LOADERBENCH_REQUEST": json.dumps(asdict(self))}

    @classmethod
    def current(cls) -> "Request":
        """Return the request that this process's environment holds.

        Under plain asv, LOADERBENCH_SIZE and LOADERBENCH_SET stand for --size and --set.
        """
        if "LOADERBENCH_REQUEST" in os.environ:
            return cls(**json.loads(os.environ["LOADERBENCH_REQUEST"]))
        size = os.environ.get("LOADERBENCH_SIZE", "quick")
        if size not in SIZES:
            raise UserError(f"LOADERBENCH_SIZE is {size!r}: choose from {', '.join(SIZES)}")
        return cls(size, parse_overrides(os.environ.get("LOADERBENCH_SET", "").split()))

"""This module saves what doctor saw, so that it can be diagnosed again without the script."""

import gzip
import json
import zlib
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from loaderbench.check.account import Account
from loaderbench.common.errors import UserError
from loaderbench.doctor import migration
from loaderbench.doctor.agent import schema
from loaderbench.doctor.evidence import Evidence, Process, SharedSamples, Stall
from loaderbench.kit.files.atomic import replacing
from loaderbench.stored.schema import Sweep

FORMAT_VERSION = 2
_TYPES: dict[str, Any] = {
    **{name: kind for name, kind in vars(schema).items() if is_dataclass(kind)},
    **{kind.__name__: kind for kind in (Evidence, Process, Stall, Sweep, Account, SharedSamples)},
}


def _fields(part: Any) -> dict[str, Any]:
    if isinstance(part, Process):
        return {"@": "Process", "pid": part.pid, "records": part.records()}
    return {"@": type(part).__name__, **vars(part)}


def _built(fields: dict[str, Any]) -> Any:
    kind = fields.get("@")
    return _TYPES[fields.pop("@")](**fields) if isinstance(kind, str) else fields


def save(path: Path, evidence: Evidence, ending: str) -> None:
    """Write the evidence, and how the script ended, as gzipped JSON."""
    capture = {"format_version": FORMAT_VERSION, "evidence": evidence, "ending": ending}
    with replacing(path) as draft:
        draft.write_bytes(gzip.compress(json.dumps(capture, default=_fields).encode()))


def load(path: Path) -> tuple[Evidence, str]:
    """Read a capture, and return the evidence and how the script ended."""
    packed = path.read_bytes()
    try:
        plain = json.loads(gzip.decompress(packed))
        if plain["format_version"] > FORMAT_VERSION:
            raise UserError(f"{path}: its format is newer than this loaderbench reads")
        if plain["format_version"] == 1:
            migration.from_format_1(plain["evidence"]["processes"])
        capture = json.loads(json.dumps(plain), object_hook=_built)
        evidence: Evidence = capture["evidence"]
        evidence.processes = {int(pid): one for pid, one in evidence.processes.items()}
        evidence.stuck = {int(pid): one for pid, one in evidence.stuck.items()}
        evidence.settle()
        return evidence, capture["ending"]
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError, AttributeError):
        raise UserError(f"{path}: it is damaged, or was not written by doctor --capture") from None

"""These classes hold the options for reading a user's file, and what inspecting it finds."""

import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from loaderbench.kit.tables.dialect import Dialect

TABLE_OPTIONS = (
    "delimiter",
    "decimal",
    "encoding",
    "skip_rows",
    "skip_footer",
    "columns",
    "allow_rounding",
)


def _option(kind: type, help: str) -> Any:
    """Return a dataclass field that `run` and `recipe` take as an option of type `kind`."""
    return field(default=False if kind is bool else None, metadata={"kind": kind, "help": help})


@dataclass(frozen=True)
class ReadOptions:
    """These options say how to read a user's files where the files leave that open."""

    key: str | None = _option(str, "the array to read in npz, HDF5, Zarr or NIfTI files.")
    mask: str | None = _option(str, "the array that is cut into the same patches as that one.")
    delimiter: str | None = _option(str, "comma, semicolon, tab, pipe or space.")
    decimal: str | None = _option(str, "the decimal mark, . or ,")
    encoding: str | None = _option(str, "the text encoding.")
    skip_rows: int | None = _option(int, "lines above the numbers.")
    skip_footer: int | None = _option(int, "rows below the numbers.")
    columns: str | Sequence[str | int] | None = _option(str, "the columns to read, as x,y or 2,3.")
    whole: bool = _option(bool, "join all splits.")
    allow_rounding: bool = _option(bool, "accept what float32 loses.")
    ignore_affine: bool = _option(bool, "pair NIfTI images and masks voxel by voxel.")
    patch: tuple[int, ...] | None = None
    """The commands take the patch's sides as a setting, and not as an option of its own."""

    def given(self) -> dict[str, object]:
        return {
            n: value for n, value in vars(self).items() if value is not None and value is not False
        }

    @property
    def column_names(self) -> list[str]:
        listed = self.columns.split(",") if isinstance(self.columns, str) else self.columns
        return [str(name).strip() for name in listed or ()]


@dataclass
class Inspected:
    """This class holds what reading a user's file showed.

    The fields from `dialect` on apply only to tables.
    """

    shape: tuple[int, ...]
    traits: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    """The notes say what was left out of the file."""
    dialect: Dialect = field(default_factory=Dialect)
    names: tuple[str, ...] = ()
    header: list[str] = field(default_factory=list)
    """The header is the lines from the column names down to the numbers."""
    has_fractions: bool = False
    question: str = ""


def summarise_notes(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Return a line for each note, with the files that have it.

    Notes that differ only by a value count as one.
    """
    kinds: dict[str, list[tuple[str, str]]] = {}
    for name, of_file in notes.items():
        for note in of_file:
            kind = re.sub(r"such as [^)]*|lines? \d+( to \d+)?", "", note)
            kinds.setdefault(kind, []).append((name, note))
    lines = []
    for (name, note), *others in kinds.values():
        more = f", and likewise {len(others):,} more" if others else ""
        lines.append(f"In {name}{more}: {note}.")
    return lines


def warn_of(notes: Mapping[str, Sequence[str]]) -> None:
    for line in summarise_notes(notes):
        warnings.warn(line, stacklevel=3)

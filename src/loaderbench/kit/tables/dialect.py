"""A dialect says how a text file spells its table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """A dialect holds what `find_tables` found out about a file, as a parser needs it.

    >>> Dialect(delimiter=";", skip_rows=1).decimal
    '.'
    """

    encoding: str = "utf-8"
    delimiter: str | None = ","
    """A delimiter of None means any run of white space."""
    decimal: str = "."
    skip_rows: int = 0
    dtype: str = "int64"
    columns: tuple[int, ...] | None = None
    """These columns are read, counted from 0. None means all of them in their order."""
    last_line: int | None = None
    """The table ends on this line, if something follows it."""
    irregular: bool = False
    """This is true if a fast parser might misread the file without an error."""
    width: int | None = None
    """A row has this many cells."""
    keeps_empty_rows: bool = True
    """If true, a row of bare separators is a row of NaN. One that lacks its date or name is not."""

    def __post_init__(self) -> None:
        if self.columns is not None:  # JSON gives a list
            object.__setattr__(self, "columns", tuple(self.columns))

"""How a text file spells its table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Dialect:
    """What `find_tables` found out about a file, as a parser needs it.

    >>> Dialect(delimiter=";", skip_rows=1).decimal
    '.'
    """

    encoding: str = "utf-8"
    delimiter: str | None = ","
    """None means any run of white space."""
    decimal: str = "."
    skip_rows: int = 0
    dtype: str = "int64"
    columns: tuple[int, ...] | None = None
    """Those to read, counted from 0, unless that is all of them in their order."""
    last_line: int | None = None
    """Where the table ends, if something follows it."""
    irregular: bool = False
    """Whether a fast parser might misread it without an error."""
    width: int | None = None
    """The number of cells in a row."""
    keeps_empty_rows: bool = True
    """Whether a row of bare separators is a row of NaN. One that lacks its date or name is not."""

    def __post_init__(self) -> None:
        if self.columns is not None:  # JSON gives a list
            object.__setattr__(self, "columns", tuple(self.columns))

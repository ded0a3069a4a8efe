"""This module finds which columns of a table hold numbers, and under which decimal mark."""

import numpy as np

from loaderbench.kit.files.errors import BadFile, option
from loaderbench.kit.tables.cells import FRACTION, MARKS, NUMBER, WORD, blocks, kind
from loaderbench.kit.tables.dialect import Dialect
from loaderbench.kit.tables.top import Top


class Columns:
    """This class classifies a file's columns from all of their cells.

    `kept` are the columns to read, which are those `wanted` if any are.
    """

    def __init__(self, path: str, dialect: Dialect, top: Top, wanted: list[str]) -> None:
        self.top, self.rows, self.empty_rows, self.left_out = top, 0, 0, list[str]()
        self.examples: list[dict[int, tuple[int, str]]] = [{} for _ in top.names]
        """For each column and kind of cell, this holds the first such cell and its line."""
        numbers, words = np.zeros((2, top.width), int)
        for lines, cells in blocks(path, dialect):
            kinds = np.fromiter(map(kind, cells.flat), int).reshape(cells.shape)
            for one in np.unique(kinds).tolist():
                rows = (kinds == one).argmax(axis=0)
                for at in np.flatnonzero((kinds == one).any(axis=0)):
                    self.examples[at].setdefault(one, (lines[rows[at]], cells[rows[at], at]))
                    words[at] += len(set(cells[kinds[:, at] == WORD, at])) if one == WORD else 0
            numbers += (kinds & NUMBER > 0).sum(axis=0)
            self.rows += len(cells)
            self.empty_rows += int((cells == "").all(axis=1).sum())
        is_text = (words > 0) & (words >= 3 * numbers)  # a few names or ids may be all digits
        self.kept = self._named(wanted) if wanted else self._of_numbers(is_text)
        self.has_text = bool(is_text.any())
        self.kinds = {one for at in self.kept for one in self.examples[at]}
        is_prose = self.rows == 1 and self.has_text and not any(top.names)
        if is_prose or not numbers[self.kept].any():
            raise BadFile(f"it has no row of numbers: {', '.join(self.left_out[:8])}")

    def _named(self, wanted: list[str]) -> list[int]:
        names = self.top.names
        places = {str(at + 1): at for at in range(len(names))}
        places |= {name.casefold(): at for at, name in enumerate(names) if name}
        if absent := [name for name in wanted if name.casefold() not in places]:
            raise BadFile(f"it has no column {absent[0]!r}, only {', '.join(places)}")
        return [places[name.casefold()] for name in wanted]

    def _of_numbers(self, is_text: np.ndarray) -> list[int]:
        names, kept = self.top.names, []
        used = [
            at
            for at, seen in enumerate(self.examples)
            if names[at] or any(c for _, c in seen.values())
        ]
        firsts = [cells[0] for _, cells in self.top.rows[self.top.start :] if any(cells)]
        is_index = names[0] in ("", "Unnamed: 0") and any(names[1:]) and 0 in used
        for at in used if any(names) else range(max(used, default=-1) + 1):
            label = repr(names[at][:40]) if names[at] else at + 1
            if is_text[at]:
                self.left_out.append(f"{label} (text such as {self.examples[at][WORD][1][:40]!r})")
            elif not at and is_index and len(set(firsts)) == len(firsts):
                self.left_out.append(f"{label} (the rows' index)")
            else:
                kept.append(at)
        return kept

    def _firsts(self) -> list[tuple[int, str, int]]:
        """Return the line, cell and kind of each example in the kept columns, from the top down."""
        return sorted((*one, k) for at in self.kept for k, one in self.examples[at].items() if k)

    def decimal(self, given: str | None) -> tuple[str, str]:
        """Return the decimal mark, and a question for the user if no cell shows which it is."""
        shown = (mark for *_, k in self._firsts() for mark in MARKS if k & NUMBER == MARKS[mark])
        if mark := given or next(shown, ""):
            return mark, ""
        # Between commas or spaces, 1.234 is a decimal, unless its column also has numbers like 987.
        is_usual = self.top.name in ("comma", "space") or self.top.width == 1
        for column in (self.examples[at] for at in self.kept):
            for at, cell in (one for k, one in column.items() if k & FRACTION):
                if "," in cell or NUMBER in column or not is_usual:
                    return ".", (
                        f"line {at}: the mark in {cell!r} may stand for decimals or thousands: "
                        f"pass {option(decimal='.')} or {option(decimal=',')}"
                    )
        return ".", ""

    def require_numbers(self, decimal: str, summary: int) -> None:
        """Raise `BadFile` if a kept column has a cell that is no number under this `decimal` mark.

        `summary` is the line from which the rows may be totals, or 0.
        """
        for at, cell, one in self._firsts():
            if not one & MARKS[decimal]:
                ways = []
                if at == self.top.rows[self.top.start][0]:
                    ways.append(option(skip_rows=at))
                if at >= summary > 0:
                    ways.append(option(skip_footer="N"))
                ways += [option(columns="NAME,NAME")]
                hint = f"If it is not meant to be read, pass {' or '.join(ways)}"
                raise BadFile(f"line {at}: {cell[:40]!r} is not a number. {hint}")

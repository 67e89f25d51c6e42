"""Faults that no one block can show, so the first pass gathers the evidence from all of them.

Two spellings of one number would become one level, and dates written 20240131 would become a slope.
"""

from __future__ import annotations

import re
import shlex
from typing import TypeVar

import numpy as np
from msgspec import Struct, field

from lmcli.core.types import Bools, Floats
from lmcli.data.blocks import Block, Reading
from lmcli.data.cells.kinds import Kind
from lmcli.data.cells.levels import numeral
from lmcli.data.cells.looks import number_in
from lmcli.data.cells.strays import Stray
from lmcli.data.files import stray_in
from lmcli.errors import DataError, quoted

K = TypeVar("K")
V = TypeVar("V")

_FEWEST_DATES = 5


class WholeColumns(Struct):
    # The first cell of each spelling, by column and level. Plain whole numbers are too many to keep.
    spellings: dict[tuple[str, str], dict[str, Stray]] = field(default_factory=dict)
    # The first few dates of each column that has held nothing else, with their places.
    dates: dict[str, dict[int, str]] = field(default_factory=dict)

    @staticmethod
    def of(reading: Reading, block: Block) -> WholeColumns:
        found = WholeColumns()
        for cell in block.numerals:
            found.add(cell)
        names = list(reading.numbers)
        for at in np.flatnonzero(_are_dates(block.numbers[:, :8]).all(axis=1)):
            values = block.numbers[at]
            if reading.numbers[names[at]] is Kind.LIKELY_NUMBERS and _are_dates(values).all():
                rows = np.sort(np.unique(values, return_index=True)[1])
                rows = rows[~np.isnan(values[rows])][:_FEWEST_DATES]
                found.dates[names[at]] = {int(values[row]): block.file.place(block.lines[row]) for row in rows}
        return found

    def add(self, cell: Stray) -> None:
        level, number = numeral(cell.text, cell.decimal), number_in(cell.text, cell.decimal) or cell.text
        spelling = level if re.fullmatch(r"-?\d+(?:\.0*)?", number) else number
        self.spellings.setdefault((cell.column, level), {}).setdefault(spelling, cell)

    def merge(self, later: WholeColumns) -> WholeColumns:
        for key, cells in later.spellings.items():
            self.spellings[key] = _first_of(self.spellings.get(key, {}), cells)
        self.dates = {
            name: dates if len(dates) >= _FEWEST_DATES else _first_of(dates, later.dates[name])
            for name, dates in self.dates.items()
            if name in later.dates
        }
        return self

    def disguised_whole_numbers(self) -> dict[str, set[str]]:
        """Levels such as 100 that were spelled 1E2. Their columns must be searched for the plain spelling."""
        found: dict[str, set[str]] = {}
        for (column, level), cells in self.spellings.items():
            if level.isdigit() and level not in cells:
                found.setdefault(column, set()).update(level + end for end in ("", ".0", ",0"))
        return found

    @staticmethod
    def of_labels(wanted: dict[str, set[str]], block: Block) -> WholeColumns:
        found = WholeColumns()
        for column, texts in wanted.items():
            levels = block.factors[column]
            for text in sorted(texts.intersection(levels.labels)):
                line = block.lines[(levels.codes == levels.labels.index(text)).argmax()]
                found.add(stray_in(block.file, column, text, line))
        return found

    def check(self) -> None:
        for column, dates in self.dates.items():
            if len(dates) >= _FEWEST_DATES:
                date, place = next(iter(dates.items()))
                raise DataError(
                    f"{place}: column {quoted(column)} holds dates such as '{date}', "
                    "which as numbers leap at the end of each month",
                    "To count days, add --date-format '%Y%m%d'. Else write it in factor(), or in I() for numbers",
                )
        for (column, _), cells in self.spellings.items():
            if len(cells) > 1:
                first, second, *_ = cells.values()
                raise DataError(
                    f"{second.place}: column {quoted(column)} holds {quoted(second.text)}, "
                    f"the same number as {quoted(first.text)} at {first.place}",
                    f"If they are different labels, add --text {shlex.quote(column)}. If not, spell them alike",
                )


def _first_of(earlier: dict[K, V], later: dict[K, V]) -> dict[K, V]:
    return earlier | {key: value for key, value in later.items() if key not in earlier}


def _are_dates(values: Floats) -> Bools:
    """Or missing."""
    month, day = values // 100 % 100, values % 100
    in_range = (values > 1900_00_00) & (values < 2100_00_00) & (values == np.floor(values))
    return np.isnan(values) | (in_range & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31))

"""A spreadsheet's last row is often the total of the others, and would pass for a huge observation."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lmcli.core.types import Floats
from lmcli.data.blocks import Block
from lmcli.errors import DataError, listed

_FEWEST_ROWS = 6
# Cells are rounded for display, so they do not add up exactly.
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class ColumnTotals:
    """Of one file."""

    rows: int
    totals: Floats
    last_row: Floats
    last_place: str
    last_is_used: bool

    @staticmethod
    def of(block: Block, last_is_used: bool) -> ColumnTotals:
        with np.errstate(over="ignore", invalid="ignore"):
            totals = (np.nansum if block.has_gaps else np.sum)(block.numbers, axis=1)
        last_row = block.numbers[:, -1].copy()
        return ColumnTotals(len(block.lines), totals, last_row, block.file.place(block.lines[-1]), last_is_used)

    def merge(self, later: ColumnTotals) -> ColumnTotals:
        return replace(later, rows=self.rows + later.rows, totals=self.totals + later.totals)

    def check(self, columns: list[str]) -> None:
        # A lone 1 among zeros and one other 1 adds up too, by chance.
        adds_up = np.abs(self.totals - 2 * self.last_row) < _TOLERANCE * np.abs(self.last_row)
        adds_up &= (np.abs(self.last_row) >= self.rows) | (self.last_row != np.round(self.last_row))
        enough = max(min(2, len(columns)), len(columns) / 3)
        if self.last_is_used and self.rows >= _FEWEST_ROWS and adds_up.sum() >= enough:
            raise DataError(
                f"{self.last_place} is the total of the rows above it, in {listed(np.array(columns)[adds_up])}",
                "Remove it. If it is an observation after all, move it up a row",
            )

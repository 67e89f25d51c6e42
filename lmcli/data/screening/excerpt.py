"""The rows of a file among which totals are sought: its first, its last and its largest.

Each is kept with the running sums above it, so the sum of the rows between any two is a difference. Where a file has
subtotals, either the first lies near the top, or it sums so many rows that it is among the largest.
"""

from __future__ import annotations

import numpy as np

from lmcli.core.types import Bools, Floats, Ints
from lmcli.data.blocks import Block
from lmcli.frozen import Frozen

ROWS_AT_EACH_END = 500
_LARGEST_ROWS = 64
_MOST_COLUMNS = 10
_STRIPES = 512


def screened(columns: int) -> slice:
    """A row of totals shows in any few of many columns. These are evenly spaced, and end with the last."""
    step = -(-columns // _MOST_COLUMNS)
    return slice((columns - 1) % step, None, step)


class Excerpt(Frozen):
    # Of each kept row. Positions count the rows above it, and a size is the magnitude of its sum.
    lines: Ints
    positions: Ints
    used: Bools
    sizes: Floats
    # Columns by kept rows, NaN where missing.
    values: Floats
    # The sums, then the counts, of the values above each kept row: 2 by columns by kept rows.
    above: Floats
    # Of all the rows, kept or not. Every row larger than `cutoff` is kept.
    rows: int
    overall: Floats
    cutoff: float
    first_line: int

    @staticmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of(block: Block, used: Ints) -> Excerpt:
        values = filled = block.numbers[screened(len(block.numbers))]
        rows, first_line = len(block.lines), block.file.first_line
        if block.has_gaps:
            gaps = np.flatnonzero(np.isnan(values))
            filled = values.copy()
            filled.put(gaps, 0)
        sizes = filled.sum(axis=0)
        largest, cutoff = _largest(np.abs(sizes, out=sizes))
        head = int(block.lines.searchsorted(first_line + ROWS_AT_EACH_END))
        tail = max(rows - ROWS_AT_EACH_END, head)
        kept: Ints = np.r_[:head, largest[(largest >= head) & (largest < tail)], tail:rows]

        ends = np.r_[kept, rows]
        running = np.zeros((2, len(values), len(ends)))
        running[0, :, 0] = filled[:, : kept[0]].sum(axis=1)
        running[0, :, 1:] = np.add.reduceat(filled, kept, axis=1)
        running[0], running[1] = running[0].cumsum(axis=1), ends
        if block.has_gaps:
            starts = rows * np.arange(len(values))[:, None]
            running[1] -= gaps.searchsorted(starts + ends) - gaps.searchsorted(starts)
        is_used = np.greater(used.searchsorted(kept, "right"), used.searchsorted(kept))
        return Excerpt(
            block.lines[kept], kept, is_used, sizes[kept], values.take(kept, 1), running[..., :-1],
            rows, running[..., -1:], cutoff, first_line,
        )  # fmt: skip

    @np.errstate(over="ignore", invalid="ignore")
    def merge(self, later: Excerpt) -> Excerpt:
        rows = self.rows + later.rows
        pairs = [
            (self.lines, later.lines),
            (self.positions, later.positions + self.rows),
            (self.used, later.used),
            (self.sizes, later.sizes),
            (self.values, later.values),
            (self.above, later.above + self.overall),
        ]
        lines, positions, used, sizes, values, above = (np.concatenate(pair, axis=-1) for pair in pairs)
        cutoff = max(self.cutoff, later.cutoff, _cutoff(sizes))
        at_an_end = (lines < self.first_line + ROWS_AT_EACH_END) | (positions >= rows - ROWS_AT_EACH_END)
        kept = np.flatnonzero(at_an_end | (sizes > cutoff))
        return Excerpt(
            lines[kept], positions[kept], used[kept], sizes[kept], values.take(kept, -1), above.take(kept, -1),
            rows, self.overall + later.overall, cutoff, self.first_line,
        )  # fmt: skip

    @np.errstate(all="ignore")
    def may_hold_totals(self) -> bool:
        """A quick look for a row near the sum of all above, below or around it, or an end row near the mean."""
        values, above, (total, count) = self.values, self.above[0], self.overall
        others, slack = total - values, np.abs(values) / 100
        sums = (above, others - above, others, others / 2)
        if any(((np.abs(each - values) < slack).sum(axis=0) >= enough_of(len(values))).any() for each in sums):
            return True
        ends = np.c_[values[:, :3], values[:, -3:]]
        spreads = np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1)
        return bool((np.abs(ends - total / count) <= spreads[:, None] / 50).all(axis=0).any())


def enough_of(columns: int) -> float:
    """How many must add up in a row that has no label."""
    return max(min(2, columns), columns / 3)


def _cutoff(sizes: Floats) -> float:
    """The greatest size after those of the largest rows. Rows tied with it are left out, whichever came first."""
    rank = -_LARGEST_ROWS - 1
    return float(np.partition(sizes, rank)[rank]) if len(sizes) > _LARGEST_ROWS else -1.0


def _largest(sizes: Floats) -> tuple[Ints, float]:
    # The maxima of stripes give a lower bound, which spares partitioning the whole block.
    stripes = sizes[: len(sizes) - len(sizes) % _STRIPES].reshape(-1, _STRIPES)
    bound = _cutoff(stripes.max(axis=0, initial=-1))
    rows = np.flatnonzero(sizes > bound)
    cutoff = max(bound, _cutoff(sizes[rows]))
    return rows[sizes[rows] > cutoff], cutoff

"""Whether a row equals the sum or the mean of other rows, and how easily that could be chance.

A cell that misses its target by d, in a column written in steps of u, comes so close by chance with a probability of
about (2d + u) / s. For a sum, s is the cell's own size; for a mean it is the column's spread. So 1 + 2 = 3 has a chance
of 1/3, and exact totals of 81 and 94 in one row have 1/7614. The chances of columns multiply, and the product is
multiplied by the number of like comparisons that were tried.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lmcli.core.types import Bools, Floats, Ints
from lmcli.data.screening.excerpt import Excerpt
from lmcli.frozen import Frozen

# Rows such as an average or a note may stand between a total and its parts.
SUMMARY_ROWS = 3
# A cell may be shown to five significant digits.
_RELATIVE_ROUNDING = 1e-4


class Runs(Frozen):
    """Sets of rows that one row may summarise. Arrays are by run, or columns by runs."""

    sums: Floats
    counts: Floats
    lengths: Ints
    # "above", "below" or "around" the row.
    sides: np.ndarray
    adjoins: Bools
    # Whether the run reaches an end of the file, and whether it is nearly all of the file.
    anchored: Bools
    whole: Bools


class Agreement(Frozen):
    """Columns by runs."""

    # To within the rounding of the parts, and to within that of the cell alone.
    near: Bools
    exact: Bools
    # 1 where the cell is not near.
    chances: Floats


class RowSums:
    """Comparisons within one file. A row is an index among those that the excerpt keeps."""

    def __init__(self, excerpt: Excerpt) -> None:
        self.excerpt = excerpt
        self.values = np.nan_to_num(excerpt.values)
        self._own = np.stack([self.values, ~np.isnan(excerpt.values)])
        # The boundaries between rows at which the running sums are known.
        self._edges, first = np.unique(np.r_[excerpt.positions, excerpt.positions + 1], return_index=True)
        self._running = np.concatenate([excerpt.above, excerpt.above + self._own], axis=-1)[..., first]
        self.columns = [np.sort(column[~np.isnan(column)]) for column in excerpt.values]
        self.varies = np.array([len(column) > 0 and column[0] < column[-1] for column in self.columns])
        self._units, self._steps, self._spreads = np.array(list(map(_scales, self.columns))).T[..., None]
        self._runs: dict[int, Runs] = {}

    def runs(self, row: int) -> Runs:
        if row not in self._runs:
            self._runs[row] = self._runs_about(row)
        return self._runs[row]

    def _runs_about(self, row: int) -> Runs:
        edges, rows, at = self._edges, self.excerpt.rows, int(self.excerpt.positions[row])
        here = int(edges.searchsorted(at))
        tops, bottoms = np.flatnonzero(edges < SUMMARY_ROWS), np.flatnonzero(edges > rows - SUMMARY_ROWS)
        before = np.flatnonzero((edges < at) & (edges > at - SUMMARY_ROWS))
        after = np.flatnonzero((edges > at + 1) & (edges <= at + SUMMARY_ROWS))
        up, down = (np.arange(here), np.array([here])), (np.array([here + 1]), np.arange(here + 2, len(edges)))
        ends = up, down, (tops, before), (after, bottoms)
        starts = np.concatenate([np.tile(firsts, len(lasts)) for firsts, lasts in ends])
        stops = np.concatenate([lasts.repeat(len(firsts)) for firsts, lasts in ends])
        long_enough = edges[stops] - edges[starts] >= 2
        starts, stops = starts[long_enough], stops[long_enough]
        lengths = edges[stops] - edges[starts]
        # The other rows may hold an average too, or subtotals, which count each part twice.
        others = self.excerpt.overall - self._own[..., row, None]
        around = others * np.array([[1, 1 - 1 / max(rows - 1, 2), 1 / 2], [1, 1, 1]])[:, None]
        sums, counts = np.concatenate([around, self._running[..., stops] - self._running[..., starts]], axis=-1)
        always = np.ones(3, dtype=bool)
        return Runs(
            sums,
            counts,
            lengths=np.concatenate([[rows - 1] * 3, lengths]),
            sides=np.concatenate([["around"] * 3, np.where(stops <= here, "above", "below")]),
            adjoins=np.concatenate([~always, (stops == here) | (starts == here + 1)]),
            anchored=np.concatenate([always, (starts <= tops[-1]) | (stops >= bottoms[0])]),
            whole=np.concatenate([always, lengths >= rows - SUMMARY_ROWS]),
        )

    def as_total(self, cells: Floats, sums: Floats, counts: Floats) -> Agreement:
        return self._agreement(cells, sums, np.minimum(counts / 2, np.sqrt(counts)), np.abs(cells), cells != 0)

    def as_average(self, cells: Floats, runs: Runs) -> Agreement:
        means = runs.sums / runs.counts
        means[:, 1:3] = np.nan
        return self._agreement(cells, means, 1 / np.sqrt(runs.counts), self._spreads, self.varies[:, None])

    def _agreement(self, cells: Floats, targets: Floats, slack: Floats, scale: Floats, counted: Bools) -> Agreement:
        unit = np.minimum(_unit_of(cells), np.maximum(self._units, 1))
        miss, rounding = np.abs(targets - cells), unit * 0.501 + 1e-12 * np.abs(cells)
        near = counted & (miss <= rounding + slack * self._units + _RELATIVE_ROUNDING * scale)
        step = np.where(unit < self._units, unit, np.maximum(unit, self._steps))
        return Agreement(near, near & (miss <= rounding), np.where(near, np.minimum((2 * miss + step) / scale, 1), 1))

    @cached_property
    def independent(self) -> Bools:
        """A multiple of an earlier column adds up whenever that does, so it is no further evidence."""
        scaled = self.values / np.abs(self.values).max(axis=1, keepdims=True)
        scaled /= np.linalg.norm(scaled, axis=1, keepdims=True)
        return ~np.tril(np.abs(scaled @ scaled.T) > 1 - 1e-9, -1).any(axis=1)


def _unit_of(values: Floats) -> Floats:
    """The place of each value's last digit that is not 0."""
    leading = np.floor(np.log10(np.abs(np.where(values == 0, 1e6, values))))
    multiples = values[..., None] / 10.0 ** (leading[..., None] - np.arange(15))
    is_whole = np.abs(multiples - np.round(multiples)) <= 1e-14 * np.abs(multiples)
    return np.where(is_whole.any(axis=-1), 10.0 ** (leading - is_whole.argmax(axis=-1)), 1e-14 * np.abs(values))


def _scales(column: Floats) -> tuple[float, float, float]:
    """Of sorted values: their usual last place, the step of their grid, such as 0.25, and their spread."""
    nonzero = column[column != 0]
    if not len(nonzero):
        return 1, 1, 0
    sample = nonzero[:: len(nonzero) // 50 + 1]
    units = _unit_of(sample)
    unit = np.sort(units)[len(units) // 4]
    multiples = np.round(sample[units >= unit] / unit)
    step = unit * np.gcd.reduce(multiples.astype(np.int64)) if np.abs(multiples).max() < 2**53 else unit
    return unit, step, column[len(column) * 3 // 4] - column[len(column) // 4]

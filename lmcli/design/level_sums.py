"""Sums for each level of some groupings that stay outside the design: clusters, absorbed terms, random effects, units.

With Z the indicators of a grouping's levels, and V some values of the rows, these are VZ, (values, levels); and for a
pair of groupings, the sparse Z₁' diag(v) Z₂. Memory grows with the levels and the occupied cells, never with the rows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from lmcli import limits
from lmcli.core.types import Floats, Ints
from lmcli.data.dictionary import Dictionary
from lmcli.design.frame import ModelFrame
from lmcli.design.recipe import Grouping
from lmcli.errors import DataError, quoted
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Pair = tuple[Grouping, Grouping]
# Values of the rows: a matrix, or a list of its rows.
Values = Floats | Sequence[Floats]

_LEAST_BATCH = 2**22
# Arrow addresses an array of text with 31 bits, and a batch may hold as much again.
_MOST_LABEL_BYTES = 2**29


class LevelSums(Frozen):
    """A grouping's levels are those that have rows, in order of appearance."""

    levels: dict[Grouping, Dictionary]
    sums: dict[Grouping, Floats]
    # A table for each value: levels of the first grouping by levels of the second.
    crossed: dict[Pair, list[csr_array]]
    # (levels, values), for values that are mostly zero.
    sparse: dict[Grouping, csr_array]

    @property
    def size(self) -> int:
        """How many numbers it holds, counting one for each label."""
        tables = [*self.sparse.values(), *(table for tables in self.crossed.values() for table in tables)]
        return sum(sums.size + sums.shape[1] for sums in self.sums.values()) + sum(table.nnz for table in tables)


class LevelAccumulator:
    """What a pass keeps. A union of labels costs the size of all of them, so blocks wait until they outweigh the
    total so far. That keeps the time linear."""

    def __init__(self, part: LevelSums) -> None:
        self._parts, self._waiting = [part], 0

    @staticmethod
    def of(
        frame: ModelFrame,
        values: Mapping[Grouping, Values],
        crossed: Mapping[Pair, Values] | None = None,
        sparse: csr_array | None = None,
    ) -> LevelAccumulator:
        """The groupings of `crossed` must be among those of `values`. `sparse`, (rows, values), is summed by each."""
        sums = LevelSums({}, {}, {}, {})
        codes: dict[Grouping, Ints] = {}
        for grouping, rows in values.items():
            sums.levels[grouping], codes[grouping] = Dictionary.of([frame.factors[name] for name in grouping])
            size = len(sums.levels[grouping])
            totals = [np.bincount(codes[grouping], row, size) for row in rows]
            sums.sums[grouping] = np.array(totals, dtype=float).reshape(-1, size)
            if sparse is not None:
                sums.sparse[grouping] = _added_up([sparse], [codes[grouping]], None, (size, sparse.shape[1]))
        for (a, b), rows in (crossed or {}).items():
            shape = len(sums.levels[a]), len(sums.levels[b])
            sums.crossed[a, b] = _tables(rows, codes[a], codes[b], shape)
        return LevelAccumulator(sums)

    def merge(self, later: LevelAccumulator) -> LevelAccumulator:
        self._parts += later._parts
        self._waiting += sum(part.size for part in later._parts)
        if self._waiting > max(self._parts[0].size, _LEAST_BATCH):
            self.total()
        return self

    def total(self) -> LevelSums:
        if len(self._parts) > 1:
            self._parts, self._waiting = [_union(self._parts)], 0
        return self._parts[0]


def _union(parts: Sequence[LevelSums]) -> LevelSums:
    first, total = parts[0], LevelSums({}, {}, {}, {})
    codes: dict[Grouping, list[Ints]] = {}
    for grouping in first.levels:
        levels, codes[grouping] = Dictionary.union([part.levels[grouping] for part in parts])
        _check_size(grouping, levels)
        total.levels[grouping], places = levels, np.concatenate(codes[grouping], dtype=np.intp)
        total.sums[grouping] = np.empty((len(first.sums[grouping]), len(levels)))
        for at, row in enumerate(total.sums[grouping]):
            row[:] = np.bincount(places, np.concatenate([part.sums[grouping][at] for part in parts]), len(levels))
    for grouping, table in first.sparse.items():
        entries = [part.sparse[grouping] for part in parts]
        total.sparse[grouping] = _added_up(
            entries, codes[grouping], None, (len(total.levels[grouping]), table.shape[1])
        )
    for a, b in first.crossed:
        shape = len(total.levels[a]), len(total.levels[b])
        total.crossed[a, b] = [
            _added_up(tables, codes[a], codes[b], shape) for tables in zip(*(part.crossed[a, b] for part in parts))
        ]
    return total


def _added_up(
    tables: Sequence[csr_array], rows: Sequence[Ints], columns: Sequence[Ints] | None, shape: tuple[int, int]
) -> csr_array:
    """The sum of the tables, each with new numbers for its rows and, if they are given, its columns."""
    from scipy.sparse import csr_array

    places = (table.indices if columns is None else columns[at].take(table.indices) for at, table in enumerate(tables))
    if sum(table.nnz for table in tables) > shape[0] * shape[1]:
        sums, is_occupied = np.zeros(shape[0] * shape[1]), np.zeros(shape[0] * shape[1], dtype=bool)
        for table, its_rows, its_places in zip(tables, rows, places):
            cells = (its_rows.astype(np.intp) * shape[1]).repeat(np.diff(table.indptr))
            cells += its_places
            np.add.at(sums, cells, table.data)
            is_occupied[cells] = True
        return _in_cells([sums[is_occupied]], np.flatnonzero(is_occupied), shape)[0]
    targets, lengths = np.concatenate(rows), np.concatenate([np.diff(table.indptr) for table in tables])
    stacked = csr_array(
        (np.concatenate([table.data for table in tables]), np.concatenate(list(places)), _starts(lengths)),
        shape=(len(targets), shape[1]),
    )
    if (targets[1:] < targets[:-1]).any():
        stacked = stacked[targets.argsort(kind="stable")]
    # Rows with one target are now neighbours, and so can be read as one.
    total = csr_array((stacked.data, stacked.indices, _starts(np.bincount(targets, lengths, shape[0]))), shape=shape)
    total.sum_duplicates()
    return total


def _starts(lengths: Ints | Floats) -> Ints:
    return np.r_[0, lengths.cumsum()].astype(np.int32)


def _tables(values: Values, rows: Ints, columns: Ints, shape: tuple[int, int]) -> list[csr_array]:
    """They all hold the same cells, even where a sum is 0."""
    cells = rows * shape[1] + columns
    if shape[0] * shape[1] > 8 * len(cells):
        occupied, cells = np.unique(cells, return_inverse=True)
        totals: list[np.ndarray] = [np.bincount(cells, each) for each in values]
    else:
        occupied = np.flatnonzero(np.bincount(cells))
        totals = [np.bincount(cells, each)[occupied] for each in values]
    return _in_cells(totals, occupied, shape)


def _in_cells(values: Values, occupied: Ints, shape: tuple[int, int]) -> list[csr_array]:
    """The occupied cells are in order, and are numbered along each row in turn."""
    from scipy.sparse import csr_array

    starts = occupied.searchsorted(np.arange(shape[0] + 1) * shape[1])
    layout = (occupied % shape[1]).astype(np.int32), starts.astype(np.int32)
    return [csr_array((each, *layout), shape=shape) for each in values]


def _check_size(grouping: Grouping, levels: Dictionary) -> None:
    name = quoted(":".join(grouping))
    if len(levels) > limits.GROUPING_LEVELS:
        raise DataError(
            f"{name} has more than the limit of {limits.GROUPING_LEVELS:,} levels",
            "Use a coarser grouping. For clusters of about one row each, --se hc1 gives the same errors",
        )
    if levels.array.nbytes > _MOST_LABEL_BYTES:
        raise DataError(f"the labels of {name} pass the limit of {_MOST_LABEL_BYTES >> 20} MB", "Use shorter IDs")

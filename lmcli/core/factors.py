"""Factors as integer codes, and sums within the cells that they make."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lmcli.core.types import Bools, Floats, Ints
from lmcli.frozen import Frozen

# Rough costs in nanoseconds, which choose between two orders of the same additions.
_COUNTING_A_PRODUCT = 2.5
_SORTING_A_VALUE = 2.5
_VISITING_A_CELL = 2500


class Levels(Frozen):
    """A factor's value in each row: a position in `labels`, or -1 where it is missing."""

    codes: Ints
    # Or what makes them: a first pass never asks for the names of its many clusters.
    names: list[str] | Callable[[], list[str]]

    @property
    def labels(self) -> list[str]:
        return self.names if isinstance(self.names, list) else self.names()

    def __getitem__(self, rows: Ints | Bools | slice) -> Levels:
        return Levels(self.codes[rows], self.names)

    def counts(self) -> dict[str, int]:
        return dict(zip(self.labels, np.bincount(self.codes[self.codes >= 0]).tolist()))


class Cells(Frozen):
    """The cells that some rows fall in, and the position of each row's cell among them."""

    keys: list[Any]
    index: Ints

    @staticmethod
    def of(factors: Sequence[Levels], rows: int) -> Cells:
        if not factors:
            return Cells([()], np.zeros(rows, dtype=np.intp))
        index, examples = crossed([factor.codes for factor in factors], [len(factor.labels) for factor in factors])
        labels = (map(factor.labels.__getitem__, factor.codes[examples].tolist()) for factor in factors)
        return Cells(list(zip(*labels)), index)

    def members(self) -> list[Ints]:
        """The rows of each cell, in order."""
        order, ends = self._sorted()
        return [order[start:end] for start, end in zip([0, *ends], ends)]

    def totals(self, values: Floats | Bools) -> Floats:
        """Cells by rows of `values`."""
        if len(self.keys) == 1:
            return values.sum(axis=1, dtype=float)[None]
        return np.stack([np.bincount(self.index, row, len(self.keys)) for row in values], axis=1)

    def products(self, left: Floats, right: Floats) -> Floats:
        """left @ right.T within each cell."""
        if len(self.keys) == 1:
            return (left @ right.T)[None]
        sums = np.empty((len(self.keys), len(left), len(right)))
        rows, symmetric = len(self.index), left is right
        counting = _COUNTING_A_PRODUCT * rows * len(left) * len(right) / (1 + symmetric)
        sorting = _SORTING_A_VALUE * rows * (4 + len(left) + len(right)) + _VISITING_A_CELL * len(sums)
        if counting < sorting:
            for i, j in np.ndindex(sums.shape[1:]):
                mirrored = symmetric and j < i
                sums[:, i, j] = sums[:, j, i] if mirrored else np.bincount(self.index, left[i] * right[j], len(sums))
        else:
            order, ends = self._sorted()
            left = left.take(order, axis=1)
            right = left if symmetric else right.take(order, axis=1)
            for cell, (start, end) in enumerate(zip([0, *ends], ends)):
                np.matmul(left[:, start:end], right[:, start:end].T, out=sums[cell])
        return sums

    def _sorted(self) -> tuple[Ints, list[int]]:
        # numpy sorts short integers by radix.
        order = self.index.astype(np.min_scalar_type(len(self.keys))).argsort(kind="stable")
        return order, np.bincount(self.index, minlength=len(self.keys)).cumsum().tolist()


def crossed(codes: Sequence[Ints], sizes: Sequence[int]) -> tuple[Ints, Ints]:
    """For factors with so many levels: the number of each row's cell among those that have rows, and a row in each."""
    index, count = renumbered(codes[0].astype(np.intp), sizes[0])
    for its_codes, size in zip(codes[1:], sizes[1:]):
        index, count = renumbered(index * size + its_codes, count * size)
    examples = np.empty(count, dtype=np.intp)
    examples[index] = np.arange(len(index))
    return index, examples


def renumbered(codes: Ints, size: int) -> tuple[Ints, int]:
    """The codes with no gaps between them, and how many differ."""
    if size > 8 * len(codes):
        distinct, index = np.unique(codes, return_inverse=True)
        return index, len(distinct)
    present = np.zeros(size, dtype=bool)
    present[codes] = True
    return (codes, size) if present.all() else ((present.cumsum() - 1)[codes], int(present.sum()))

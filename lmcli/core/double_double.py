"""Double-double arithmetic on arrays: about 32 digits, from error-free sums and products."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from lmcli.core.types import Floats, Index, Ints
from lmcli.frozen import Frozen

_SLICES = 4
# Up to this many products are made in one call. Beyond it, they are made for one pair of depths at a time.
_PRODUCTS_AT_ONCE = 2**23


class DoubleDouble(Frozen):
    """The unevaluated sum high + low, where high is that sum rounded."""

    high: Floats
    low: Floats

    @staticmethod
    def of(values: ArrayLike) -> DoubleDouble:
        high = np.asarray(values, dtype=float)
        return DoubleDouble(high, np.zeros(high.shape))

    @staticmethod
    def sum_of(a: Floats, b: Floats) -> DoubleDouble:
        """Knuth's two-sum."""
        high = a + b
        b_part = high - a
        return DoubleDouble(high, (a - (high - b_part)) + (b - b_part))

    @property
    def T(self) -> DoubleDouble:
        return DoubleDouble(self.high.T, self.low.T)

    def scaled(self, powers_of_two: Floats | float) -> DoubleDouble:
        return DoubleDouble(self.high * powers_of_two, self.low * powers_of_two)

    def scale_symmetrically(self, powers_of_two: Floats) -> None:
        """Rows and columns alike, in place."""
        for part in (self.high, self.low):
            part *= powers_of_two
            part *= powers_of_two[:, None]

    def __getitem__(self, index: Index) -> DoubleDouble:
        return DoubleDouble(self.high[index], self.low[index])

    def __setitem__(self, index: Index, value: DoubleDouble) -> None:
        self.high[index] = value.high
        self.low[index] = value.low

    def __add__(self, other: DoubleDouble) -> DoubleDouble:
        rough = DoubleDouble.sum_of(self.high, other.high)
        return DoubleDouble.sum_of(rough.high, rough.low + self.low + other.low)

    def __mul__(self, other: DoubleDouble) -> DoubleDouble:
        """Dekker's product."""
        product = self.high * other.high
        (a, b), (c, d) = _halves(self.high), _halves(other.high)
        error = ((a * c - product) + a * d + b * c) + b * d
        return DoubleDouble.sum_of(product, error + (self.high * other.low + self.low * other.high))

    def __matmul__(self, other: DoubleDouble) -> DoubleDouble:
        return row_products(self, other.T, lambda left, right: left @ right.T)


def row_products(left: DoubleDouble, right: DoubleDouble, multiply: Callable[[Floats, Floats], Floats]) -> DoubleDouble:
    """Any sum of products of left's rows with right's, to about 1e-32 of the rows' largest entries.

    Each row is cut into slices so short that their sums of products are exact in any order
    (Ozaki's scheme), so `multiply` runs in plain doubles and at the speed of BLAS.
    """
    left_slices, left_rows = _sliced(left)
    right_slices, right_rows = (left_slices, left_rows) if right is left else _sliced(right)
    at_once = len(left_slices) * len(right_slices) <= _PRODUCTS_AT_ONCE
    products = multiply(left_slices, right_slices) if at_once else multiply(left_slices[:1], right_slices[:1])
    high = np.zeros((*products.shape[:-2], len(left.high), len(right.high)))
    low = np.zeros_like(high)
    for i, (rows, left_part) in enumerate(left_rows):
        for j, (columns, right_part) in enumerate(right_rows):
            if at_once:
                piece = products[..., left_part, right_part]
            else:
                piece = multiply(left_slices[left_part], right_slices[right_part])
            place: Index = ... if piece.shape == high.shape else (..., rows[:, None], columns)
            if i + j < _SLICES - 1:
                total = DoubleDouble.sum_of(high[place], piece)
                high[place], piece = total.high, total.low
            low[place] += piece
    return DoubleDouble.sum_of(high, low)


def _sliced(matrix: DoubleDouble) -> tuple[Floats, list[tuple[Ints, slice]]]:
    """The slices that are not all zero, stacked; and for each depth, its rows and their place in the stack."""
    count, length = matrix.high.shape
    bits = (53 - length.bit_length()) // 2
    _, exponents = np.frexp(np.abs(matrix.high).max(axis=1, initial=0, keepdims=True))
    stack, rest = np.empty((_SLICES * count, length)), matrix.high.copy()
    places: list[tuple[Ints, slice]] = []
    filled = 0
    for depth in range(1, _SLICES + 1):
        piece = stack[filled : filled + count]
        if depth < _SLICES:
            rounder = np.ldexp(1.5, exponents - depth * bits + 52)
            np.add(rest, rounder, out=piece)
            piece -= rounder
            rest -= piece
        else:
            np.add(rest, matrix.low, out=piece)
        # The first entries settle nearly every row without a look at the others.
        live = np.count_nonzero(piece[:, :8], axis=1) > 0
        live[~live] = piece[~live].any(axis=1)
        rows = np.flatnonzero(live)
        if len(rows) < count:
            piece[: len(rows)] = piece[rows]
        places.append((rows, slice(filled, filled + len(rows))))
        filled += len(rows)
    return stack[:filled], places


def _halves(values: Floats) -> tuple[Floats, Floats]:
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high

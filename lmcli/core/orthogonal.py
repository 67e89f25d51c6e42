"""The triangular factor of a design, from its cross-products alone.

Cross-products square the condition number. Given them in double-double, each doubtful column is
replaced by what earlier columns leave of it, again and again, until plain Cholesky is accurate or
nothing is left but the rounding of the input. docs/accuracy.md has the reasoning.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lmcli.core.cholesky import Triangle, cholesky
from lmcli.core.double_double import DoubleDouble
from lmcli.core.types import Bools, Floats, Ints

# The share of its sum of squares that a column must keep to be used as it stands.
_WEAK_IN_DOUBLES = 1e-9
_WEAK_IN_DOUBLE_DOUBLE = 0.02


@dataclass(frozen=True)
class Factorization:
    """Columns X = Q @ coordinates + what is left, for orthonormal Q = X @ whitener.

    The first columns are active, and those `kept` span Q. The others are only projected on it.
    """

    kept: Bools
    coordinates: Floats
    # whitener = plain_whitener + combinations @ mixing. Where columns nearly cancel, the parts hold more digits.
    plain_whitener: Floats
    combinations: DoubleDouble
    mixing: Floats
    # For each column not kept: the combination of columns that is left of it, with 1 in its own place,
    remainders: DoubleDouble
    # that combination's sum of squares,
    left: Floats
    # and the size that the input's rounding alone could give it.
    noise: Floats

    @cached_property
    def whitener(self) -> Floats:
        return self.plain_whitener + self.combinations.high @ self.mixing if len(self.mixing) else self.plain_whitener

    @property
    def spanned(self) -> Bools:
        return self.left <= self.noise**2


def factorize(gram: Floats | DoubleDouble, noise: Floats, active: int) -> Factorization:
    """`noise` is the norm of each column's rounding errors. The matrix is used up."""
    diagonal = (gram.high if isinstance(gram, DoubleDouble) else gram).diagonal()
    scale = np.ldexp(1.0, -np.frexp(np.sqrt(np.abs(diagonal)))[1])
    if isinstance(gram, DoubleDouble):
        columns = _Columns(gram.scaled(scale).scaled(scale[:, None]), noise * scale)
        triangle = columns.settle(active)
    else:
        gram *= scale
        gram *= scale[:, None]
        columns = _Columns(DoubleDouble.of(gram), noise * scale)
        triangle = columns.triangle(active, _WEAK_IN_DOUBLES)

    kept, others = triangle.strong, np.flatnonzero(~triangle.strong)
    remainders = columns.remainders(triangle, others)
    left = columns.current.diagonal()[others] - (triangle.root[:, others] ** 2).sum(axis=0)
    # Usually the kept columns come first, and then views spare two large copies.
    rows: Any = slice(int(kept.sum())) if kept[: kept.sum()].all() else kept
    coordinates, inverse = columns.in_original_terms(triangle.root[rows]), triangle.inverse[:, rows]
    coordinates /= scale
    mixing, inverse[columns.moved] = inverse[columns.moved], 0
    inverse *= scale[:, None]
    return Factorization(
        kept,
        coordinates,
        inverse,
        columns.combinations.scaled(scale[:, None]),
        mixing,
        remainders.scaled(scale[:, None] / scale[others]),
        np.maximum(left, 0) / scale[others] ** 2,
        columns.noise @ np.abs(remainders.high) / scale[others],
    )


class _Columns:
    """The columns, of which those `moved` now stand for combinations of the original ones."""

    def __init__(self, gram: DoubleDouble, noise: Floats) -> None:
        self.gram = gram
        self.noise = noise
        self.current = gram.high
        self.moved: Ints = np.zeros(0, dtype=int)
        self.combinations = DoubleDouble.of(np.zeros((len(noise), 0)))

    def settle(self, active: int) -> Triangle:
        rounds = 0
        while True:
            triangle = self.triangle(active, _WEAK_IN_DOUBLE_DOUBLE)
            whole = self.current.diagonal()
            explained = (triangle.root**2).sum(axis=0)
            # Two rounds take a response's coefficients to the last digit, however weak its fit.
            unsettled = (explained > whole / 2) | (rounds < 2)
            doubtful = ~triangle.strong & unsettled & (whole > self._noise() ** 2 / 4)
            if not doubtful.any() or rounds > 2 * active + 8:
                return triangle
            self._move(np.flatnonzero(doubtful), triangle)
            rounds += 1

    def triangle(self, active: int, weak: float) -> Triangle:
        floors = np.maximum(weak * self.current.diagonal(), self._noise() ** 2)
        floors[active:] = np.inf
        return cholesky(self.current, floors)

    def remainders(self, triangle: Triangle, columns: Ints) -> DoubleDouble:
        steps = triangle.inverse @ -triangle.root[:, columns]
        steps[columns, np.arange(len(columns))] = 1
        if not len(self.moved):
            return DoubleDouble.of(steps)
        through_moved = self.combinations @ DoubleDouble.of(steps[self.moved])
        steps[self.moved] = 0
        return through_moved + DoubleDouble.of(steps)

    def in_original_terms(self, root: Floats) -> Floats:
        if len(self.moved):
            moved, combinations = self.moved, self.combinations.high
            own, root[:, moved] = root[:, moved], 0
            root[:, moved] = (own - root @ combinations) @ np.linalg.inv(combinations[moved])
        return root

    def _noise(self) -> Floats:
        noise = self.noise.copy()
        noise[self.moved] = self.noise @ np.abs(self.combinations.high)
        return noise

    def _move(self, columns: Ints, triangle: Triangle) -> None:
        moved = np.union1d(self.moved, columns)
        combinations = DoubleDouble.of(np.zeros((len(self.noise), len(moved))))
        combinations[:, moved.searchsorted(self.moved)] = self.combinations
        combinations[:, moved.searchsorted(columns)] = self.remainders(triangle, columns)
        self.moved, self.combinations = moved, combinations

        products = self.gram @ combinations
        products[moved] = combinations.T @ products
        self.current = self.gram.high.copy()
        self.current[:, moved] = products.high
        self.current[moved] = products.high.T

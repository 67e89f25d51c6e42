"""The factorization X = QR, from the cross-products X'X alone. Q is never formed.

R is the Cholesky factor of X'X, whose rounding grows with the square of X's condition number. So where X'X comes in
double-double, each column that earlier ones nearly span is refined: it is replaced by its residual on them, and its
cross-products are worked out again in double-double. If b = a + 1e-9 z, then b gives way to b - a, and the two columns
no longer cancel. That is repeated until Cholesky's method is accurate, or only the rounding of the input is left.

X has m columns, of which r are kept to span Q. docs/accuracy.md has the bounds.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lmcli.core.cholesky import Cholesky, cholesky
from lmcli.core.double_double import DoubleDouble
from lmcli.core.types import Bools, Floats, Ints
from lmcli.frozen import Frozen

# The share of its sum of squares that a column must keep, after earlier columns, to be used as it stands.
_TOLERANCE_IN_DOUBLES = 1e-9
_TOLERANCE_WHEN_REFINING = 0.02


class Residuals(Frozen):
    """The residuals of k columns of X, each regressed on the kept columns before it."""

    # (m, k): each residual as a combination of X's columns. That is 1 in its own place, and minus its coefficients.
    combinations: DoubleDouble
    sum_of_squares: Floats
    # The length that the rounding of the input alone could give each.
    noise: Floats

    def __getitem__(self, index: Ints) -> Residuals:
        return Residuals(self.combinations[:, index], self.sum_of_squares[index], self.noise[index])

    @property
    def are_zero(self) -> Bools:
        return self.sum_of_squares <= self.noise**2


class RInverse(Frozen):
    """(m, r): Q = X @ R⁻¹, with R⁻¹ = plain + refined @ rows_of_refined. The parts hold more digits than their sum."""

    plain: Floats
    # (m, j): the j refined columns, as combinations of X's.
    refined: DoubleDouble
    rows_of_refined: Floats

    @cached_property
    def rounded(self) -> Floats:
        return self.plain + self.refined.high @ self.rows_of_refined if len(self.rows_of_refined) else self.plain


class QR(Frozen):
    kept: Bools
    # (r, m): Q'X, for the columns that are not kept as well.
    r: Floats
    r_inverse: RInverse
    # Of the columns that are not kept, in order.
    residuals: Residuals

    def residuals_of(self, columns: Ints | list[int]) -> Residuals:
        return self.residuals[np.flatnonzero(~self.kept).searchsorted(columns)]


def qr(gram: Floats | DoubleDouble, noise: Floats, predictors: int) -> QR:
    """Only the first `predictors` columns may be kept. `noise` is the length of each column's rounding errors.

    The matrix is overwritten."""
    diagonal = (gram.high if isinstance(gram, DoubleDouble) else gram).diagonal()
    # Powers of two bring every column to about length 1, and round nothing.
    scale = np.ldexp(1.0, -np.frexp(np.sqrt(np.abs(diagonal)))[1])
    if isinstance(gram, DoubleDouble):
        gram.scale_symmetrically(scale)
        columns = _Columns(gram, noise * scale, predictors)
        factor = columns.refine()
    else:
        gram *= scale
        gram *= scale[:, None]
        columns = _Columns(DoubleDouble.of(gram), noise * scale, predictors)
        factor = columns.cholesky(_TOLERANCE_IN_DOUBLES)

    kept, others = factor.kept, np.flatnonzero(~factor.kept)
    combinations = columns.residuals(factor, others)
    squares = columns.gram.diagonal()[others] - (factor.r[:, others] ** 2).sum(axis=0)
    residuals = Residuals(
        combinations.scaled(scale[:, None] / scale[others]),
        np.maximum(squares, 0) / scale[others] ** 2,
        columns.original_noise @ np.abs(combinations.high) / scale[others],
    )
    # Usually the kept columns come first, and then slices spare two large copies.
    rows = slice(int(kept.sum())) if kept[: kept.sum()].all() else kept
    r, inverse = columns.r_of_originals(factor.r[rows]), factor.r_inverse[:, rows]
    r /= scale
    rows_of_refined, inverse[columns.refined] = inverse[columns.refined], 0
    inverse *= scale[:, None]
    return QR(kept, r, RInverse(inverse, columns.combinations.scaled(scale[:, None]), rows_of_refined), residuals)


class _Columns:
    """The columns of X, of which those at `refined` now stand for `combinations` of the original ones."""

    def __init__(self, gram: DoubleDouble, noise: Floats, predictors: int) -> None:
        self.original_gram, self.original_noise, self._predictors = gram, noise, predictors
        self.gram, self.noise = gram.high, noise
        self.refined: Ints = np.zeros(0, dtype=int)
        self.combinations = DoubleDouble.of(np.zeros((len(noise), 0)))

    def refine(self) -> Cholesky:
        rounds = 0
        while True:
            factor = self.cholesky(_TOLERANCE_WHEN_REFINING)
            squares, explained = self.gram.diagonal(), (factor.r**2).sum(axis=0)
            # Two rounds take a response's coefficients to the last digit, however weak its fit.
            would_shrink = (explained > squares / 2) | (rounds < 2)
            to_refine = ~factor.kept & would_shrink & (squares > self.noise**2 / 4)
            if not to_refine.any() or rounds > 2 * self._predictors + 8:
                return factor
            self._replace_by_residuals(np.flatnonzero(to_refine), factor)
            rounds += 1

    def cholesky(self, tolerance: float) -> Cholesky:
        floors = np.maximum(tolerance * self.gram.diagonal(), self.noise**2)
        floors[self._predictors :] = np.inf
        return cholesky(self.gram, floors)

    def residuals(self, factor: Cholesky, columns: Ints) -> DoubleDouble:
        """As combinations of the original columns."""
        weights = factor.r_inverse @ -factor.r[:, columns]
        weights[columns, np.arange(len(columns))] = 1
        if not len(self.refined):
            return DoubleDouble.of(weights)
        through_refined = self.combinations @ DoubleDouble.of(weights[self.refined])
        weights[self.refined] = 0
        return through_refined + DoubleDouble.of(weights)

    def r_of_originals(self, r: Floats) -> Floats:
        """Solves R_original @ combinations = R[:, refined], in place."""
        if len(self.refined):
            refined, combinations = self.refined, self.combinations.high
            of_refined, r[:, refined] = r[:, refined], 0
            r[:, refined] = (of_refined - r @ combinations) @ np.linalg.inv(combinations[refined])
        return r

    def _replace_by_residuals(self, columns: Ints, factor: Cholesky) -> None:
        refined = np.union1d(self.refined, columns)
        combinations = DoubleDouble.of(np.zeros((len(self.noise), len(refined))))
        combinations[:, refined.searchsorted(self.refined)] = self.combinations
        combinations[:, refined.searchsorted(columns)] = self.residuals(factor, columns)
        self.refined, self.combinations = refined, combinations

        products = self.original_gram @ combinations
        products[refined] = combinations.T @ products
        self.gram = self.original_gram.high.copy()
        self.gram[:, refined] = products.high
        self.gram[refined] = products.high.T
        self.noise = self.original_noise.copy()
        self.noise[refined] = self.original_noise @ np.abs(combinations.high)

"""The solution of the normal equations X'WX b = X'Wy, for whatever W the cross-products were made with.

Let √W X = QR, with p columns of which r are kept, and z = Q'√W y. R calls z the effects. Then

    b = F z        F = R⁻¹ carried from the working columns to the raw ones, (p, r), so that FF' = (X'WX)⁻¹

Any Lb is thus (LF) z, and its covariance is (LF) Cov(z) (LF)'. Working with the factor F, and never with FF', is what
keeps the digits of ill-conditioned designs.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from lmcli.core.double_double import DoubleDouble
from lmcli.core.qr import QR, Residuals, RInverse, qr
from lmcli.core.types import Bools, Floats, Ints
from lmcli.design.cross_products import CrossProducts
from lmcli.design.design import Design
from lmcli.frozen import Frozen


class Solution(Frozen):
    design: Design
    sums: CrossProducts
    qr: QR

    @staticmethod
    def of(design: Design, sums: CrossProducts) -> Solution:
        matrix = design.matrix
        return Solution(design, sums, qr(matrix.congruence(sums.gram), matrix.sizes(sums.rounding), len(design)))

    @property
    def n(self) -> int:
        return self.sums.n

    @cached_property
    def kept(self) -> Bools:
        """False for a column that is aliased: one that earlier columns span."""
        return self.qr.kept[: len(self.design)]

    @property
    def rank(self) -> int:
        return len(self.qr.r)

    @property
    def df_residual(self) -> int:
        return self.n - self.rank - self.sums.absorbed_rank()

    @cached_property
    def response_residual(self) -> Residuals:
        return self.qr.residuals_of([self.design.response_column])

    @cached_property
    def alias_residuals(self) -> Residuals:
        return self.qr.residuals_of(np.flatnonzero(~self.kept))

    @cached_property
    def is_exact(self) -> bool:
        return bool(self.response_residual.are_zero[0]) or self.df_residual <= 0

    @property
    def rss(self) -> float:
        return 0.0 if self.is_exact else float(self.response_residual.sum_of_squares[0])

    @property
    def residual_variance(self) -> float:
        return self.rss / self.df_residual if self.df_residual > 0 else math.nan

    @property
    def noise(self) -> float:
        """The length that the rounding of the input alone could give the residuals."""
        return float(self.response_residual.noise[0])

    @property
    def r(self) -> Floats:
        """(r, p), of the working columns."""
        return self.qr.r[:, : len(self.design)]

    @property
    def r_inverse(self) -> Floats:
        """(p, r): F for the working columns."""
        return self.qr.r_inverse.rounded[: len(self.design)]

    def projections(self, columns: Ints | list[int]) -> Floats:
        """Q' times some of the design's columns, as they were before their overlap was taken out."""
        return self.qr.r[:, columns] + self.design.overlap(columns).combine(self.r.T).T

    @cached_property
    def effects(self) -> Floats:
        return self.projections([self.design.response_column])[:, 0]

    @cached_property
    def constant(self) -> Floats | None:
        """The constant column in Q, scaled to length 1; or None if the model's own columns do not span it."""
        column = [self.design.constant_column]
        if self.sums.basis.is_within or not self.qr.residuals_of(column).are_zero[0]:
            return None
        projection = self.projections(column)[:, 0]
        return projection / np.linalg.norm(projection)

    @property
    def df_model(self) -> int:
        return self.rank - (self.constant is not None)

    @cached_property
    def explained(self) -> float:
        """The sum of squares that the model explains beyond the constant, or beyond zero where that is not spanned."""
        effects, constant = self.effects, self.constant
        effects = effects if constant is None else effects - constant * (constant @ effects)
        return float(effects @ effects) if self.df_model else 0.0

    @property
    def has_constant_response(self) -> bool:
        return self.is_exact and self.explained <= self.noise**2

    @cached_property
    def estimates(self) -> Floats:
        """b, with NaN where aliased."""
        estimates = self._without_aliased(0 - self.design.to_raw_exactly(self.response_residual.combinations)[:, 0])
        if self.is_exact:
            # What the rounding of the input could have made is shown as the 0 that it stands for.
            estimates[np.abs(estimates) <= self.noise * np.linalg.norm(self.cov_factor, axis=1) / 8] = 0
        return estimates

    @cached_property
    def cov_factor(self) -> Floats:
        """F, with NaN in the rows of aliased columns."""
        inverse = self.qr.r_inverse
        raw = self.design.to_raw(inverse.plain)
        if len(inverse.rows_of_refined):
            raw += self.design.to_raw_exactly(inverse.refined) @ inverse.rows_of_refined
        return self._without_aliased(raw)

    @property
    def working_null_space(self) -> Floats:
        """(p, p - r): for each aliased column, the combination of working columns that is zero in every row."""
        return self.alias_residuals.combinations.high[: len(self.design)]

    @cached_property
    def null_space(self) -> Floats:
        """The same in raw columns, each combination with one aliased column only."""
        raw = self.design.to_raw_exactly(self.alias_residuals.combinations)
        return raw @ np.linalg.inv(raw[~self.kept])

    @cached_property
    def residual_in_basis(self) -> Floats:
        """A row's residual is this times its row of the basis."""
        return self.design.matrix @ self.response_residual.combinations.high[:, 0]

    @cached_property
    def fitted_in_basis(self) -> Floats:
        """The same for its fitted value, less the offsets."""
        overlap = self.design.overlap([self.design.response_column]) @ np.ones(1)
        return self.design.matrix @ (overlap - self.response_residual.combinations.high[: len(self.design), 0])

    @property
    def q_in_basis(self) -> Floats:
        """(basis, r): the same for its row of Q, but for its weight."""
        return self.design.matrix @ self.r_inverse

    def corrected(self, triangle: Floats, shift: Floats, rss: float) -> Solution:
        """Another estimator's solution, which keeps the digits and aliases of this one.

        Its R is U times this R, for an upper `triangle` U, and its coefficients are b + F `shift`. With a (k, k)
        triangle, both act on the last k effects alone."""
        old, response, last = self.qr, self.design.response_column, slice(self.rank - len(triangle), None)
        r = old.r.copy()
        r[last, response] += shift
        r[last] = triangle @ r[last]
        plain, refined, inverse = (
            old.r_inverse.plain.copy(),
            old.r_inverse.rows_of_refined.copy(),
            np.linalg.inv(triangle),
        )
        plain[:, last], refined[:, last] = plain[:, last] @ inverse, refined[:, last] @ inverse
        is_response = np.flatnonzero(~old.kept) == response
        change = DoubleDouble.of(np.outer(old.r_inverse.rounded[:, last] @ -shift, is_response))
        squares = np.where(is_response, rss, old.residuals.sum_of_squares)
        residuals = Residuals(old.residuals.combinations + change, squares, old.residuals.noise)
        return replace(self, qr=QR(old.kept, r, RInverse(plain, old.r_inverse.refined, refined), residuals))

    def _without_aliased(self, raw: Floats) -> Floats:
        """Of all the solutions, the one in which the aliased columns play no part."""
        if not self.kept.all():
            raw = raw - self.null_space @ raw[~self.kept]
            raw[~self.kept] = np.nan
        return raw

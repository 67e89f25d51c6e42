"""Satterthwaite's degrees of freedom: those of the χ² whose spread matches that of an estimated variance v.

    df = 2 / Var(log v) = 1 / (1/m + g'H⁻¹g)

H is the Hessian of the profiled deviance, g the gradient of log v in θ with σ² following θ, and m the divisor of σ².
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from lmcli.core.types import Floats, Unavailable
from lmcli.estimators.covariance import Contrasts, Restrictions
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from lmcli.estimators.mixed.newton import Derivatives, Point


def scaled_gradient(derivatives: Derivatives, function: Callable[[Point], Floats]) -> Floats:
    """H^(-1/2) times the function's gradient. Its variance is twice the sum of their squares, over the first axis."""
    curvatures, directions = derivatives.curvatures
    scaled = directions / np.sqrt(np.maximum(curvatures, derivatives.least_curvature))
    return np.tensordot(scaled.T, derivatives.gradient_of(function), 1)


class Satterthwaite(Frozen):
    label: ClassVar[str] = "classical"
    is_robust: ClassVar[bool] = False

    residual_variance: float
    # m: n, less the coefficients under REML.
    error_df: int
    # (parameters, r, r): `scaled_gradient` of Cov(z)/σ².
    gradients: Floats

    @staticmethod
    def of(derivatives: Derivatives, residual_variance: float) -> Satterthwaite:
        centre = derivatives.centre.profile

        def covariance(point: Point) -> Floats:
            factor = centre.r[:-1, :-1] @ point.profile.r_inverse
            return factor @ factor.T * (point.profile.rss / centre.rss)

        return Satterthwaite(residual_variance, centre.df, scaled_gradient(derivatives, covariance))

    def variances(self, contrasts: Contrasts) -> Floats:
        return self.residual_variance * contrasts.squared_lengths

    def df(self, contrasts: Contrasts) -> Floats:
        lengths = np.where(contrasts.squared_lengths == 0, np.inf, contrasts.squared_lengths)
        return self._df([contrasts.quadratic_forms(matrix) / lengths for matrix in self._matrices])

    def chi_square(self, restrictions: Restrictions) -> float | Unavailable:
        return restrictions.sum_of_squares / self.residual_variance

    def joint_df(self, restrictions: Restrictions) -> float:
        """Fai and Cornelius's: the F has the mean of the t² along the principal axes of Cov(Lb)."""
        axes = np.linalg.svd(restrictions.cov_factor, full_matrices=False)[2]
        each = self._df(list(np.einsum("pai,ai->pa", axes @ self.gradients, axes)))
        if each.min() <= 2:
            return float(each.mean()) if np.ptp(each) < 1e-4 else 2.0
        return 2 + 1 / float(np.mean(1 / (each - 2)))

    @cached_property
    def _matrices(self) -> list[Floats]:
        """The same objects each time, since a predictor converts each one only once."""
        return list(self.gradients)

    def _df(self, gradients: list[Floats]) -> Floats:
        return 1 / (1 / self.error_df + np.square(gradients).sum(axis=0))

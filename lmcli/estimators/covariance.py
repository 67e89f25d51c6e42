"""How uncertain the estimates are.

With b = Fz, as in solution.py, a covariance is that of the r effects z. A linear combination l'b is f'z for f = F'l,
so its variance is f' Cov(z) f. Classical errors have Cov(z) = σ²I. Robust ones have a full matrix M, the meat of the
sandwich F M F'.
"""

from __future__ import annotations

from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from lmcli.core.cholesky import cholesky
from lmcli.core.types import Bools, Floats, Unavailable
from lmcli.frozen import Frozen

# A robust variance this far below the largest one is rounding noise.
_COLLAPSED = 1e-12
# Of a vector's length: a smaller part of it along some direction is rounding noise.
NEGLIGIBLE = 3e-7


class Contrasts(Protocol):
    """Linear combinations of the coefficients, each to be estimated on its own. They may be too many to write out."""

    @property
    def values(self) -> Floats:
        """Each l'b; NaN if it is not estimable."""

    @property
    def squared_lengths(self) -> Floats:
        """Each f'f."""

    def quadratic_forms(self, matrix: Floats) -> Floats:
        """Each f'Mf, for a symmetric (r, r) matrix."""


class Restrictions(Protocol):
    """A joint hypothesis Lb = c, rewritten so that the columns of (LF)' are orthonormal."""

    @property
    def count(self) -> int: ...

    @property
    def directions(self) -> Floats:
        """(r, count): those columns."""

    @property
    def cov_factor(self) -> Floats:
        """(count, r): LF, for L as it was written."""

    @property
    def distances(self) -> Floats:
        """Lb - c."""

    @property
    def sum_of_squares(self) -> float:
        """Of the distances. In least squares it is what the restrictions add to the residual sum of squares."""


class Covariance(Protocol):
    is_robust: ClassVar[bool]

    @property
    def label(self) -> str: ...

    @property
    def residual_variance(self) -> float: ...

    def variances(self, contrasts: Contrasts) -> Floats:
        """NaN where undefined."""

    def df(self, contrasts: Contrasts) -> float | Floats:
        """Of each contrast's t, or one number for all."""

    def chi_square(self, restrictions: Restrictions) -> float | Unavailable:
        """Wald's statistic (Lb - c)'(LVL')⁻¹(Lb - c)."""

    def joint_df(self, restrictions: Restrictions) -> float:
        """The denominator's, for their F."""


class _SameDf(Frozen):
    """The degrees of freedom are the same whatever is tested."""

    residual_variance: float
    # n less the coefficients or, with clusters, their number less 1.
    error_df: int

    def df(self, contrasts: Contrasts) -> int:
        return self.error_df

    def joint_df(self, restrictions: Restrictions) -> int:
        return self.error_df


class Classical(_SameDf):
    label: ClassVar[str] = "classical"
    is_robust: ClassVar[bool] = False

    def variances(self, contrasts: Contrasts) -> Floats:
        return self.residual_variance * contrasts.squared_lengths

    def chi_square(self, restrictions: Restrictions) -> float | Unavailable:
        if self.error_df <= 0:
            return Unavailable("there are no residual degrees of freedom")
        if not self.residual_variance:
            return Unavailable("the fit is exact")
        return restrictions.sum_of_squares / self.residual_variance


class Sandwich(_SameDf):
    is_robust: ClassVar[bool] = True

    label: str
    meat: Floats
    # (r, rows): the rows of Q that have leverage 1. HC2 and HC3 divide by 1 - h, and so are undefined along them.
    unit_leverage_directions: Floats | None = None
    clusters: int | None = None
    lags: int | None = None
    # The factors and absorbed terms that are nested in the clusters.
    nested: tuple[tuple[str, ...], ...] = ()
    # Its negative eigenvalues have been set to 0.
    was_indefinite: bool = False

    def variances(self, contrasts: Contrasts) -> Floats:
        variances = contrasts.quadratic_forms(self.meat)
        undefined = (variances < self._floor * contrasts.squared_lengths) | self.rest_on_one_row(contrasts)
        return np.where(undefined, np.nan, variances)

    def rest_on_one_row(self, contrasts: Contrasts) -> Bools:
        if self._unit_leverage_projector is None:
            return np.zeros(len(contrasts.squared_lengths), dtype=bool)
        return contrasts.quadratic_forms(self._unit_leverage_projector) > NEGLIGIBLE**2 * contrasts.squared_lengths

    def chi_square(self, restrictions: Restrictions) -> float | Unavailable:
        directions, count = restrictions.directions, restrictions.count
        if self.unit_leverage_directions is not None and depends_on(directions.T, self.unit_leverage_directions).any():
            return Unavailable("it depends on a row of leverage 1")
        factor = cholesky(directions.T @ self.meat @ directions, np.full(count, 1e3 * self._floor))
        # The scores of G clusters add up to zero, and so span at most G - 1 directions.
        if self.clusters and (count >= self.clusters or not factor.kept.all()):
            return Unavailable(f"{self.clusters} clusters cannot support it")
        if not factor.kept.all():
            return Unavailable("its robust covariance is singular")
        return float(((restrictions.distances @ factor.r_inverse) ** 2).sum())

    @cached_property
    def _unit_leverage_projector(self) -> Floats | None:
        directions = self.unit_leverage_directions
        return None if directions is None else directions @ directions.T

    @cached_property
    def _floor(self) -> float:
        """Below this, a variance along a unit direction is rounding noise."""
        return _COLLAPSED * max(self.residual_variance, self.meat.diagonal().max(initial=0))


def depends_on(cov_factor: Floats, directions: Floats) -> Bools:
    """Whether each row f has a part along some unit directions, given in columns."""
    return np.linalg.norm(cov_factor @ directions, axis=1) > NEGLIGIBLE * np.linalg.norm(cov_factor, axis=1)

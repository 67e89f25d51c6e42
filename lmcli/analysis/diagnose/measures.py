"""What each row does to a fit, from its residual and leverage alone."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lmcli.core.tails import t_multiplier
from lmcli.core.types import Bools, Floats, Index
from lmcli.estimators.absorbed import absorbed_effects
from lmcli.estimators.rows import one_minus
from lmcli.estimators.solution import Solution
from lmcli.frozen import Frozen

# Of the residual sum of squares: if deleting a row leaves less, the difference is rounding.
_NOTHING_LEFT = 1e-13
# A p-value below this may warn.
SUGGESTIVE = 0.025


class ResidualScale(Frozen):
    """The few numbers of a fit that the measures need."""

    rss: float
    df: int
    rank: int
    # False where absorbed terms allow only a lower bound of it.
    has_leverage: bool = True

    @staticmethod
    def of(solution: Solution) -> ResidualScale:
        df, absorbed = solution.df_residual, absorbed_effects(solution)
        return ResidualScale(solution.rss or np.nan, df, solution.n - df, absorbed.has_leverage if absorbed else True)

    @property
    def sigma(self) -> float:
        return (self.rss / max(self.df, 1)) ** 0.5

    @cached_property
    def outlying(self) -> float:
        """The internally studentized residual at which Bonferroni's test turns suggestive."""
        t = float(t_multiplier(1 - SUGGESTIVE / (self.df + self.rank), self.df - 1))
        return t * (self.df / (self.df - 1 + t**2)) ** 0.5 if self.df > 1 else np.inf


class Measures(Frozen):
    """What is undefined is NaN."""

    scale: ResidualScale
    weighted_residuals: Floats
    leverage: Floats
    # Where random effects take part of the leverage: the rest, which works through the coefficients.
    partial_leverage: Floats | None = None

    def __getitem__(self, rows: Index) -> Measures:
        return Measures(self.scale, self.weighted_residuals[rows], self.leverage[rows], self.coefficient_leverage[rows])

    @property
    def coefficient_leverage(self) -> Floats:
        return self.leverage if self.partial_leverage is None else self.partial_leverage

    @property
    def equivalent_leverage(self) -> Floats:
        """That of a row of least squares with the same pull on the coefficients."""
        if self.partial_leverage is None:
            return self.leverage
        return np.where(self.leverage < 1, self.partial_leverage / (self.one_minus_leverage + self.partial_leverage), 1)

    @cached_property
    def one_minus_leverage(self) -> Floats:
        return one_minus(self.leverage)

    @cached_property
    def standardized(self) -> Floats:
        return self.weighted_residuals / self.scale.sigma

    @cached_property
    def studentized_internal(self) -> Floats:
        return self.standardized / np.sqrt(self.one_minus_leverage)

    @property
    def is_outlier(self) -> Bools:
        return np.abs(self.studentized_internal) > self.scale.outlying

    @cached_property
    def variance_ratio(self) -> Floats:
        """The residual variance without the row, over that with it."""
        left = self.scale.df - self.studentized_internal**2
        return np.where(left > _NOTHING_LEFT * self.scale.df, left, np.nan) / (self.scale.df - 1 or np.nan)

    @cached_property
    def studentized_external(self) -> Floats:
        return self.studentized_internal / np.sqrt(self.variance_ratio)

    @cached_property
    def cooks_distance(self) -> Floats:
        return (
            self.studentized_internal**2
            * self.coefficient_leverage
            / (self.one_minus_leverage * (self.scale.rank or np.nan))
        )

    @property
    def dffits(self) -> Floats:
        return self.studentized_external * np.sqrt(self.leverage / self.one_minus_leverage)

    @property
    def covratio(self) -> Floats:
        return self.variance_ratio**self.scale.rank / one_minus(self.equivalent_leverage)

    def shifts(self, sensitivities: Floats) -> Floats:
        """How far each coefficient falls when the row goes. `sensitivities` is (X'WX)⁻¹x√w for each row."""
        return sensitivities * (self.weighted_residuals / self.one_minus_leverage)

    def dfbetas(self, sensitivities: Floats, unit_errors: Floats) -> Floats:
        """`unit_errors` are the standard errors at σ = 1."""
        norms = np.where(unit_errors > 0, unit_errors, np.nan)
        return sensitivities * (self.studentized_external / np.sqrt(self.one_minus_leverage)) / norms[:, None]


def cook_contour(distance: float, scale: ResidualScale, leverage: Floats) -> Floats:
    """The externally studentized residual at which a row of each leverage has this Cook's distance, if one can."""
    internal = distance * scale.rank * (1 - leverage) / leverage
    return np.sqrt(internal * (scale.df - 1) / np.where(internal < scale.df, scale.df - internal, np.nan))

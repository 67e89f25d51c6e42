"""What each row does to a fit, from its residual and leverage alone."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmcli.core.types import Floats
from lmcli.estimation.fit import Fit
from lmcli.estimation.rows import slack_of

# Of the residual sum of squares: if deleting a row leaves less, the difference is rounding.
_NOTHING_LEFT = 1e-13


@dataclass(frozen=True)
class Scale:
    """The few numbers of a fit that the measures need."""

    rss: float
    df: int
    rank: int

    @staticmethod
    def of(fit: Fit) -> Scale:
        return Scale(fit.rss or np.nan, fit.df_residual, fit.rank)

    @property
    def sigma(self) -> float:
        return (self.rss / max(self.df, 1)) ** 0.5


@dataclass(frozen=True)
class Measures:
    """`errors` are the residuals times the root of the weights. What is undefined is NaN."""

    scale: Scale
    errors: Floats
    leverage: Floats

    @cached_property
    def slack(self) -> Floats:
        return slack_of(self.leverage)

    @cached_property
    def standardized(self) -> Floats:
        return self.errors / self.scale.sigma

    @cached_property
    def studentized_internal(self) -> Floats:
        return self.standardized / np.sqrt(self.slack)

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
        return self.studentized_internal**2 * self.leverage / (self.slack * (self.scale.rank or np.nan))

    @property
    def dffits(self) -> Floats:
        return self.studentized_external * np.sqrt(self.leverage / self.slack)

    @property
    def covratio(self) -> Floats:
        return self.variance_ratio**self.scale.rank / self.slack

    def shifts(self, loaded: Floats) -> Floats:
        """How far each coefficient falls when the row goes. `loaded` is loadings @ the rows of Q."""
        return loaded * (self.errors / self.slack)

    def dfbetas(self, loaded: Floats, loading_norms: Floats) -> Floats:
        norms = np.where(loading_norms > 0, loading_norms, np.nan)
        return loaded * (self.studentized_external / np.sqrt(self.slack)) / norms[:, None]

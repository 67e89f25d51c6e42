"""Linear combinations Lb of the coefficients, with their standard errors, t tests and intervals."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lmcli.core.tails import t_multiplier, t_p_value
from lmcli.core.types import Floats, Ints
from lmcli.estimators.covariance import Contrasts, Covariance
from lmcli.estimators.model import FittedModel
from lmcli.estimators.solution import Solution
from lmcli.frozen import Frozen


class Estimates(Frozen):
    estimate: Floats
    std_error: Floats
    df: float | Floats

    @cached_property
    def t(self) -> Floats:
        return self.estimate / np.where(self.std_error > 0, self.std_error, np.nan)

    @property
    def p_value(self) -> Floats:
        return t_p_value(self.t, self.df)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        margin = t_multiplier(level, self.df) * self.std_error
        return self.estimate - margin, self.estimate + margin


def estimate(contrasts: Contrasts, covariance: Covariance) -> Estimates:
    errors = np.where(np.isnan(contrasts.values), np.nan, np.sqrt(covariance.variances(contrasts)))
    return Estimates(contrasts.values, errors, covariance.df(contrasts))


def coefficients(model: FittedModel) -> Estimates:
    return estimate(ContrastMatrix.identity(model.solution), model.covariance)


class ContrastMatrix(Frozen):
    """Contrasts written out, one in each row: Lb and LF."""

    values: Floats
    cov_factor: Floats

    @staticmethod
    def identity(solution: Solution) -> ContrastMatrix:
        """The coefficients themselves."""
        return ContrastMatrix(solution.estimates, solution.cov_factor)

    @staticmethod
    def of(matrix: Floats, solution: Solution) -> ContrastMatrix:
        """L has a column for each coefficient, and zeros for the aliased ones."""
        used = matrix.any(axis=0)
        return ContrastMatrix(matrix[:, used] @ solution.estimates[used], matrix[:, used] @ solution.cov_factor[used])

    @cached_property
    def squared_lengths(self) -> Floats:
        return np.einsum("ij,ij->i", self.cov_factor, self.cov_factor)

    def quadratic_forms(self, matrix: Floats) -> Floats:
        return np.einsum("ij,ij->i", self.cov_factor @ matrix, self.cov_factor)


class Differences(Frozen):
    """Between rows of a contrast matrix. A thousand rows make half a million pairs, so these are never written out."""

    values: Floats
    cov_factor: Floats
    later: Ints
    earlier: Ints

    @cached_property
    def squared_lengths(self) -> Floats:
        return np.maximum(self._of_pairs(self.cov_factor @ self.cov_factor.T), 0)

    def quadratic_forms(self, matrix: Floats) -> Floats:
        return self._of_pairs(self.cov_factor @ matrix @ self.cov_factor.T)

    def _of_pairs(self, products: Floats) -> Floats:
        a, b = self.later, self.earlier
        return products[a, a] + products[b, b] - 2 * products[a, b]

"""Ordinary and weighted least squares."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lmcli.core.outcomes import Outcomes
from lmcli.design.study import Study
from lmcli.estimators.absorbed import absorbed_effects
from lmcli.estimators.covariance import Classical, Covariance
from lmcli.estimators.likelihood import Likelihood
from lmcli.estimators.model import FittedModel
from lmcli.estimators.rows import RowModel
from lmcli.estimators.solution import Solution
from lmcli.estimators.sums_of_squares import SumsOfSquares
from lmcli.frozen import Frozen


class OLS(Frozen):
    solution: Solution
    squares: SumsOfSquares
    covariance: Covariance
    # It changes only σ and the likelihood.
    method: str

    @staticmethod
    def of(solution: Solution, method: str = "ols") -> OLS:
        return OLS(solution, squares_of(solution), Classical(solution.residual_variance, solution.df_residual), method)

    @property
    def sigma(self) -> float:
        variance, solution = self.solution.residual_variance, self.solution
        return math.sqrt(variance * solution.df_residual / solution.n if self.method == "ml" else variance)

    @property
    def likelihood(self) -> Likelihood:
        solution = self.solution
        if self.method != "reml":
            return Likelihood.gaussian(
                solution.rss, solution.n - solution.df_residual, solution.n, solution.sums.log_weights
            )
        log_det_r = float(np.log(np.abs(solution.r[:, solution.kept].diagonal())).sum())
        residuals = Likelihood.gaussian(solution.rss, solution.rank, solution.df_residual, solution.sums.log_weights)
        return residuals.plus(-log_det_r)

    def row_model(self) -> RowModel:
        return RowModel.of(self.solution)

    def with_covariance(self, covariance: Covariance) -> OLS:
        return replace(self, covariance=covariance)


def squares_of(solution: Solution) -> SumsOfSquares:
    """What absorbed terms explain counts as explained."""
    explained, df_model, rounding = solution.explained, solution.df_model, solution.noise**2
    if absorbed := absorbed_effects(solution):
        explained, df_model = explained + absorbed.explained, solution.n - solution.df_residual - 1
    is_constant = solution.is_exact and explained <= rounding
    return SumsOfSquares(explained, solution.rss, df_model, solution.df_residual, rounding, is_constant)


def ols(study: Study, solutions: Outcomes[Sequence[Solution]]) -> Outcomes[Sequence[FittedModel]]:
    return solutions.then(lambda _, its: [OLS.of(solution, study.spec.method or "ols") for solution in its])

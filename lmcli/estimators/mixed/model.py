"""A fitted mixed or generalized least-squares model."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lmcli.core.types import Floats, Ints
from lmcli.data.dictionary import Dictionary
from lmcli.estimators.likelihood import Likelihood
from lmcli.estimators.mixed.columns import ModelColumns
from lmcli.estimators.mixed.deviance import Deviance
from lmcli.estimators.mixed.held_rows import Holding, Part, RowCollector
from lmcli.estimators.mixed.level_effects import LevelEffects
from lmcli.estimators.mixed.level_predictor import LevelPredictor, RandomPart
from lmcli.estimators.mixed.newton import Derivatives, Point
from lmcli.estimators.mixed.satterthwaite import Satterthwaite
from lmcli.estimators.mixed.spread import Spread
from lmcli.estimators.mixed.variances import Variances
from lmcli.estimators.ols import OLS
from lmcli.estimators.solution import Solution
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from lmcli.estimators.mixed.conditional import ConditionalRows
    from lmcli.estimators.mixed.random_effects import RandomEffects


class MixedModel(Frozen):
    least_squares: Solution
    method: str
    columns: ModelColumns
    levels: list[Dictionary]
    deviance: Deviance
    point: Point
    derivatives: Derivatives

    @cached_property
    def solution(self) -> Solution:
        """The regression of e on Q under V⁻¹ is what least squares lacks."""
        ols, profile = self.least_squares, self.point.profile
        return ols.corrected(profile.r[:-1, :-1], ols.rss**0.5 * profile.shift, ols.rss * profile.rss)

    @cached_property
    def covariance(self) -> Satterthwaite:
        return Satterthwaite.of(self.derivatives, self.solution.rss / self.point.profile.df)

    @cached_property
    def variances(self) -> Variances:
        return Variances(self.deviance, self.point, self.derivatives, self.least_squares, self.columns.groupings)

    @property
    def sigma(self) -> float:
        return self.variances.sigma(self.point)

    @property
    def spread(self) -> Spread:
        return self.variances.spread(self.point)

    @property
    def likelihood(self) -> Likelihood:
        """For BIC under REML, lme4 counts the rows, and nlme the rows less the coefficients."""
        ols, size = OLS.of(self.least_squares, self.method).likelihood, len(self.derivatives.hessian)
        n = self.solution.n if self.levels else ols.n
        return Likelihood(ols.log - self.point.deviance / 2, ols.parameters + size, n)

    @cached_property
    def from_ols(self) -> Floats:
        """From A = [Q e] of least squares to this model's Q and residuals."""
        profile, length = self.point.profile, self.least_squares.rss**0.5
        shift = -length * profile.shift[:, None]
        return np.block([[profile.r_inverse, shift], [np.zeros(shift.T.shape), length]])

    @cached_property
    def factors(self) -> list[Floats]:
        """Each grouping's Λ."""
        return self.deviance.random.factors(self.deviance.split(self.point.theta)[1])

    def conditional(self, values: Floats, codes: list[Ints]) -> tuple[Floats, csr_array | None]:
        """Some rows of this model's Q and residuals, less what the levels explain; and their rows of Z."""
        *z, a = self.columns.parts(values)
        if not z:
            return self.from_ols.T @ a, None
        rows = self.random_effects.rows(z, codes)
        return self.from_ols.T @ a - (rows @ self.random_effects.modes).T, rows

    @property
    def holding(self) -> Holding | None:
        return self.deviance.errors.rows.holding if self.deviance.errors else None

    def conditional_rows(self, collector: RowCollector, parts: list[Part], holding: Holding) -> ConditionalRows:
        from lmcli.estimators.mixed.conditional import ConditionalRows

        return ConditionalRows(self, collector.held(parts, holding, self.levels))

    def level_effects(self) -> list[LevelEffects]:
        sigma = self.covariance.residual_variance**0.5
        return [
            LevelEffects(
                block,
                self.columns.groupings[block.grouping],
                self.levels[block.grouping],
                self.factors[block.grouping][block.columns, block.columns],
                sigma,
                *self.random_effects.by_level(block.grouping, block.columns),
            )
            for block in self.deviance.random.blocks
        ]

    def level_predictor(self) -> LevelPredictor | None:
        columns = (z.T for z in self.columns.parts(self.columns.matrix.T))
        parts = list(map(RandomPart, self.columns.groupings, self.levels, columns, self.factors))
        return LevelPredictor(parts, self.random_effects) if parts else None

    @cached_property
    def random_effects(self) -> RandomEffects:
        from lmcli.estimators.mixed.random_effects import RandomEffects  # a plain report needs no sparse matrices

        elimination, _ = self.deviance.whitened(self.deviance.split(self.point.theta)[0])
        return RandomEffects.of(elimination, self.factors, self.from_ols)

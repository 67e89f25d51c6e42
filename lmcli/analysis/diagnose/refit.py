"""A model fitted to the sample in memory, by least squares on its whitened rows.

With J the Jacobian of the whitening and of any transform of the response, the deviance n log(RSS/n) - 2 log J is on
the scale of y, so any two refits compare.
"""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np
from msgspec import field
from msgspec.structs import replace

from lmcli.analysis.diagnose.checks import Checks
from lmcli.analysis.diagnose.curvature import CurvatureTerm, next_power
from lmcli.analysis.diagnose.interactions import Interaction, best_interaction
from lmcli.analysis.diagnose.least_squares import LeastSquares
from lmcli.analysis.diagnose.measures import Measures, ResidualScale
from lmcli.analysis.diagnose.residual_sums import (
    CurvatureSums,
    LaggedSums,
    MomentSums,
    ResidualSums,
    added_columns,
    outlier_sums,
)
from lmcli.analysis.diagnose.rounding import is_rounding
from lmcli.analysis.diagnose.row_set import notable
from lmcli.analysis.diagnose.sample import Sample
from lmcli.analysis.diagnose.whitening import RandomPart, Whitening
from lmcli.core.types import Bools, Floats, Index, Ints
from lmcli.estimators.projection import ProjectedRows
from lmcli.estimators.rows import rounded_to_one
from lmcli.formula.terms import Formula
from lmcli.frozen import Frozen

# Of the response's sum of squares: residuals below this are the arithmetic's.
_EXACT = 1e-22


class Refit(Frozen, eq=False):
    sample: Sample
    formula: Formula
    # The next three have a value for each row of the sample. The offset holds whatever is not refitted.
    offset: Floats
    log_jacobians: Floats
    sds: Floats
    omitted: Ints = field(default_factory=lambda: np.zeros(0, dtype=int))
    rho: float = 0.0
    parts: tuple[RandomPart, ...] = ()
    # Coefficients that the offset or absorbed terms stand for.
    held_rank: int = 0

    @staticmethod
    def of(sample: Sample) -> Refit:
        """The user's own model, but for its random effects and the structure of its errors."""
        rows, formula, zeros = sample.rows, sample.formula, np.zeros(len(sample))
        offset = sum(map(sample.values, formula.offsets), zeros)
        if sample.held or (sample.has_levels and not sample.refits_levels):
            offset = sample.values(formula.response) - rows.residuals - sample.fitted_by_terms
        elif not formula.absorbed:
            return Refit(sample, formula, offset, zeros, np.ones(len(sample)))
        fit = Refit(sample, formula, offset, zeros, np.ones(len(sample)))
        return replace(fit, held_rank=max(round(np.nansum(rows.leverage)) - fit.rank, 0))

    @cached_property
    def used(self) -> Ints:
        return np.delete(np.arange(len(self.sample)), self.omitted)

    @property
    def _index(self) -> Index:
        return self.used if len(self.omitted) else slice(None)

    @property
    def n(self) -> int:
        return len(self.sample) - len(self.omitted)

    def without(self, rows: Ints) -> Refit:
        """`rows` are positions in the sample."""
        return replace(self, omitted=np.union1d(self.omitted, rows).astype(int))

    def of_used(self, values: np.ndarray) -> np.ndarray:
        return values[..., self._index]

    @cached_property
    def root_weights(self) -> Floats:
        return self.of_used(self.sample.rows.root_weights / self.sds)

    @property
    def mixes_rows(self) -> bool:
        """Whether a row's error shows in the residuals of its neighbours or its level."""
        return bool(self.rho or self.sample.has_levels or self.parts)

    @cached_property
    def follows(self) -> Bools:
        """For each row used but the first, whether the row before is its neighbour."""
        periods = self.sample.periods
        return np.ones(self.n - 1, dtype=bool) if periods is None else np.abs(np.diff(self.of_used(periods)) - 1) < 1e-9

    @cached_property
    def _whitening(self) -> Whitening:
        parts = [part.of_rows(self._index) for part in self.parts]
        absorbed = (
            list(self.of_used(self.sample.rows.level_keys))
            if self.formula.absorbed and self.sample.refits_levels
            else []
        )
        return Whitening(self.root_weights, self.rho, self.follows, parts, absorbed)

    def whitened(self, values: Floats) -> Floats:
        """From values for the whole sample."""
        return self._whitening(self.of_used(values))

    @cached_property
    def _target(self) -> Floats:
        y = self.sample.values(self.formula.response) - self.offset
        return y - self.of_used(y).mean() if self.sample.has_constant else y

    @cached_property
    def _y(self) -> Floats:
        return self.whitened(self._target)

    @cached_property
    def _solver(self) -> LeastSquares:
        return LeastSquares(self.whitened(self.sample.matrix(self.formula)), float((self.root_weights**2).sum()))

    @cached_property
    def _coefficients(self) -> Floats:
        return self._solver.coefficients(self._y)

    @property
    def rank(self) -> int:
        return int(self._solver.kept.sum())

    @property
    def df(self) -> int:
        return self.n - self.rank - self.held_rank

    @cached_property
    def residuals(self) -> Floats:
        """Whitened."""
        return self._solver.left(self._y, self._coefficients)

    @cached_property
    def errors(self) -> Floats:
        """The response less its fitted value in every row of the sample, used or not."""
        return self._target - self._coefficients @ self.sample.matrix(self.formula)

    @property
    def fitted(self) -> Floats:
        return self.sample.values(self.formula.response) - self.errors

    @cached_property
    def rss(self) -> float:
        return max(float(self.residuals @ self.residuals), _EXACT * float(self._y @ self._y), 1e-300)

    @cached_property
    def is_exact(self) -> bool:
        unexplained = self.rss / (float(self._y @ self._y) or self.rss)
        response = self.of_used(self.sample.values(self.formula.response))
        return (
            self.df < 2
            or unexplained <= 2 * _EXACT
            or is_rounding(unexplained, self.residuals / self.root_weights, response)
        )

    @cached_property
    def bic(self) -> float:
        """Up to a constant, and with no charge for the parameters of the errors."""
        log_jacobian = self.of_used(self.log_jacobians - np.log(self.sds)).sum()
        log_jacobian += self._whitening.log_jacobian
        return self.n * math.log(self.rss / self.n) - 2 * float(log_jacobian) + self.rank * math.log(self.n)

    @property
    def q(self) -> ProjectedRows:
        return ProjectedRows(self._solver.q)

    @cached_property
    def _conditional_q(self) -> Floats:
        return self._whitening.conditional(self._solver.q)

    @cached_property
    def measures(self) -> Measures:
        """Conditional on any levels' effects."""
        own, scale = (self._conditional_q**2).sum(axis=0), ResidualScale(self.rss, self.df, self.rank + self.held_rank)
        leverage = rounded_to_one(own + self._whitening.level_leverage)
        return Measures(scale, self._whitening.conditional(self.residuals), leverage, own)

    @cached_property
    def notable(self) -> Ints:
        """Positions among the rows used."""
        return notable(self.measures, 0)

    @cached_property
    def interaction(self) -> Interaction | None:
        return best_interaction(
            self.sample, self.formula, self.whitened, self.q.dense, self.residuals, self.measures.scale
        )

    @cached_property
    def checks(self) -> Checks:
        measures, sample, kept = self.measures, self.sample, self._solver.kept
        terms = sample.refitted(self.formula)
        is_numeric = [not all(isinstance(sample.part(node), str) for node in term.parts) for term in terms]
        is_slope = np.repeat([False, *is_numeric], [sample.has_constant, *map(sample.width, terms)])
        is_plain = not (self.formula.has_variances or self.formula.absorbed)
        return Checks(
            self._sums,
            None,
            measures[self.notable],
            self._conditional_q[:, self.notable],
            measures.studentized_internal,
            self.interaction.test if is_plain and not self.is_exact and self.interaction else None,
            self._solver.cov_factor,
            is_slope[kept],
            np.flatnonzero(kept) < sample.has_constant,
            "the fit is exact" * self.is_exact,
            seeks_sets=is_plain,
        )

    @property
    def _sums(self) -> ResidualSums:
        sample, e = self.sample, self.residuals / self.measures.scale.sigma
        values = np.array([self.of_used(sample.values(x)) for x in sample.variables(self.formula)])
        fitted = self.of_used(self.fitted - sum(map(sample.values, self.formula.offsets)))
        fitted = (fitted - fitted.mean()) / (fitted.std() if fitted.std() > 1e-9 * np.abs(fitted).max() else np.inf)
        terms, plain = self._curvature_terms(values), ProjectedRows(self.of_used(sample.matrix(self.formula)))
        sizes = np.nan_to_num(self.measures.studentized_internal) if self.formula.has_variances else e
        return ResidualSums(
            CurvatureSums.of_columns(self.q, terms, self._whitening(added_columns(terms, values, fitted)), e),
            MomentSums.of_columns(plain, sizes, fitted, is_orthonormal=False),
            LaggedSums.of(self.q, e, self.follows) if sample.has_neighbours else None,
            *outlier_sums(self.measures),
        )

    def _curvature_terms(self, values: Floats) -> list[CurvatureTerm]:
        sample, covariates = self.sample, self.sample.variables(self.formula)
        parts = (sample.part(term.parts[0]) for term in sample.refitted(self.formula) if len(term.parts) == 1)
        in_model = {tuple(map(covariates.index, each)) for part in parts if not isinstance(part, str) for each in part}
        return [
            next_power(variable, at, x.mean(), x.std(), in_model, sample.has_constant)
            for at, (variable, x) in enumerate(zip(covariates, values))
        ]

"""Standard errors, intervals and tests under one choice of covariance."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmcli.core.cholesky import cholesky
from lmcli.core.tails import f_p_value, t_multiplier, t_p_value
from lmcli.core.types import Bools, Floats, Ints, Unavailable
from lmcli.estimation.fit import Fit
from lmcli.formula.hypothesis import Hypothesis

# A robust variance this far below the largest one is rounding noise.
_COLLAPSED = 1e-12
_NEGLIGIBLE = 3e-7


@dataclass(frozen=True)
class Covariance:
    """Of the effects. Without a matrix, it is the classical one: the residual variance times the identity."""

    label: str
    df: int
    matrix: Floats | None = None
    # The directions of rows of leverage 1, along which HC2 and HC3 are undefined.
    blind: Floats | None = None
    clusters: int | None = None
    lags: int | None = None

    @cached_property
    def blind_projector(self) -> Floats | None:
        return None if self.blind is None else self.blind @ self.blind.T

    def errors(self, variance: float, lengths: Floats, form: Callable[[Floats], Floats]) -> Floats:
        """Standard errors of some vectors times the effects, given their squared lengths and `form`, v'Mv."""
        if self.matrix is None:
            return np.sqrt(variance * lengths)
        variances = form(self.matrix)
        undefined = variances < self.floor(variance) * lengths
        if self.blind_projector is not None:
            undefined |= form(self.blind_projector) > _NEGLIGIBLE**2 * lengths
        return np.sqrt(np.where(undefined, np.nan, variances))

    def floor(self, variance: float) -> float:
        """Below this, a variance along a unit direction is rounding noise."""
        return _COLLAPSED * max(variance, 0 if self.matrix is None else self.matrix.diagonal().max(initial=0))


@dataclass(frozen=True)
class FTest:
    statistic: float
    df: tuple[int, float]

    @property
    def p_value(self) -> float:
        return f_p_value(self.statistic, *self.df)


Test = FTest | Unavailable


@dataclass(frozen=True)
class Estimates:
    estimate: Floats
    std_error: Floats
    df: int

    @cached_property
    def t(self) -> Floats:
        return self.estimate / np.where(self.std_error > 0, self.std_error, np.nan)

    @property
    def p_value(self) -> Floats:
        return t_p_value(self.t, self.df)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        reach = t_multiplier(level, self.df) * self.std_error
        return self.estimate - reach, self.estimate + reach


@dataclass(frozen=True)
class Inference:
    fit: Fit
    covariance: Covariance

    @staticmethod
    def classical(fit: Fit) -> Inference:
        return Inference(fit, Covariance("classical", fit.df_residual))

    @cached_property
    def coefficients(self) -> Estimates:
        errors = np.where(self.fit.kept, self.std_errors(self.fit.loadings), np.nan)
        return Estimates(self.fit.estimates, errors, self.covariance.df)

    def std_errors(self, loadings: Floats) -> Floats:
        """Of each row of loadings times the effects; NaN where that is undefined."""

        def form(matrix: Floats) -> Floats:
            return np.einsum("ij,ij->i", loadings @ matrix, loadings)

        return self.covariance.errors(self.fit.variance, np.einsum("ij,ij->i", loadings, loadings), form)

    def difference_errors(self, loadings: Floats) -> Floats:
        """The standard error of each row of loadings less each other."""
        loadings = loadings - loadings[0]

        def squared_distances(products: Floats) -> Floats:
            return np.maximum(products.diagonal() + products.diagonal()[:, None] - 2 * products, 0)

        lengths = squared_distances(loadings @ loadings.T)
        return self.covariance.errors(
            self.fit.variance, lengths, lambda matrix: squared_distances(loadings @ matrix @ loadings.T)
        )

    def rests_on_one_row(self, loadings: Floats) -> Bools:
        return depends_on(loadings, self.covariance.blind)

    def overall(self) -> Test:
        fit = self.fit
        if self.covariance.matrix is None:
            return self.from_sum_of_squares(fit.explained, fit.df_model)
        return self.of_zero(np.eye(fit.rank) if fit.constant is None else complement(fit.constant[:, None]))

    def of_zero(self, directions: Floats) -> Test:
        """That the target has no part along some orthonormal directions, given in columns."""
        return self.wald(directions, self.fit.effects @ directions)

    def of_hypothesis(self, hypothesis: Hypothesis) -> tuple[Test, float]:
        """With the signed t of a single restriction."""
        fit, values = self.fit, hypothesis.values
        if absent := [name for name in hypothesis.names if name not in fit.design.names]:
            return Unavailable(f"this group has no coefficient {absent[0]}"), math.nan
        weights = np.zeros((len(values), len(fit.design)))
        weights[:, list(map(fit.design.names.index, hypothesis.names))] = hypothesis.weights
        if weights[:, ~fit.kept].any():
            return Unavailable("it involves an aliased coefficient"), math.nan
        needed = cholesky(weights @ weights.T, 1e-14 * (weights**2).sum(axis=1)).strong
        solution = np.linalg.lstsq(weights[needed], values[needed], rcond=None)[0]
        if not np.allclose(weights @ solution, values, rtol=1e-9, atol=1e-9 * np.abs(values).max()):
            return Unavailable("its restrictions contradict each other"), math.nan
        weights = weights[needed][:, fit.kept]
        gaps = weights @ fit.estimates[fit.kept] - values[needed]
        directions, triangle = np.linalg.qr((weights @ fit.loadings[fit.kept]).T)
        test = self.wald(directions, np.linalg.solve(triangle.T, gaps))
        if isinstance(test, Unavailable) or len(gaps) > 1:
            return test, math.nan
        return test, math.copysign(math.sqrt(test.statistic), gaps[0])

    def from_sum_of_squares(self, sum_of_squares: float, df: int) -> Test:
        """The classical test."""
        return self._obstacle(df) or FTest(sum_of_squares / df / self.fit.variance, (df, self.fit.df_residual))

    def wald(self, directions: Floats, gaps: Floats) -> Test:
        matrix, count = self.covariance.matrix, len(gaps)
        if matrix is None or not count:
            return self.from_sum_of_squares(float(gaps @ gaps), count)
        if self.rests_on_one_row(directions.T).any():
            return Unavailable("it depends on a row of leverage 1")
        triangle = cholesky(directions.T @ matrix @ directions, np.full(count, 1e3 * self._floor))
        if not triangle.strong.all() or count > self.covariance.df + self.fit.rank * (self.covariance.clusters is None):
            few = f"{self.covariance.clusters} clusters cannot support it" if self.covariance.clusters else ""
            return Unavailable(few or "its robust covariance is singular")
        return FTest(float(((gaps @ triangle.inverse) ** 2).mean()), (count, self.covariance.df))

    def _obstacle(self, df: int) -> Unavailable | None:
        if not df:
            return Unavailable("there is nothing to test")
        if self.fit.df_residual <= 0:
            return Unavailable("there are no residual degrees of freedom")
        return Unavailable("the fit is exact") if self.fit.is_exact else None

    @cached_property
    def _floor(self) -> float:
        return self.covariance.floor(self.fit.variance)


def depends_on(loadings: Floats, directions: Floats | None) -> Bools:
    """Whether each row of loadings has a part along some unit directions, given in columns."""
    if directions is None:
        return np.zeros(len(loadings), dtype=bool)
    return np.linalg.norm(loadings @ directions, axis=1) > _NEGLIGIBLE * np.linalg.norm(loadings, axis=1)


def complement(directions: Floats) -> Floats:
    """Orthonormal columns for all that the independent columns given do not span."""
    return np.linalg.qr(directions, mode="complete")[0][:, directions.shape[1] :]


def added_directions(fit: Fit, tested: Ints, absent: Ints | None = None) -> Floats:
    """What the `tested` columns add to the span of all the others but the `absent` ones."""
    beyond = np.zeros((fit.rank, 0)) if absent is None else _lost_without(fit, absent)
    lost = _lost_without(fit, tested if absent is None else np.union1d(tested, absent))
    return lost @ complement(lost.T @ beyond) if beyond.shape[1] else lost


def _lost_without(fit: Fit, columns: Ints) -> Floats:
    """Orthonormal directions that the span loses when some raw columns are dropped."""
    dropped = np.zeros(len(fit.design), dtype=bool)
    dropped[columns] = True
    # Raw coefficients of powers are nearly parallel. Where nothing that stays was built on what is
    # dropped, the working ones span the same directions and are not.
    raw = not fit.design.is_closed(dropped)
    rows = (fit.loadings if raw else fit.whitener)[dropped & fit.kept]
    null = (fit.raw_null_vectors if raw else fit.null_vectors)[:, ~dropped[~fit.kept]]
    if null.size and len(rows):
        # An aliased column that stays takes the place of a dropped one that it depends on.
        sizes = np.linalg.norm(fit.coordinates, axis=0).clip(1e-300)
        shares = (null * sizes[:, None] / sizes[~fit.kept & ~dropped])[dropped & fit.kept]
        left, singular, _ = np.linalg.svd(shares)
        rows = left[:, (singular > _NEGLIGIBLE).sum() :].T @ (rows * sizes[dropped & fit.kept, None])
    directions = np.zeros(rows.T.shape)
    # Coordinates that no row touches stay exactly zero: the intercept's may be huge.
    touched = np.flatnonzero(rows.any(axis=0))
    directions[touched] = np.eye(len(rows)) if len(touched) == len(rows) else np.linalg.qr(rows[:, touched].T)[0]
    return directions

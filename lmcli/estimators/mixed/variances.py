"""The variance parameters as users read them, with their intervals.

Standard errors come from the Hessian, by the delta method. A correlation's interval is normal in Fisher's z. A
variance v is taken to be a scaled χ² on ν degrees of freedom, less a constant, as a mean square less the residuals' is:

    v + τ (ν/χ² - 1)        τ = se(v) √(ν/2)

For a random term ν counts the levels, less the fixed columns that compete for them. The bounds stay finite at v = 0.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from lmcli.core.tails import chi2_quantile, normal_quantile
from lmcli.core.types import Floats
from lmcli.design.recipe import Grouping
from lmcli.estimators.mixed.deviance import Deviance
from lmcli.estimators.mixed.elimination import LevelProducts
from lmcli.estimators.mixed.identification import Relations
from lmcli.estimators.mixed.newton import Derivatives, Point
from lmcli.estimators.mixed.random_structure import Block
from lmcli.estimators.mixed.satterthwaite import scaled_gradient
from lmcli.estimators.mixed.spread import Spread
from lmcli.estimators.solution import Solution
from lmcli.formula.terms import Formula
from lmcli.frozen import Frozen


class Variance(Frozen):
    variance: float
    # τ and ν
    scale: float
    df: float

    @property
    def estimate(self) -> float:
        """The SD, which the interval is of too."""
        return self.variance**0.5

    def interval(self, level: float) -> list[float]:
        quantiles = chi2_quantile(np.array([1 + level, 1 - level]) / 2, self.df)
        with np.errstate(divide="ignore", over="ignore"):
            return np.sqrt(np.maximum(self.variance + self.scale * (self.df / quantiles - 1), 0)).tolist()


class Normal(Frozen):
    """An estimate that is normal on some scale."""

    value: float
    std_error: float
    back: Callable[[float], float] = float

    @property
    def estimate(self) -> float:
        return self.back(self.value)

    def interval(self, level: float) -> list[float]:
        ends = self.value + self.std_error * normal_quantile(np.array([1 - level, 1 + level]) / 2)
        return sorted(map(self.back, ends.tolist()))


class Component(NamedTuple):
    block: Block
    name: str
    variance: Variance
    # Of the variance that the fixed terms leave. It is NaN but for an intercept that has no slopes.
    share: float


class Variances:
    def __init__(
        self, deviance: Deviance, point: Point, derivatives: Derivatives, ols: Solution, groupings: list[Grouping]
    ) -> None:
        self._deviance, self._point, self._derivatives, self._ols = deviance, point, derivatives, ols
        self._of_errors, of_random = deviance.split(point.theta)
        self._products, self._terms = deviance.whitened(self._of_errors)[0].products, deviance.random.split(of_random)
        self.relations = Relations.of(groupings, self._products, ols.n)

    @property
    def entries(self) -> set[tuple[frozenset[str], frozenset[str]]]:
        """The random effects' variances and covariances that are estimated, by their grouping and columns."""
        return {
            (frozenset(block.term.grouping), frozenset((name, other)))
            for block, _ in self._terms
            for name in block.names
            for other in (block.names if block.term.correlated else [name])
        }

    @cached_property
    def simpler(self) -> Formula | None:
        """Where some covariance is singular, the formula without its needless parts."""
        formula, kept = self._ols.design.formula, tuple(block.simpler(own) for block, own in self._terms)
        return None if kept == formula.random else replace(formula, random=tuple(dict.fromkeys(filter(None, kept))))

    @cached_property
    def _unexplained(self) -> tuple[list[float], float]:
        """Each random term's part in the variance of a row, averaged over the rows; and the sum with the errors'."""
        errors, sigma_squared = self._deviance.errors, self.sigma_squared(self._point)
        parts = [sigma_squared * float((block.factor(own) ** 2).sum()) / self._ols.n for block, own in self._terms]
        return parts, sum(parts) + sigma_squared * (errors.mean_variance(self._of_errors) if errors else 1)

    @property
    def r_squared(self) -> tuple[float, float]:
        """Nakagawa's marginal and conditional R², with Johnson's mean variance of random slopes."""
        ols, (parts, unexplained) = self._ols, self._unexplained
        if not parts:
            return np.nan, np.nan
        fitted = ols.effects + ols.rss**0.5 * self._point.profile.shift
        if ols.constant is None:
            total = ols.projections([ols.design.constant_column])[:, 0] @ fitted
            squares = fitted @ fitted - total**2 / ols.sums.total_weight
        else:
            squares = ((fitted - ols.constant * (ols.constant @ fitted)) ** 2).sum() * bool(ols.df_model)
        fixed = float(squares) / (ols.n - 1)
        return fixed / (fixed + unexplained), (fixed + sum(parts)) / (fixed + unexplained)

    def sigma_squared(self, point: Point) -> float:
        """The search's own."""
        return self._ols.rss * point.profile.rss / point.profile.df

    def sigma(self, point: Point) -> float:
        """The SD of the first level or time, or where the covariate of a power is 1."""
        return self.sigma_squared(point) ** 0.5 * self.spread(point).at_one

    def spread(self, point: Point) -> Spread:
        errors = self._deviance.errors
        return errors.spread(self._deviance.split(point.theta)[0]) if errors else Spread()

    @property
    def error_labels(self) -> list[str]:
        return [part.label for part in self._deviance.errors.parts] if self._deviance.errors else []

    def _raw_factors(self, point: Point) -> list[Floats]:
        split = self._deviance.random.split(self._deviance.split(point.theta)[1])
        return [self.sigma_squared(point) ** 0.5 * block.raw_factor(own) for block, own in split]

    def _with_errors(self, function: Callable[[Point], Floats], are_variances: bool) -> tuple[Floats, Floats]:
        values = function(self._point)
        halves = (scaled_gradient(self._derivatives, function) ** 2).sum(axis=0)
        return values, np.sqrt(2 * (halves + are_variances * values**2 / self._point.profile.df))

    def components(self) -> list[Component]:
        random, (parts, unexplained), found = self._deviance.random, self._unexplained, []
        for at, (block, unit) in enumerate(random.split(random.uniform(1.0))):
            variances, errors = self._with_errors(partial(self._raw_variances, at), are_variances=True)
            df, size = _between_df(self._products, block)
            # That of one level's own estimate. At the boundary, the delta method would leave no uncertainty.
            noises = self.sigma_squared(self._point) * (block.raw_factor(unit) ** 2).sum(axis=1) / size
            scales = np.maximum(errors * (df / 2) ** 0.5, variances + noises)
            share = np.nan if block.term.terms else parts[at] / unexplained
            found += [
                Component(block, name, Variance(variance, scale, df), share)
                for name, variance, scale in zip(block.names, variances.tolist(), scales.tolist())
            ]
        return found

    def _raw_variances(self, at: int, point: Point) -> Floats:
        return (self._raw_factors(point)[at] ** 2).sum(axis=1)

    def correlations(self) -> list[tuple[Block, str, str, float]]:
        found = []
        for block, factor in zip(self._deviance.random.blocks, self._raw_factors(self._point)):
            lengths = np.linalg.norm(factor, axis=1, keepdims=True)
            rows = zip(block.names, factor / np.where(lengths > 0, lengths, np.nan))
            pairs = combinations(rows, 2) if block.term.correlated else ()
            found += [(block, name, other, float(np.clip(a @ b, -1, 1))) for (name, a), (other, b) in pairs]
        return found

    def error_parameters(self) -> Iterator[tuple[str, Variance | Normal]]:
        spread = self.spread(self._point)
        if names := [f"sd[{level}]" for levels in spread.by_level.values() for level in levels]:
            for name, value, error in zip(names, *self._with_errors(self._level_variances, are_variances=True)):
                yield name, Variance(float(value), float(value), 2 * (value / error) ** 2)
        if spread.power is not None:
            power = self._with_errors(lambda point: np.array([self.spread(point).power]), are_variances=False)
            yield "power", Normal(power[0].item(), power[1].item())
        if self._deviance.errors and (correlation := self._deviance.errors.correlation):
            at = len(self._of_errors) - 1
            linked = self._with_errors(
                lambda point: np.array([*correlation.linked(point.theta[at].value).values()]), are_variances=False
            )
            for name, value, error in zip(correlation.linked(self._of_errors[at].value), *linked):
                yield name, Normal(value, error, partial(correlation.unlinked, self._of_errors[at].value))

    def _level_variances(self, point: Point) -> Floats:
        ratios = [ratio for levels in self.spread(point).by_level.values() for ratio in levels.values()]
        return (self.sigma(point) * np.array(ratios)) ** 2


def _between_df(products: LevelProducts, block: Block) -> tuple[float, float]:
    """ν, and the mean square of the block's whitened columns."""
    own = products.by_level[block.grouping]
    own, fixed = own[block.columns], own[block.columns, len(own) : -1]
    sizes = np.einsum("aaj->j", own[:, block.columns])
    between = np.einsum("aij,aij,j->i", fixed, fixed, 1 / np.where(sizes > 0, sizes, np.inf))
    return max(block.levels - float((between / products.total.diagonal()[:-1]).sum()), 1), sizes.sum() / len(own)

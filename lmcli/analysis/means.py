"""A factor's marginal means and their pairs, and Welch's test."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

import numpy as np

from lmcli import limits
from lmcli.core.double_double import DoubleDouble
from lmcli.core.tukey import tukey_p_values, tukey_quantile
from lmcli.core.types import Bools, Floats, Ints, Unavailable
from lmcli.estimation.estimable import Constraints
from lmcli.estimation.fit import Doubtful, Fit
from lmcli.estimation.inference import Estimates, FTest, Inference, Test
from lmcli.formula.arithmetic import evaluate
from lmcli.formula.syntax import Name


@dataclass(frozen=True)
class Pairs:
    later: Ints
    earlier: Ints
    differences: Estimates
    means: int

    @property
    def p_values(self) -> Floats:
        return tukey_p_values(np.abs(self.differences.t) * 2**0.5, self.means, self.differences.df)

    def interval(self, level: float) -> tuple[Floats, Floats]:
        estimate, df = self.differences.estimate, self.differences.df
        reach = self.differences.std_error * (tukey_quantile(level, self.means, df) / 2**0.5 if df > 0 else np.nan)
        return estimate - reach, estimate + reach


@dataclass(frozen=True)
class Means:
    factor: str
    levels: list[str]
    estimates: Estimates
    pairs: Pairs | None


def marginal_means(inference: Inference, factor: str) -> Means:
    fit, df = inference.fit, inference.covariance.df
    points, whole, comparable = _points(fit, factor)
    constraints = Constraints.of(fit)
    violations = constraints.vectors.T @ points
    # The constant is kept apart so that differences of large means stay exact.
    varying = fit.fitted_weights[1:] @ points[1:]
    loadings = fit.design.matrix.combine(points).T[:, : len(fit.design)] @ fit.whitener
    blank = np.where(whole & constraints.hold(violations), 0, np.nan)
    estimates = Estimates(fit.fitted_weights[0] + varying + blank, inference.std_errors(loadings) + blank, df)

    levels, pairs = fit.design.levels[factor], None
    if 1 < len(levels) <= limits.PAIRED_LEVELS:
        earlier, later = np.triu_indices(len(levels), 1)
        estimable = comparable[earlier] & comparable[later]
        for violation, tolerance in zip(violations, constraints.tolerances):
            estimable &= np.abs(violation[later] - violation[earlier]) <= tolerance
        blank = np.where(estimable, 0, np.nan)
        errors = inference.difference_errors(loadings)[later, earlier]
        pairs = Pairs(
            later, earlier, Estimates(varying[later] - varying[earlier] + blank, errors + blank, df), len(levels)
        )
    return Means(factor, levels, estimates, pairs)


def _points(fit: Fit, factor: str) -> tuple[Floats, Bools, Bools]:
    """For each level: the basis averaged over the other factors' levels, at the numeric columns' means;
    whether every cell of that average has rows; and whether every cell that involves the level has."""
    sample, basis, levels = fit.sample, fit.sample.basis, fit.design.levels
    recipe, position = basis.recipe, {level: at for at, level in enumerate(levels[factor])}
    at_means = np.array(
        [[evaluate(node, lambda name: sample.totals[Name(name)] / sample.n)] for node in recipe.variables]
    )
    dense = basis.centring.expand(
        recipe, np.r_[at_means[: fit.design.schema.covariates], basis.centring.centres[fit.design.schema.covariates :]]
    )
    points = np.zeros((len(basis), len(position)))
    points[: len(dense)] = dense
    whole, comparable = np.ones((2, len(position)), dtype=bool)
    for grouping, monomials in recipe.groupings.items():
        others = prod(len(levels[name]) for name in grouping if name != factor)
        values, found = (dense[[recipe.position[monomial] for monomial in monomials]] / others, np.zeros(len(position)))
        for cell, start in basis.starts[grouping].items():
            at = [position[cell[grouping.index(factor)]]] if factor in grouping else slice(None)
            points[start : start + len(values), at] = values
            found[at] += 1
        whole &= found == others
        comparable &= (found == others) | (factor not in grouping)
    return points, whole, comparable


def welch(fit: Fit, factor: str, is_weighted: bool) -> Test:
    if is_weighted:
        return Unavailable("it has no weighted form")
    counts, means, squares = _spreads(fit, factor)
    if len(counts) < 2 or counts.min() < 2 or not squares.all():
        return Unavailable("it needs two or more groups, each of which varies")
    groups, precisions = len(counts), counts * (counts - 1) / squares
    shares = precisions / precisions.sum()
    spread = ((1 - shares) ** 2 / (counts - 1)).sum() / (groups**2 - 1)
    between = precisions @ (means - shares @ means) ** 2 / (groups - 1)
    return FTest(float(between / (1 + 2 * (groups - 2) * spread)), (groups - 1, float(1 / (3 * spread))))


def _spreads(fit: Fit, factor: str) -> tuple[Floats, Floats, Floats]:
    """Each level's rows, mean (from some common origin) and sum of squares about that mean."""
    sample, design, recipe = fit.sample, fit.design, fit.sample.basis.recipe
    gram = sample.gram if isinstance(sample.gram, DoubleDouble) else DoubleDouble.of(sample.gram)
    starts = np.array(list(sample.basis.starts[factor,].values()))
    target = [
        (starts + recipe.position[monomial], DoubleDouble.of(float(weight)))
        for (monomial, _), weight in design.working[len(design)].items()
        if monomial
    ]
    counts = gram[starts, starts]
    totals = squares = DoubleDouble.of(np.zeros(len(starts)))
    for places, weight in target:
        totals += gram[starts, places] * weight
        for other_places, other_weight in target:
            squares += gram[places, other_places] * weight * other_weight
    within = (squares * counts + (totals * totals).scaled(-1)).high / counts.high
    if not sample.is_precise and ((within < 1e-3 * squares.high) & (counts.high > 1)).any():
        raise Doubtful
    rounding = sample.rounding
    noise = sum(rounding[places] * abs(weight.high) for places, weight in target)
    return counts.high, totals.high / counts.high, np.where(within > noise**2, within, 0)

"""A factor's marginal means, and their pairs with Tukey's adjustment."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lmcli import limits
from lmcli.core.tukey import tukey_p_values, tukey_quantile
from lmcli.core.types import Bools, Floats, Ints
from lmcli.estimators.model import FittedModel
from lmcli.inference.contrasts import Differences, Estimates, estimate
from lmcli.inference.prediction import LinearPredictor
from lmcli.inference.reference_grid import marginal_points


@dataclass(frozen=True)
class Pairs:
    later: Ints
    earlier: Ints
    differences: Estimates
    means: int

    @property
    def p_values(self) -> Floats:
        p_values, ranges = np.full(len(self.later), np.nan), np.abs(self.differences.t) * 2**0.5
        for df, pairs in self._by_df.items():
            p_values[pairs] = tukey_p_values(ranges[pairs], self.means, df)
        return p_values

    def interval(self, level: float) -> tuple[Floats, Floats]:
        margin = np.full(len(self.later), np.nan)
        for df, pairs in self._by_df.items():
            margin[pairs] = self.differences.std_error[pairs] * (tukey_quantile(level, self.means, df) / 2**0.5)
        return self.differences.estimate - margin, self.differences.estimate + margin

    @property
    def _by_df(self) -> dict[float, Bools]:
        df = np.broadcast_to(self.differences.df, len(self.later))
        return {each: df == each for each in np.unique(self.differences.df).tolist() if each > 0}


@dataclass(frozen=True)
class Means:
    factor: str
    levels: list[str]
    estimates: Estimates
    pairs: Pairs | None


def marginal_means(model: FittedModel, factor: str) -> Means:
    solution, predictor = model.solution, LinearPredictor.of(model.solution)
    levels, pairs = solution.design.levels[factor], None
    points, whole, comparable = marginal_points(solution.design, solution.sums, factor)
    if 1 < len(levels) <= limits.PAIRED_LEVELS:
        differences = _differences(predictor, points, comparable)
        pairs = Pairs(differences.later, differences.earlier, estimate(differences, model.covariance), len(levels))
    return Means(factor, levels, estimate(predictor.at_points(points, whole), model.covariance), pairs)


def _differences(predictor: LinearPredictor, points: Floats, comparable: Bools) -> Differences:
    earlier, later = np.triu_indices(len(comparable), 1)
    # What all the points share cancels here, exactly, and not later between large means.
    points = points - points[:, :1]
    estimable = comparable[earlier] & comparable[later]
    for products, tolerance in zip(predictor.constraints.vectors.T @ points, predictor.constraints.tolerances):
        estimable &= np.abs(products[later] - products[earlier]) <= tolerance
    values = predictor.coefficients @ points
    values = np.where(estimable, values[later] - values[earlier], np.nan)
    return Differences(values, points.T @ predictor.cov_factor, later, earlier)

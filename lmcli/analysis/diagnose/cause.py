"""One fault trips several tests. Small experiments on the sampled rows tell which fault it is.

They rank checks that have already failed on all the rows, and never decide a verdict.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmcli.analysis.diagnose.row_set import RowSet
from lmcli.analysis.diagnose.statistics import shapiro_wilk
from lmcli.core.tails import chi2_p_value, t_p_value
from lmcli.core.types import Floats
from lmcli.design.recipe import Grouping

_CLEAR = 0.002
_MOST_COVARIATES = 40


@dataclass(frozen=True)
class Spread:
    """What the size of the residuals follows most clearly."""

    follows: str
    is_factor: bool
    # Of the wider residuals to the narrower: the top third over the bottom third, or between levels.
    ratio: float
    p_value: float


class AuxiliaryRegression:
    """The sample without its suspect rows, refitted on the covariates and the fitted values."""

    def __init__(self, rows: RowSet, covariates: dict[str, int], groupings: list[Grouping]) -> None:
        self._rows, self._groupings = rows, groupings
        named = {name: rows.values[at] for name, at in list(covariates.items())[:_MOST_COVARIATES]}
        named["the fitted values"] = rows.fitted
        self._axes = {
            name: (x - x.mean()) / x.std() for name, x in named.items() if len(x) and x.std() > 1e-13 * abs(x[0])
        }

    @cached_property
    def _q(self) -> Floats:
        design = np.array([np.ones(len(self._rows)), *self._axes.values()]) * self._rows.root_weights
        q, singular, _ = np.linalg.svd(design.T, full_matrices=False)
        return q[:, singular > 1e-7 * singular.max(initial=0)]

    def _residuals_of(self, values: Floats) -> Floats:
        return values - self._q @ (self._q.T @ values)

    @cached_property
    def _residuals(self) -> Floats:
        return self._residuals_of(self._rows.weighted_residuals)

    def cause(self, failed: Collection[str], far_row: bool) -> str | None:
        """The first fault that outlives the suspect rows; if none does, those rows."""
        confirmed = {
            "linearity": self._is_curved,
            "autocorrelation": lambda: True,
            "variance": lambda: self.spread is not None and self.spread.p_value < _CLEAR,
            "normality": lambda: shapiro_wilk(self._residuals)[1] < _CLEAR,
        }
        if len(failed) > 1 and len(self._rows) > len(self._axes) + 4:
            for check, is_confirmed in confirmed.items():
                if check in failed and is_confirmed():
                    return check
        rows = ["influence", "outliers"] if far_row else ["outliers", "influence"]
        return next((check for check in (*rows, *confirmed, "collinearity") if check in failed), None)

    def _is_curved(self) -> bool:
        """By a score test that unequal spread does not fool."""
        for axis in self._axes.values():
            lower = np.zeros(len(axis))
            for power in (2, 3):
                added = self._residuals_of(axis**power * self._rows.root_weights)
                added -= lower * (lower @ added) / (lower @ lower or 1) * (power == 3)
                scores, lower = added * self._residuals, added
                if np.abs(added).max() > 1e-6 and scores.any():
                    explained = scores.sum() ** 2 / (added @ added) / (self._residuals @ self._residuals)
                    robust = chi2_p_value(scores.sum() ** 2 / (scores @ scores), 1)
                    if robust < _CLEAR or (explained > 0.3 and robust < 0.05):
                        return True
        return False

    @cached_property
    def spread(self) -> Spread | None:
        """By ranks, which a long tail does not fool."""
        sizes = np.abs(self._residuals)
        if len(sizes) < 6 or not sizes.any():
            return None
        ranks = sizes.argsort().argsort() - (len(sizes) - 1) / 2
        ranks /= ranks.std()
        found = []
        for name, axis in self._axes.items():
            low, high = (
                _rms(sizes[side]) for side in (axis <= np.quantile(axis, 1 / 3), axis >= np.quantile(axis, 2 / 3))
            )
            found.append(
                Spread(
                    name,
                    False,
                    high / low if low else np.inf,
                    float(t_p_value(ranks @ axis / len(axis) ** 0.5, np.inf)),
                )
            )
        for grouping, cells in zip(self._groupings, self._rows.cells):
            _, index, counts = np.unique(cells, return_inverse=True, return_counts=True)
            spreads = np.sqrt(np.bincount(index, sizes**2) / counts)[counts > 2]
            if len(spreads) > 1 and spreads.min():
                between = float((np.bincount(index, ranks) ** 2 / counts).sum())
                found.append(
                    Spread(
                        ":".join(grouping), True, spreads.max() / spreads.min(), chi2_p_value(between, len(counts) - 1)
                    )
                )
        return min(found, key=lambda each: float(f"{each.p_value:.3e}"), default=None)

    def transform(self, response: Floats) -> str | None:
        """log or sqrt, where the Box-Cox likelihood of a positive response clearly points to one."""
        if len(response) < len(self._axes) + 5:
            return None
        logs = np.log(response) - np.log(response).mean()

        def deviance(power: float) -> float:
            left = self._residuals_of((np.expm1(power * logs) / power if power else logs) * self._rows.root_weights)
            return len(logs) * float(np.log(left @ left + 1e-300))

        deviances = {name: deviance(power) for name, power in (("log", 0), ("sqrt", 0.5))}
        best = min(deviances, key=deviances.__getitem__)
        return best if deviance(1) - deviances[best] > max(10, 0.05 * len(logs)) else None


def _rms(values: Floats) -> float:
    return float(np.sqrt((values**2).mean()))

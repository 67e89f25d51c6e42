"""The errors' own covariance σ²R = σ² S P S, for standard deviations S and a correlation P; and the rows that it needs.

Whitening the columns of Z and A by R leaves an ordinary mixed model, provided that each unit lies within one level of
every grouping.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from lmcli.core.types import Floats, Ints
from lmcli.estimators.mixed.correlation import Correlation, Summary
from lmcli.estimators.mixed.elimination import CellProducts, LevelProducts
from lmcli.estimators.mixed.parameters import Theta
from lmcli.estimators.mixed.spread import Spread
from lmcli.estimators.mixed.variance_functions import VarianceFunction


@dataclass(frozen=True)
class HeldColumns:
    """All n rows, times the roots of their weights: each grouping's columns of Z, and then A."""

    values: Floats
    # For each grouping: its q, and each row's level.
    widths: list[int]
    codes: list[Ints]

    def parts(self, values: Floats) -> list[Floats]:
        return np.split(values, np.cumsum(self.widths, dtype=int))

    def products(self, values: Floats) -> LevelProducts:
        """Of other values in the same rows."""
        *z, a = self.parts(values)
        by_level = [_sums(codes, its, [*its, *a]) for its, codes in zip(z, self.codes)]
        by_cell = {
            (g, h): CellProducts(self.codes[g][examples], self.codes[h][examples], _sums(cells, z[g], list(z[h])))
            for (g, h), (cells, examples) in self._cells.items()
        }
        return LevelProducts(a @ a.T, by_level, by_cell)

    @cached_property
    def _cells(self) -> dict[tuple[int, int], tuple[Ints, Ints]]:
        """For each pair of groupings: each row's cell, and a row of each cell."""
        found: dict[tuple[int, int], tuple[Ints, Ints]] = {}
        for (g, first), (h, second) in combinations(enumerate(self.codes), 2):
            _, examples, cells = np.unique(first * (second.max() + 1) + second, return_index=True, return_inverse=True)
            found[g, h] = cells, examples
        return found


def _sums(codes: Ints, left: Floats, right: list[Floats]) -> Floats:
    return np.array([[np.bincount(codes, one * other) for other in right] for one in left])


@dataclass(frozen=True)
class ErrorStructure:
    """Its blocks of θ are the variance function's and then the correlation's, where it has them."""

    columns: HeldColumns
    variance: VarianceFunction | None
    correlation: Correlation | None

    @property
    def parts(self) -> list[VarianceFunction | Correlation]:
        return [part for part in (self.variance, self.correlation) if part]

    @property
    def start(self) -> Theta:
        return tuple(part.start for part in self.parts)

    def spread(self, theta: Theta) -> Spread:
        spread = self.variance.spread(theta[0].value) if self.variance else Spread()
        by_time = self.correlation.sds(theta[-1].value) if self.correlation else {}
        return replace(spread, by_level=spread.by_level | by_time)

    def whitened(self, theta: Theta, values: Floats) -> tuple[Floats, float]:
        """And log|R|."""
        log_det = 0.0
        if self.variance:
            logs = self.variance.log_sds(theta[0].value)
            values, log_det = values * np.exp(-logs), 2 * float(logs.sum())
        if self.correlation:
            values, more = self.correlation.whitened(theta[-1].value, values)
            log_det += more
        return values, log_det

    def mean_variance(self, theta: Theta) -> float:
        """Of R's diagonal."""
        variances = np.exp(2 * self.variance.log_sds(theta[0].value)) if self.variance else 1.0
        return float(np.mean(variances * (self.correlation.variances(theta[-1].value) if self.correlation else 1)))

    def products(self, theta: Theta) -> tuple[LevelProducts, float]:
        if self._summary:
            total, log_det = self._summary(theta[0].value)
            return LevelProducts(total, [], {}), log_det
        values, log_det = self.whitened(theta, self.columns.values)
        return self.columns.products(values), log_det

    @cached_property
    def _summary(self) -> Summary | None:
        """One structure alone needs the rows only once."""
        return None if self.parts[1:] or self.columns.codes else self.parts[0].summary(self.columns.values)

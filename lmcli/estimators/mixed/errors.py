"""The errors' own covariance σ²R = σ² S P S, for standard deviations S and a correlation P.

Whitening the columns of Z and A by R leaves an ordinary mixed model, provided that each unit lies within one level of
every grouping.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import combinations, repeat

import numpy as np
from msgspec.structs import replace

from lmcli.core.types import Floats, Ints
from lmcli.design.recipe import Grouping
from lmcli.estimators.mixed.correlation import Correlation, Summary
from lmcli.estimators.mixed.elimination import CellProducts, LevelProducts
from lmcli.estimators.mixed.held_rows import HeldRows
from lmcli.estimators.mixed.parameters import Theta
from lmcli.estimators.mixed.spread import Spread
from lmcli.estimators.mixed.variance_functions import VarianceFunction
from lmcli.frozen import Frozen


class ErrorStructure(Frozen):
    """Its blocks of θ are the variance function's and then the correlation's, where it has them."""

    rows: HeldRows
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

    def whitened(self, theta: Theta, stretches: Iterable[Floats]) -> Iterator[tuple[Floats, float]]:
        """Each with its part of log|P|."""
        if self.variance:
            stretches = map(np.divide, stretches, self.variance.sds(theta[0].value))
        return self.correlation.whitened(theta[-1].value, stretches) if self.correlation else zip(stretches, repeat(0))

    def mean_variance(self, theta: Theta) -> float:
        """Of R's diagonal."""
        sds = self.variance.sds(theta[0].value) if self.variance else repeat(np.ones(1))
        variances = self.correlation.variances(theta[-1].value) if self.correlation else repeat(np.ones(1))
        means = [np.mean(sd**2 * variance) for _, sd, variance in zip(self.rows.sizes, sds, variances)]
        return float(np.average(means, weights=self.rows.sizes))

    def products(self, theta: Theta) -> tuple[LevelProducts, float]:
        """Of the whitened columns; and log|R|."""
        if self._summary:
            total, log_det = self._summary(theta[0].value)
            return LevelProducts(total, [], {}), log_det
        columns, sums = self.rows.columns, self._zeros()
        log_det = self.variance.log_det(theta[0].value) if self.variance else 0.0
        cells = [self.rows.codes[cell_of(*pair)] for pair in combinations(columns.groupings, 2)]
        for (values, its_log_det), codes, *its_cells in zip(
            self.whitened(theta, self.rows.values), self.rows.random_codes, *cells
        ):
            *z, a = columns.parts(values)
            log_det += its_log_det
            sums.total[:] += a @ a.T
            for by_level, levels, own in zip(sums.by_level, codes, z):
                _add(by_level, levels, own, [*own, *a])
            for ((g, h), by_cell), cell in zip(sums.by_cell.items(), its_cells):
                _add(by_cell.sums, cell, z[g], list(z[h]))
                by_cell.first[cell], by_cell.second[cell] = codes[g], codes[h]
        return sums, log_det

    def _zeros(self) -> LevelProducts:
        levels, groupings, widths = self.rows.levels, self.rows.columns.groupings, self.rows.columns.widths
        k, by_cell = self.rows.columns.matrix.shape[1] - sum(widths), {}
        for g, h in combinations(range(len(widths)), 2):
            first, second = np.zeros((2, len(levels[cell_of(groupings[g], groupings[h])])), dtype=int)
            by_cell[g, h] = CellProducts(first, second, np.zeros((widths[g], widths[h], len(first))))
        by_level = [np.zeros((q, q + k, len(levels[grouping]))) for grouping, q in zip(groupings, widths)]
        return LevelProducts(np.zeros((k, k)), by_level, by_cell)

    @cached_property
    def _summary(self) -> Summary | None:
        """One structure alone needs the rows only once."""
        return None if self.parts[1:] or self.rows.columns.groupings else self.parts[0].summary()


def cell_of(first: Grouping, second: Grouping) -> Grouping:
    """The grouping whose levels are their cells."""
    return tuple(dict.fromkeys(first + second))


def _add(sums: Floats, codes: Ints, left: Floats, right: list[Floats]) -> None:
    # `at` is ten times slower on an array whose type has been through a pickle.
    codes, product = codes.astype(np.intp), np.empty(len(codes))
    for a, b in np.ndindex(sums.shape[:2]):
        np.add.at(sums[a, b], codes, np.multiply(left[a], right[b], out=product))

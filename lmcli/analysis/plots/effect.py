"""The fitted value as some covariates and factors move, with the others held as for marginal means."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lmcli.analysis.plots.axes import Axis
from lmcli.analysis.plots.panel import with_interval
from lmcli.core.types import Bools, Cell, Floats, Index
from lmcli.estimators.model import FittedModel
from lmcli.formula.learned import Learned
from lmcli.frozen import Frozen
from lmcli.inference.contrasts import estimate
from lmcli.inference.prediction import LinearPredictor, point_rows
from lmcli.inference.reference_grid import ReferenceGrid


class Points(NamedTuple):
    # (basis, n)
    rows: Floats
    offsets: Floats
    # Whether the data has all that each one averages.
    known: Bools

    def at(self, index: Index) -> Points:
        return Points(self.rows[:, index], self.offsets[index], self.known[index])

    def less(self, other: Points) -> Points:
        return Points(self.rows - other.rows, self.offsets - other.offsets, self.known & other.known)


class Effect(Frozen):
    model: FittedModel
    predictor: LinearPredictor
    column_means: Mapping[str, float]
    axes: list[Axis]

    def points(self, places: Mapping[Axis, Floats]) -> Points:
        """Each axis has an array: of a covariate's values, or of a factor's levels by position."""
        factors, count = [each for each in self.axes if each.is_factor], len(places[self.axes[0]])
        cells = [tuple(each.levels[int(places[each][at])] for each in factors) for at in range(count)]
        index = np.array([self._cell_numbers.get(cell, -1) for cell in cells], dtype=int)
        values = {each.name: places[each] for each in self.axes if not each.is_factor}
        known = (index >= 0) & self._grid.has_data(self._grid.factors if self.is_relative else None)[index]
        points = Points(*self._grid.points(index, {**self.column_means, **values}, self._learned), known)
        return points.less(self._baseline) if self.is_relative else points

    def values(self, points: Points) -> Floats:
        return self.predictor.values(point_rows(points.rows, points.known)) + points.offsets

    def with_interval(self, points: Points, level: float) -> Floats:
        estimates = estimate(self.predictor.at_points(points.rows, points.known), self.model.covariance)
        return with_interval(estimates, level) + points.offsets

    @cached_property
    def is_relative(self) -> bool:
        """Where no fitted value can be estimated, each is taken less that of the first cell at the means."""
        if self.model.solution.sums.basis.is_within:
            return True
        return bool(np.isnan(self.values(self._at_means._replace(known=self._grid.has_data()))).all())

    @cached_property
    def _baseline(self) -> Points:
        return self._at_means.at([self._at_means.known.argmax()])

    @cached_property
    def _at_means(self) -> Points:
        grid = self._grid
        return Points(
            *grid.points(np.arange(len(grid.cells)), self.column_means, self._learned), grid.has_data(grid.factors)
        )

    @property
    def _learned(self) -> Learned:
        return self.model.solution.sums.learned

    @cached_property
    def _grid(self) -> ReferenceGrid:
        return ReferenceGrid(self.model.solution.design, tuple(each.name for each in self.axes if each.is_factor))

    @cached_property
    def _cell_numbers(self) -> dict[Cell, int]:
        return {cell: at for at, cell in enumerate(self._grid.cells)}

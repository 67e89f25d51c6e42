"""Each term's effect: the fitted value as its covariates and factors move, with the rest as for marginal means.

A row's partial residual is its residual added to the effect at its own place. With one covariate that is its response.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

import numpy as np

from lmcli import limits
from lmcli.analysis.plots.axes import Axis, axes_by_panel
from lmcli.analysis.plots.panel import Panel, Plot, Series, with_interval
from lmcli.analysis.plots.sample import Sample
from lmcli.core.types import Bools, Floats
from lmcli.data.cells import number_in
from lmcli.errors import DataError
from lmcli.estimators.model import FittedModel
from lmcli.formula.syntax import label
from lmcli.inference.contrasts import estimate
from lmcli.inference.prediction import LinearPredictor
from lmcli.inference.reference_grid import ReferenceGrid

_POINTS_ON_A_CURVE = 120
# Where to evaluate: for each axis an array, of a covariate's values or of a factor's levels by position.
Places = dict[Axis, Floats]


def effects_plot(model: FittedModel, column_means: Mapping[str, float], sample: Sample, level: float) -> Plot:
    design, predictor = model.solution.design, LinearPredictor.of(model.solution)
    if not design.formula.terms:
        raise DataError("--plot: the model has no term to draw", "Add one, or leave out --plot")
    effects = [_Effect(model, predictor, column_means, axes, sample, level) for axes in axes_by_panel(design, sample)]
    panels = list(islice((panel for effect in effects for panel in effect.panels()), limits.DRAWN_PANELS + 1))
    is_data = len(effects) == 1 and effects[0].holds_nothing
    shown = panels[: limits.DRAWN_PANELS]
    return Plot(shown, level, model.solution.n, len(sample), not is_data, is_cut=len(shown) < len(panels))


@dataclass(frozen=True)
class _Effect:
    model: FittedModel
    predictor: LinearPredictor
    column_means: Mapping[str, float]
    axes: list[Axis]
    sample: Sample
    level: float

    def panels(self) -> Iterator[Panel]:
        """A third axis, and any more, make a panel for each of their levels."""
        if event_study := self._event_study():
            yield event_study
            return
        across, lines, facets = self.axes[0], self.axes[1:2], self.axes[2:]
        response = label(self.model.solution.design.formula.response)
        for facet in _combinations(facets):
            series = [self._series(line | facet, _named(line)) for line in _combinations(lines)]
            yield Panel(
                across.name,
                response if self._baseline is None else f"Effect on {response}",
                series,
                None if across.is_continuous else across.levels,
                across.scale if across.is_continuous else "linear",
                ":".join(each.name for each in lines),
                ", ".join(f"{each.name} = {each.levels[at]}" for each, at in facet.items()),
            )

    @property
    def holds_nothing(self) -> bool:
        """Whether, as a model's only effect, its points would be the data itself."""
        is_held = self.model.solution.design.formula.offsets or any(each.is_continuous for each in self.axes[1:])
        return not is_held and self._baseline is None

    def _series(self, held: dict[Axis, int], name: str) -> Series:
        across = self.axes[0]
        # A curve stays within the rows of its factors' levels.
        own = self.sample.within({each.name: each.levels[at] for each, at in held.items() if each.data is None})
        rows = np.logical_and.reduce([own, *(each.rows == at for each, at in held.items())])
        if across.is_continuous:
            assert across.data is not None
            at_rows = across.data[rows]
            spaced = np.geomspace if across.scale == "log" else np.linspace
            x = spaced(across.data[own].min(), across.data[own].max(), _POINTS_ON_A_CURVE) if own.any() else at_rows
            places = np.r_[x, at_rows]
        else:
            x, at_rows = np.arange(len(across.levels), dtype=float), across.rows[rows]
            places = _at_levels(across, x)
        fixed = {each: _at_levels(each, np.full(len(places), at)) for each, at in held.items()}
        points, offsets, known = self._points({across: places, **fixed})
        points = points if self._baseline is None else points - self._baseline
        contrasts = self.predictor.at_points(points[:, : len(x)], known[: len(x)])
        y = with_interval(estimate(contrasts, self.model.covariance), self.level) + offsets[: len(x)]
        if across.is_continuous:
            effects = (self.predictor.coefficients @ points + offsets)[len(x) :]
        else:
            effects = y[0, at_rows.astype(int)]
        return Series(name, x, y, np.array([at_rows, effects + self.sample.residuals[rows]]))

    def _event_study(self) -> Panel | None:
        """For treated:factor(period): what treatment adds in each period, beyond what it adds in the reference one."""
        design, kept = self.model.solution.design, self.model.solution.kept
        if len(self.axes) != 2:
            return None
        period, treated = sorted(self.axes, key=lambda each: (each.data is None, len(each.levels)), reverse=True)
        is_time = period.data is None and len(period.levels) > 2 and all(map(number_in, period.levels))
        is_switch = treated.values is not None and treated.values.tolist() == [0, 1]
        # With no level of its own to draw, any treatment is shown by its differences.
        is_relative = (treated.data is not None or len(treated.levels) == 2) and self._baseline is not None
        if not is_time or not (is_switch or is_relative):
            return None
        periods = np.arange(len(period.levels), dtype=float)
        (off, _, has_off), (on, _, has_on) = (
            self._points({period: periods, treated: np.full(len(periods), value)}, [period.name])
            for value in (0.0, 1.0)
        )
        differences, reference = on - off, period.levels.index(design.references[period.name])
        slopes = [at for at, column in enumerate(design.columns) if column.monomial and _has(column.pattern, period)]
        has_reference = len(slopes) != len(periods) or not kept[slopes].all()
        differences -= differences[:, [reference]] * has_reference
        contrasts = self.predictor.at_points(differences, has_off & has_on)
        x = np.array(list(map(float, period.levels)))
        series = Series("", x, with_interval(estimate(contrasts, self.model.covariance), self.level))
        name = f"Effect of {treated.name} on {label(design.formula.response)}"
        return Panel(
            period.name, name, [series], is_event_study=True, reference=x[reference] if has_reference else None
        )

    def _points(self, places: Places, compared: list[str] | None = None) -> tuple[Floats, Floats, Bools]:
        """The average rows there, their offsets, and whether the data has what they average."""
        grid, factors = self._grid, [each for each in self.axes if each.data is None]
        count = len(next(iter(places.values())))
        cells = [tuple(each.levels[int(places[each][at])] for each in factors) for at in range(count)]
        index = np.array([self._cell_numbers.get(cell, -1) for cell in cells], dtype=int)
        values = {each.name: places[each] for each in self.axes if each.data is not None}
        if compared is None and self._baseline is not None:
            compared = list(grid.factors)
        return *grid.points(index, {**self.column_means, **values}), (index >= 0) & grid.has_data(compared)[index]

    @cached_property
    def _grid(self) -> ReferenceGrid:
        return ReferenceGrid(self.model.solution.design, tuple(each.name for each in self.axes if each.data is None))

    @cached_property
    def _cell_numbers(self) -> dict[tuple[str, ...], int]:
        return {cell: at for at, cell in enumerate(self._grid.cells)}

    @cached_property
    def _baseline(self) -> Floats | None:
        """Where no fitted value can be estimated, as with absorbed effects, they are drawn less that at this point."""
        grid = self._grid
        points, _ = grid.points(np.arange(len(grid.cells)), self.column_means)
        if np.isfinite(self.predictor.at_points(points, grid.has_data()).values).any():
            return None
        return points[:, [grid.has_data(grid.factors).argmax()]]


def _combinations(axes: list[Axis]) -> Iterator[dict[Axis, int]]:
    return (dict(zip(axes, levels)) for levels in product(*(range(len(each.levels)) for each in axes)))


def _named(levels: dict[Axis, int]) -> str:
    return ":".join(each.levels[at] for each, at in levels.items())


def _at_levels(axis: Axis, positions: Floats) -> Floats:
    return positions if axis.values is None else axis.values[positions.astype(int)]


def _has(pattern: tuple, axis: Axis) -> bool:
    return [name for name, _, _ in pattern] == [axis.name]

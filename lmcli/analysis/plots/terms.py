"""A panel for each term: its effect, with the partial residuals.

A row's partial residual is its residual added to the effect at its own place. With one covariate that is its response.
"""

from collections.abc import Iterator, Mapping
from itertools import islice, product

import numpy as np

from lmcli import limits
from lmcli.analysis.plots.axes import Axis, axes_by_panel
from lmcli.analysis.plots.effect import Effect, Points
from lmcli.analysis.plots.event_study import event_study
from lmcli.analysis.plots.panel import Panel, Plot, Series
from lmcli.analysis.plots.sample import Sample
from lmcli.core.types import Floats
from lmcli.errors import DataError
from lmcli.estimators.model import FittedModel
from lmcli.formula.syntax import label
from lmcli.inference.prediction import LinearPredictor

_POINTS_ON_A_CURVE = 120
# A level of each of some axes, by position.
Held = dict[Axis, int]


def terms_plot(model: FittedModel, column_means: Mapping[str, float], sample: Sample, level: float) -> Plot:
    design, predictor = model.solution.design, LinearPredictor.of(model.solution)
    effects = [Effect(model, predictor, column_means, axes) for axes in axes_by_panel(design, sample)]
    panels = list(
        islice((each for effect in effects for each in _panels(effect, sample, level)), limits.DRAWN_PANELS + 1)
    )
    if not panels:
        raise DataError("--plot: the model has no term to draw, or none that can be estimated", "Leave out --plot")
    first, *others = effects
    is_partial = others or design.formula.offsets or first.is_relative or any(a.is_continuous for a in first.axes[1:])
    shown = panels[: limits.DRAWN_PANELS]
    return Plot(shown, level, model.solution.n, len(sample), bool(is_partial), is_cut=len(shown) < len(panels))


def _panels(effect: Effect, sample: Sample, level: float) -> Iterator[Panel]:
    """The first axis runs across, and the second makes lines. Any more make a panel for each of their levels."""
    if panel := event_study(effect, level):
        yield panel
        return
    across, lines, facets = effect.axes[0], effect.axes[1:2], effect.axes[2:]
    response = label(effect.model.solution.design.formula.response)
    for facet in _combinations(facets):
        series = [_series(effect, line, facet, sample, level) for line in _combinations(lines)]
        # An aliased term has nothing to draw, but for the zero that a relative effect starts from.
        if sum(np.isfinite(each.y[0]).sum() for each in series) <= effect.is_relative:
            continue
        yield Panel(
            across.name,
            f"Effect on {response}" if effect.is_relative else response,
            series,
            None if across.is_continuous else across.levels,
            across.scale,
            "".join(each.name for each in lines),
            ", ".join(f"{each.name} = {each.levels[at]}" for each, at in facet.items()),
        )


def _series(effect: Effect, line: Held, facet: Held, sample: Sample, level: float) -> Series:
    across, held = effect.axes[0], line | facet
    in_cell = sample.within({each.name: each.levels[at] for each, at in held.items() if each.is_factor})
    rows = np.logical_and.reduce([in_cell, *(each.rows == at for each, at in held.items())])

    def points(places: Floats) -> Points:
        return effect.points({across: places} | {a: a.places(np.full(len(places), at)) for a, at in held.items()})

    if across.is_continuous:
        # A curve stays within the rows of its levels, unless the sample has missed them.
        own = across.data[in_cell] if in_cell.any() else across.data
        x = (np.geomspace if across.scale == "log" else np.linspace)(own.min(), own.max(), _POINTS_ON_A_CURVE)
        y, at_rows = effect.with_interval(points(x), level), across.data[rows]
        effects = effect.values(points(at_rows))
    else:
        x, at_rows = np.arange(len(across.levels), dtype=float), across.rows[rows]
        y = effect.with_interval(points(across.places(x)), level)
        effects = y[0, at_rows.astype(int)]
    name = "".join(each.levels[at] for each, at in line.items())
    return Series(name, x, y, np.array([at_rows, effects + sample.residuals[rows]]))


def _combinations(axes: list[Axis]) -> Iterator[Held]:
    return (dict(zip(axes, levels)) for levels in product(*(range(len(each.levels)) for each in axes)))

"""The data, with the marginal means and their intervals."""

from collections import defaultdict

import numpy as np

from lmcli.analysis.plots.panel import Panel, Plot, Series, with_interval
from lmcli.analysis.plots.sample import Sample
from lmcli.core.types import Cell
from lmcli.estimators.model import FittedModel
from lmcli.formula.syntax import label
from lmcli.inference.means import Means


def means_plot(model: FittedModel, means: Means, sample: Sample, level: float) -> Plot:
    """For a | b the levels of b run across, so that what is compared stands side by side."""
    design, request = model.solution.design, means.request
    across, *others = (*request.within, *request.compared)
    levels, response = design.levels[across], label(design.formula.response)
    cells = [dict(zip(request.factors, cell)) for cell in means.cells]
    lines: dict[Cell, list[int]] = defaultdict(list)
    for at, cell in enumerate(cells):
        lines[tuple(cell[name] for name in others)].append(at)
    data = np.array([sample.positions(across, levels), sample.numbers[response]])
    series = [
        Series(
            ":".join(line),
            np.array([levels.index(cells[at][across]) for at in members], dtype=float),
            with_interval(means.estimates, level, members),
            data[:, sample.within({**request.levels, **dict(zip(others, line))})],
        )
        for line, members in lines.items()
    ]
    title = ", ".join(f"{name} = {level}" for name, level in request.levels.items())
    panel = Panel(across, response, series, levels, legend=":".join(others), title=title)
    return Plot([panel], level, model.solution.n, len(sample), shows_partial_residuals=False)

"""For treated:factor(period): what treatment adds in each period, beyond what it adds in the reference one."""

import numpy as np

from lmcli.analysis.plots.axes import Axis
from lmcli.analysis.plots.effect import Effect
from lmcli.analysis.plots.panel import Panel, Series
from lmcli.data.cells.looks import number_in
from lmcli.design.design import Design
from lmcli.formula.inputs import inputs_of
from lmcli.formula.syntax import label


def event_study(effect: Effect, level: float) -> Panel | None:
    """None for an effect of another form."""
    periods = [each for each in effect.axes if each.is_factor and len(each.levels) > 2]
    if len(effect.axes) != 2 or len(periods) != 1:
        return None
    (period,), (treated,) = periods, (each for each in effect.axes if each not in periods)
    design, every = effect.model.solution.design, np.arange(len(period.levels), dtype=float)
    slopes = _slopes(design, period, treated)
    if len(treated.levels) < 2 or not (treated.is_factor or slopes):
        return None
    off, on = (effect.points({period: every, treated: np.full(len(every), value)}) for value in (0.0, 1.0))
    differences, is_numbered = on.less(off), all(map(number_in, period.levels))
    is_indicator = not treated.is_factor and treated.levels == ["0", "1"]
    # Where the units' effects take up a treatment's own, this is all that can be drawn, whatever its values.
    if not (is_indicator and is_numbered) and np.isfinite(effect.values(differences)).any():
        return None

    x, x_name, reference = np.array(list(map(float, period.levels))) if is_numbered else every, period.name, None
    if effect.model.solution.kept[slopes].sum() < len(period.levels):
        at = period.levels.index(design.references[period.name])
        differences, reference = differences.less(differences.at([at])), x[at]
        x_name += f" (reference: {period.levels[at]})"
    series = Series("", x, effect.with_interval(differences, level))
    name = f"{treated.name}[{treated.levels[1]}]" if treated.is_factor else treated.name
    y_name, levels = f"Effect of {name} on {label(design.formula.response)}", None if is_numbered else period.levels
    panel = Panel(x_name, y_name, [series], levels, is_event_study=True, reference=reference)
    return panel if np.isfinite(series.y[0]).sum() > 1 else None


def _slopes(design: Design, period: Axis, treated: Axis) -> list[int]:
    """The columns of a covariate within each period, unless its effect is curved."""
    variables, own = design.basis.recipe.variables, {}
    for at, column in enumerate(design.columns):
        nodes = [variables[number] for number in column.monomial]
        if period.name in (name for name, *_ in column.pattern) and treated.name in (
            *inputs_of(*nodes),
            *map(label, nodes),
        ):
            own[at] = nodes
    is_straight = all(list(map(label, nodes)) == [treated.name] for nodes in own.values())
    return list(own) if is_straight else []

"""For treated:factor(period): what treatment adds in each period, beyond what it adds in the reference one."""

import numpy as np

from lmcli.analysis.plots.axes import Axis
from lmcli.analysis.plots.effect import Effect
from lmcli.analysis.plots.panel import Panel, Series
from lmcli.data.cells import number_in
from lmcli.estimators.solution import Solution
from lmcli.formula.syntax import label


def event_study(effect: Effect, level: float) -> Panel | None:
    """None for an effect of another form."""
    periods = [each for each in effect.axes if _is_time(each)]
    if len(effect.axes) != 2 or len(periods) != 1:
        return None
    (period,), (treated,) = periods, (each for each in effect.axes if each not in periods)
    is_indicator = not treated.is_factor and treated.levels == ["0", "1"]
    # With no level of its own to draw, as under absorbed effects, a dose or a factor of two levels is shown so too.
    if not is_indicator and not (effect.is_relative and (not treated.is_factor or len(treated.levels) == 2)):
        return None
    solution, every = effect.model.solution, np.arange(len(period.levels), dtype=float)
    off, on = (effect.points({period: every, treated: np.full(len(every), value)}) for value in (0.0, 1.0))
    differences, x, reference = on.less(off), np.array(list(map(float, period.levels))), None
    if not _has_every_period(solution, period):
        reference = period.levels.index(solution.design.references[period.name])
        differences = differences.less(differences.at([reference]))
    series = Series("", x, effect.with_interval(differences, level))
    name = f"Effect of {treated.name} on {label(solution.design.formula.response)}"
    return Panel(
        period.name, name, [series], is_event_study=True, reference=None if reference is None else x[reference]
    )


def _is_time(axis: Axis) -> bool:
    return axis.is_factor and len(axis.levels) > 2 and all(map(number_in, axis.levels))


def _has_every_period(solution: Solution, period: Axis) -> bool:
    """Whether each has a coefficient of its own, so that none is a reference."""
    columns = (column for column, is_kept in zip(solution.design.columns, solution.kept) if is_kept)
    slopes = [
        column for column in columns if column.monomial and [name for name, *_ in column.pattern] == [period.name]
    ]
    return len(slopes) == len(period.levels)

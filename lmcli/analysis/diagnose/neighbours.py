"""Neighbouring rows by the clock: those of one unit that are one period apart."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from lmcli.analysis.diagnose.measures import Measures, ResidualScale
from lmcli.analysis.diagnose.residual_sums import LaggedSums
from lmcli.analysis.diagnose.row_set import RowSet
from lmcli.analysis.diagnose.statistics import Statistic
from lmcli.core.tails import chi2_p_value
from lmcli.core.types import Bools, Cell, Floats, Ints
from lmcli.design.study import Study
from lmcli.design.time.series import Series, revisit_in_order
from lmcli.estimators.rows import RowModel, Rows


def lagged_sums(study: Study, models: Mapping[Cell, tuple[RowModel, ResidualScale]]) -> dict[Cell, LaggedSums]:
    """It takes a pass."""
    work = {group: rows.then(partial(_of_series, scale)) for group, (rows, scale) in models.items()}
    return revisit_in_order(study, work, reach=1)


def _of_series(scale: ResidualScale, rows: Rows) -> LaggedSums:
    e = np.nan_to_num(Measures(scale, rows.weighted_residuals, rows.leverage).standardized)
    return LaggedSums.of(rows.q, e, neighbours_in(rows))


def neighbours_in(rows: Rows) -> Bools:
    """For each row of a series but the first, whether it is new to this stretch and follows its neighbour."""
    series = rows.frame
    assert isinstance(series, Series)
    return ((series.gaps == 1) & (np.arange(len(series)) >= series.repeated))[1:]


def lag_1_sums(e: Floats, leverage: Floats, earlier: Ints, later: Ints, shared: Floats) -> Floats:
    """Residuals i and j have the covariance -σ²h[i, j] even where the errors have none, so that is taken off.

    Over some pairs, whose h[i, j] is `shared`: the excess of their products, its variance, and its largest value."""
    both = (1 - leverage[earlier]) * (1 - leverage[later])
    return np.array([e[earlier] @ e[later] + shared.sum(), (both + shared**2).sum(), np.sqrt(both).sum()])


def lag_1_test(sums: Floats) -> list[Statistic]:
    excess, variance, largest = sums.tolist()
    if not largest:
        return []
    z = excess / variance**0.5
    return [Statistic("autocorrelation", "lag_1", None, z, chi2_p_value(z**2, 1), excess / largest)]


def periods_of(study: Study, rows: RowSet) -> Floats:
    """Each row's place on one line of time, on which only neighbours differ by 1."""
    clock = study.clock
    line = np.empty(len(clock.order))
    line[clock.order] = clock.on_one_line(1) / clock.period
    return line[clock.rows_at(rows.files.tolist(), rows.lines)]

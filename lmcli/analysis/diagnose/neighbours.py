"""Neighbouring rows by the clock: those of one unit that are one period apart."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from lmcli.analysis.diagnose.measures import Measures, ResidualScale
from lmcli.analysis.diagnose.residual_sums import LaggedSums
from lmcli.analysis.diagnose.row_set import RowSet
from lmcli.core.types import Cell, Floats
from lmcli.design.series import Series, revisit_in_order
from lmcli.design.study import Study
from lmcli.estimators.rows import RowModel, Rows


def lagged_sums(study: Study, models: Mapping[Cell, tuple[RowModel, ResidualScale]]) -> dict[Cell, LaggedSums]:
    """It takes a pass."""
    work = {group: rows.then(partial(_of_series, scale)) for group, (rows, scale) in models.items()}
    return revisit_in_order(study, work, reach=1)


def _of_series(scale: ResidualScale, rows: Rows) -> LaggedSums:
    series = rows.frame
    assert isinstance(series, Series)
    e = np.nan_to_num(Measures(scale, rows.weighted_residuals, rows.leverage).standardized)
    return LaggedSums.of(rows, e, ((series.gaps == 1) & (np.arange(len(e)) >= series.repeated))[1:])


def periods_of(study: Study, rows: RowSet) -> Floats:
    """Each row's place on one line of time, on which only neighbours differ by 1."""
    clock = study.clock
    line = np.empty(len(clock.order))
    line[clock.order] = clock.on_one_line(1) / clock.period
    return line[clock.rows_at(rows.files.tolist(), rows.lines)]

"""Every row's measures, for --rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lmcli.analysis.annotation import RowStream
from lmcli.analysis.diagnose.measures import Measures, Scale
from lmcli.core.types import Cell, Floats
from lmcli.data.blocks import Block
from lmcli.estimation.fit import Fit
from lmcli.estimation.rows import RowModel, Rows
from lmcli.estimation.study import Study

MEASURES = (
    "standardized",
    "studentized_internal",
    "studentized_external",
    "leverage",
    "cooks_distance",
    "dffits",
    "covratio",
)
ROW_COLUMNS = ("fitted", "residual", *MEASURES)


def measured(fit: Fit, measures: Measures, residuals: Floats, values: Floats, loaded: Floats) -> list[Floats]:
    """ROW_COLUMNS, then the DFBETAS of each coefficient."""
    response = values[fit.design.schema.position_of(fit.design.formula.response)]
    residuals = np.where((measures.leverage < 1) & (not fit.is_exact), residuals, 0)
    dfbetas = measures.dfbetas(loaded, np.linalg.norm(fit.loadings, axis=1))
    return [response - residuals, residuals, *(getattr(measures, name) for name in MEASURES), *dfbetas]


def row_stream(study: Study, fits: Mapping[Cell, Fit]) -> RowStream:
    names = list(dict.fromkeys(key for fit in fits.values() for key in _numbered(fit.design.names)))
    row_of = {key: len(ROW_COLUMNS) + at for at, key in enumerate(names)}
    places = {
        group: [*range(len(ROW_COLUMNS)), *map(row_of.__getitem__, _numbered(fit.design.names))]
        for group, fit in fits.items()
    }
    models = {group: RowModel.of(fit) for group, fit in fits.items()}
    loadings = {group: models[group].lens.on_features(fit.loadings) for group, fit in fits.items()}

    def annotate(block: Block) -> list[Any]:
        table = np.full((len(ROW_COLUMNS) + len(names), len(block.lines)), np.nan)
        for group, frame in study.frames.frame(block).groups(study.roles.by):
            if fit := fits.get(group):
                rows = Rows(models[group], frame)
                measures = Measures(Scale.of(fit), np.where(rows.leverage < 1, rows.errors, 0), rows.leverage)
                columns = measured(fit, measures, rows.residuals, frame.values, rows.features.times(loadings[group]))
                for row, column in zip(places[group], columns):
                    table[row, frame.rows] = column
        return list(table)

    added = [*ROW_COLUMNS, *(f"dfbetas_{name}" for name, _ in names)]
    return RowStream(study.data, study.frames.reading, added, annotate, len(added), bool(study.roles.by))


def _numbered(names: list[str]) -> list[tuple[str, bool]]:
    """x + poly(x, 2) has two columns named x."""
    seen: dict[str, int] = {}
    return [(name, seen.setdefault(name, at) != at) for at, name in enumerate(names)]

"""Every row's measures, for --rows."""

from collections.abc import Mapping

import numpy as np

from lmcli.analysis.annotation import RowStream
from lmcli.analysis.diagnose.diagnosis import Diagnosis
from lmcli.analysis.diagnose.measures import Measures, ResidualScale
from lmcli.core.factors import Levels
from lmcli.core.types import Cell, Floats
from lmcli.data.blocks import Block
from lmcli.design.study import Study
from lmcli.estimators.solution import Solution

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


def measured(
    solution: Solution, measures: Measures, residuals: Floats, values: Floats, sensitivities: Floats
) -> list[Floats]:
    """ROW_COLUMNS, then the DFBETAS of each coefficient."""
    response = solution.design.response_in(values)
    residuals = np.where((measures.leverage < 1) & (not solution.is_exact), residuals, 0)
    dfbetas = measures.dfbetas(sensitivities, np.linalg.norm(solution.cov_factor, axis=1))
    standardized, *by_leverage = *(getattr(measures, name) for name in MEASURES), *dfbetas
    if not measures.scale.has_leverage:
        by_leverage = [np.full(len(residuals), np.nan)] * len(by_leverage)
    return [response - residuals, residuals, standardized, *by_leverage]


def row_stream(study: Study, diagnoses: Mapping[Cell, Diagnosis]) -> RowStream:
    solutions = {group: each.solution for group, each in diagnoses.items()}
    names = list(dict.fromkeys(key for solution in solutions.values() for key in _numbered(solution.design.names)))
    row_of = {key: len(ROW_COLUMNS) + at for at, key in enumerate(names)}
    places = {
        group: [*range(len(ROW_COLUMNS)), *map(row_of.__getitem__, _numbered(solution.design.names))]
        for group, solution in solutions.items()
    }
    models = {group: each.row_model for group, each in diagnoses.items()}
    cov_factors = {
        group: models[group].projector.on_coordinates(solution.cov_factor) for group, solution in solutions.items()
    }

    def annotate(block: Block) -> list[Floats | Levels]:
        table = np.full((len(ROW_COLUMNS) + len(names), len(block.lines)), np.nan)
        for group, frame in study.frames.frame(block).groups(study.roles.by):
            if solution := solutions.get(group):
                rows = models[group].rows(frame)
                measures = Measures(
                    ResidualScale.of(solution),
                    np.where(rows.leverage < 1, rows.weighted_residuals, 0),
                    rows.leverage,
                    rows.coefficient_leverage,
                )
                columns = measured(solution, measures, rows.residuals, frame.values, rows.q.times(cov_factors[group]))
                for row, column in zip(places[group], columns):
                    table[row, frame.rows] = column
        return list(table)

    added = [*ROW_COLUMNS, *(f"dfbetas_{name}" for name, _ in names)]
    return RowStream(study.data, study.frames.reading, added, annotate, len(added), bool(study.roles.by))


def _numbered(names: list[str]) -> list[tuple[str, bool]]:
    """x + poly(x, 2) has two columns named x."""
    seen: dict[str, int] = {}
    return [(name, seen.setdefault(name, at) != at) for at, name in enumerate(names)]

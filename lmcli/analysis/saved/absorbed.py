"""The effects of absorbed levels, as prediction needs them and as a model file holds them."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.saved import schema
from lmcli.analysis.saved.schema import matrix_of, packed, require
from lmcli.core.types import Bools, Floats
from lmcli.data.dictionary import Dictionary
from lmcli.design.basis import BasisRows
from lmcli.design.frame import ModelFrame
from lmcli.design.recipe import Grouping
from lmcli.estimators.absorbed import AbsorbedEffects
from lmcli.frozen import Frozen
from lmcli.inference.estimability import Constraints
from lmcli.inference.prediction import LinearPredictor


class TermEffects(Frozen):
    term: Grouping
    levels: Dictionary
    # (1 + constraints, levels): what each level adds to the fitted value, and then to each constraint.
    effects: Floats

    def to_file(self) -> schema.Absorbed:
        return schema.Absorbed(self.term, self.levels.cells, packed(self.effects))

    @staticmethod
    def from_file(saved: schema.Absorbed, constraints: int) -> TermEffects:
        require(len(saved.effects) == 1 + constraints, "its absorbed effects do not fit together")
        levels = Dictionary.of_cells(schema.distinct_cells(saved.levels, saved.factors))
        return TermEffects(saved.factors, levels, matrix_of(saved.effects, len(levels)))


def with_effects(predictor: LinearPredictor, absorbed: AbsorbedEffects) -> tuple[LinearPredictor, list[TermEffects]]:
    """The predictor gains constraints: that each two of a row's levels are in one connected set."""
    vectors, tolerances = predictor.constraints.vectors, predictor.constraints.tolerances
    apart = {pair: sets for pair, sets in absorbed.sums.absorption.graph.components.items() if sets.count > 1}
    effects = [
        np.vstack([own, *constraints.T, np.zeros((len(apart), len(own)))])
        for own, constraints in zip(absorbed.level_effects(predictor.coefficients), absorbed.fit_of(-vectors))
    ]
    for row, ((a, b), sets) in enumerate(apart.items(), start=1 + len(tolerances)):
        effects[a][row], effects[b][row] = sets.first, -sets.second
    constraints = Constraints(np.pad(vectors, ((0, 0), (0, len(apart)))), np.r_[tolerances, [0.5] * len(apart)])
    terms = [TermEffects(*term, its) for term, its in zip(absorbed.sums.basis.absorbed.items(), effects)]
    return replace(predictor, constraints=constraints, cov_factor=predictor.cov_factor[:, :0]), terms


def fitted_values(
    predictor: LinearPredictor, terms: list[TermEffects], frame: ModelFrame, rows: BasisRows
) -> tuple[Floats, Bools]:
    """Without the offsets, and NaN where not estimable; and whether each row's levels are known."""
    known = np.ones(len(frame), dtype=bool)
    values = rows.times(np.c_[predictor.coefficients, predictor.constraints.vectors])
    for each in terms:
        codes = each.levels.codes_of([frame.factors[name] for name in each.term])
        values += each.effects[:, codes]
        known &= codes >= 0
    return np.where(known & rows.known & predictor.constraints.hold(values[1:]), values[0], np.nan), known

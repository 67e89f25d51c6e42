"""The diagnosis of a model with absorbed terms. Its measures and tests are those of the regression with dummies.

The rows of Q leave out the levels. So an added column's fit on those is found as the model's own columns' was.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.diagnose import verdicts
from lmcli.analysis.diagnose.checks import Checks
from lmcli.analysis.diagnose.diagnosis import Diagnosis
from lmcli.analysis.diagnose.evidence import Evidence, EvidencePass
from lmcli.analysis.diagnose.measures import ResidualScale
from lmcli.analysis.diagnose.neighbours import lag_1_sums, lag_1_test, neighbours_in
from lmcli.analysis.diagnose.residual_sums import added_columns
from lmcli.analysis.diagnose.statistics import Statistic
from lmcli.analysis.diagnose.verdicts import Verdict
from lmcli.analysis.fit import summarize
from lmcli.core.types import Cell, Floats, Total
from lmcli.design.absorbed.within import WithinRows
from lmcli.design.level_sums import LevelAccumulator
from lmcli.design.study import Study
from lmcli.design.time.series import revisit_in_order
from lmcli.estimators.absorbed import AbsorbedEffects, absorbed_effects
from lmcli.estimators.model import FittedModel
from lmcli.estimators.ols import squares_of
from lmcli.estimators.rows import RowModel, Rows
from lmcli.frozen import Frozen


def absorbed_diagnoses(
    study: Study, models: Mapping[Cell, FittedModel], top: int, ordered: bool
) -> dict[Cell, Diagnosis]:
    effects = {group: found for group, model in models.items() if (found := absorbed_effects(model.solution))}
    rows = {group: RowModel.of(model.solution) for group, model in models.items()}
    work = {group: rows[group].then(_Pass(study, each, top).sums) for group, each in effects.items()}
    evidence = {group: sums.evidence_for(effects[group]) for group, sums in study.revisit(work, copies=4).items()}
    in_order = {
        group: rows[group].then(partial(_lag_1, each.scale))
        for group, each in evidence.items()
        if ordered and each.scale.has_leverage
    }
    lagged = {group: lag_1_test(total.value) for group, total in revisit_in_order(study, in_order, reach=1).items()}
    return {
        group: AbsorbedDiagnosis(study, summarize(models[group]), each, rows[group], ordered, lagged.get(group, []))
        for group, each in evidence.items()
    }


class _Sums(Frozen):
    evidence: Evidence
    # Of the columns that the tests of linearity add.
    by_level: LevelAccumulator

    def merge(self, later: _Sums) -> _Sums:
        return _Sums(self.evidence.merge(later.evidence), self.by_level.merge(later.by_level))

    def evidence_for(self, absorbed: AbsorbedEffects) -> Evidence:
        sums, curvature = self.evidence.sums, self.evidence.sums.curvature
        _, explained = absorbed.sums.fit_on_levels(self.by_level.total(), curvature.squares)
        # What the levels span is left with a sum of squares of 0, and not of their rounding.
        squares = curvature.squares - explained.diagonal()
        squares[squares < 1e-10 * curvature.squares] = 0
        curvature = replace(curvature, squares=squares, square_by_cube=curvature.square_by_cube - explained[-2, -1])
        return replace(self.evidence, sums=replace(sums, curvature=curvature))


class _Pass(EvidencePass):
    def __init__(self, study: Study, absorbed: AbsorbedEffects, top: int) -> None:
        solution, design = absorbed.solution, absorbed.solution.design
        super().__init__(study, solution, top)
        self._terms, squares = design.formula.absorbed, squares_of(solution)
        self._signs = np.zeros(len(design.schema.recipe.variables))
        self._signs[design.schema.position_of(design.formula.response)] += 1
        self._signs[[design.schema.position_of(offset) for offset in design.formula.offsets]] -= 1
        self._fitted_mean = float(self._signs @ solution.sums.means)
        if squares.explained > squares.rounding:
            self._fitted_sd = (squares.explained / solution.sums.total_weight) ** 0.5

    def centred_fitted(self, rows: Rows) -> Floats:
        return self._signs @ rows.frame.values - self._fitted_mean - rows.residuals

    def sums(self, rows: Rows) -> _Sums:
        added = added_columns(self._curvature_terms, rows.frame.values, self.centred_fitted(rows) / self._fitted_sd)
        weighted = rows.weighted(rows.weighted(added))
        return _Sums(self(rows), LevelAccumulator.of(rows.frame, dict.fromkeys(self._terms, weighted)))


def _lag_1(scale: ResidualScale, rows: Rows) -> Total:
    assert isinstance(rows.in_basis, WithinRows)
    later = 1 + np.flatnonzero(neighbours_in(rows))
    earlier, q, roots = later - 1, rows.unweighted_q.dense, rows.weighted(np.ones(len(rows.frame)))
    shared = np.einsum("ij,ij->j", q[:, earlier], q[:, later]) + rows.in_basis.absorbed_hat(earlier, later)
    e = np.nan_to_num(rows.weighted_residuals / scale.sigma)
    return Total(lag_1_sums(e, rows.leverage, earlier, later, shared * roots[earlier] * roots[later]))


class AbsorbedDiagnosis(Diagnosis):
    is_ordered: bool
    autocorrelation: list[Statistic]

    @property
    def follows_clock(self) -> bool:
        return self.is_ordered

    @cached_property
    def checks(self) -> Checks:
        return replace(self._checks_of_all_rows, more=self.autocorrelation, seeks_sets=False)

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        found, roles = dict(super().verdicts), self.study.roles
        if self.is_ordered and not self.evidence.scale.has_leverage:
            found["autocorrelation"] = verdicts.NO_LEVERAGE
        group = roles.unit or roles.id
        if any(group in term for term in self.solution.design.formula.absorbed):
            found["grouping"] = verdicts.skipped(f"{group} is absorbed")
        return found

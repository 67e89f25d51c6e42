"""The diagnosis of a model with variance parameters, from its whitened conditional residuals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmcli.analysis.diagnose import verdicts
from lmcli.analysis.diagnose.checks import Checks
from lmcli.analysis.diagnose.consequences import Consequences
from lmcli.analysis.diagnose.diagnosis import Diagnosis
from lmcli.analysis.diagnose.evidence import EvidencePass
from lmcli.analysis.diagnose.levels import LevelChecks, verdict_on_levels
from lmcli.analysis.diagnose.measures import Measures
from lmcli.analysis.diagnose.neighbours import lag_1_sums, lag_1_test
from lmcli.analysis.diagnose.residual_sums import CurvatureSums, MomentSums, ResidualSums, added_columns
from lmcli.analysis.diagnose.statistics import Statistic
from lmcli.analysis.diagnose.verdicts import Verdict
from lmcli.analysis.fit import summarize
from lmcli.core.types import Cell
from lmcli.design.study import Study
from lmcli.design.time.clock import Clock
from lmcli.estimators.mixed.conditional import ConditionalRows
from lmcli.estimators.mixed.held_rows import RowCollector
from lmcli.estimators.model import HasVariances
from lmcli.estimators.projection import ProjectedRows
from lmcli.inference.contrasts import coefficients


def conditional_diagnoses(
    study: Study, models: Mapping[Cell, HasVariances], top: int, ordered: bool
) -> dict[Cell, Diagnosis]:
    """A row's residual depends on other rows, so all are gathered first. The pass for evidence then looks them up."""
    files, clock = [file.input.name for file in study.data.files], study.clock if ordered else None
    variables = list(range(len(study.schema.recipe.variables)))
    collected = study.revisit(
        {group: RowCollector(model.columns, files, [], variables) for group, model in models.items()}
    )
    rows = {group: model.conditional_rows(collected.pop(group)) for group, model in models.items()}
    lookups = {group: each.row_model() for group, each in rows.items()}
    work = {group: lookups[group].then(EvidencePass(study, model.solution, top)) for group, model in models.items()}
    return {
        group: ConditionalDiagnosis(
            study, summarize(models[group]), evidence, lookups[group], models[group], rows[group], clock
        )
        for group, evidence in study.revisit(work, copies=4).items()
    }


@dataclass(frozen=True)
class ConditionalDiagnosis(Diagnosis):
    model: HasVariances
    rows: ConditionalRows
    clock: Clock | None

    @property
    def follows_clock(self) -> bool:
        errors = self.solution.design.formula.errors
        return bool(self.clock or (errors and errors.correlation == "ar1"))

    @cached_property
    def _measures_of_all(self) -> Measures:
        return Measures(self.evidence.scale, self.rows.whitened_residuals, self.rows.leverage)

    @cached_property
    def _sums(self) -> ResidualSums:
        """Curves are tested under V⁻¹. Moments are of studentized residuals, since leverage is large and uneven."""
        design, rows, terms = self.solution.design, self.rows, self.evidence.sums.curvature.terms
        values = rows.held.variables
        fitted = design.response_in(values) - design.offset_in(values) - rows.marginal_residuals
        fitted = (fitted - fitted.mean()) / (fitted.std() if self.solution.df_model else np.inf)
        by_q, by_e, own = rows.products(added_columns(terms, values, fitted))
        curvature = CurvatureSums(terms, by_q, by_e / self.evidence.scale.sigma, own.diagonal(), own[-2, -1])
        e = np.nan_to_num(self._measures_of_all.studentized_internal)
        moments = MomentSums.of_columns(ProjectedRows(rows.plain_q), e, fitted, is_orthonormal=False)
        return replace(self.evidence.sums, curvature=curvature, moments=moments)

    @property
    def _autocorrelation(self) -> list[Statistic]:
        if self.clock is None:
            return []
        units, times = self.rows.held.units_and_times(self.clock)
        order = np.lexsort((times, units))
        earlier, later = (each[np.diff(units[order]) == 0] for each in (order[:-1], order[1:]))
        e, shared = self._measures_of_all.standardized, self.rows.hat(earlier, later)
        return lag_1_test(lag_1_sums(e, self.rows.leverage, earlier, later, shared))

    @cached_property
    def _levels(self) -> list[LevelChecks]:
        return [LevelChecks(each, self.solution) for each in self.model.level_effects() if each.factor.any()]

    @cached_property
    def checks(self) -> Checks:
        more = [*self._autocorrelation, *(test for each in self._levels for test in (*each.normality, each.furthest))]
        return replace(self._checks_of_all_rows, sums=self._sums, more=more, seeks_sets=False)

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        found = super().verdicts
        if not self.solution.design.formula.random or self.obstacle:
            return found
        normality = verdicts.random_effects(self.checks.tests("random_effects"))
        return found | {
            "random_effects": normality,
            "levels": verdict_on_levels(self.checks.tests("levels"), self._levels),
        }

    def without(self, rows: Sequence[int]) -> Consequences:
        """Of one row, with the variances and so the standard errors as they are."""
        (row,), own = rows, coefficients(self.model)
        other = replace(own, estimate=own.estimate - self.measures.shifts(self.checks.sensitivities)[:, row])
        return Consequences(own, other, self.checks.is_intercept)

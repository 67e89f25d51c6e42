"""The diagnosis of a model with variance parameters, from its whitened conditional residuals."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, reduce

import numpy as np
from msgspec.structs import replace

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
from lmcli.core.types import Cell, Floats
from lmcli.data.passes.scratch import Scratch
from lmcli.design.study import Study
from lmcli.estimators.mixed.conditional import ConditionalRows
from lmcli.estimators.mixed.held_rows import Holding, RowCollector, Stretch, mean_and_sd
from lmcli.estimators.model import HasVariances
from lmcli.estimators.projection import ProjectedRows
from lmcli.inference.contrasts import coefficients


def conditional_diagnoses(
    study: Study, models: Mapping[Cell, HasVariances], top: int, ordered: bool
) -> dict[Cell, Diagnosis]:
    """A row's residual depends on other rows, so all are gathered first. The pass for evidence then looks them up."""
    files, scratch = [file.input.name for file in study.data.files], Scratch()
    variables = list(range(len(study.schema.recipe.variables)))
    collectors = {
        group: RowCollector(scratch, model.columns, files, model.columns.groupings, variables)
        for group, model in models.items()
    }
    width = max(model.columns.matrix.shape[1] for model in models.values())
    by_clock = ordered and bool(study.roles.time or study.roles.unit)
    holding = next(iter(models.values())).holding or Holding(width, by_clock)
    parts = holding.revisit(study, collectors)
    rows = {
        group: model.conditional_rows(collectors[group], parts.pop(group), holding) for group, model in models.items()
    }
    lookups = {group: each.row_model(files) for group, each in rows.items()}
    work = {group: lookups[group].then(EvidencePass(study, model.solution, top)) for group, model in models.items()}
    return {
        group: ConditionalDiagnosis(
            study, summarize(models[group]), evidence, lookups[group], models[group], rows[group], ordered
        )
        for group, evidence in study.revisit(work, copies=4).items()
    }


class ConditionalDiagnosis(Diagnosis):
    model: HasVariances
    rows: ConditionalRows
    is_ordered: bool

    @property
    def follows_clock(self) -> bool:
        errors = self.solution.design.formula.errors
        return bool(self.is_ordered or (errors and errors.correlation == "ar1"))

    def _fitted(self, stretch: Stretch) -> Floats:
        """By the fixed terms."""
        design, values = self.solution.design, stretch.variables
        return design.response_in(values) - design.offset_in(values) - self.rows.marginal_residuals(stretch)

    @cached_property
    def _sums(self) -> ResidualSums:
        """Curves are tested under V⁻¹. Moments are of studentized residuals, since leverage is large and uneven."""
        rows, scale, terms = self.rows, self.evidence.scale, self.evidence.sums.curvature.terms
        mean, sd = mean_and_sd(map(self._fitted, stretches := rows.held.stretches))

        def fitted(stretch: Stretch) -> Floats:
            return (self._fitted(stretch) - mean) / (sd if self.solution.df_model else np.inf)

        def moments_of(stretch: Stretch, own: Floats) -> MomentSums:
            e = np.nan_to_num(Measures(scale, *own).studentized_internal)
            return MomentSums.of_columns(ProjectedRows(rows.plain_q(stretch)), e, fitted(stretch), is_orthonormal=False)

        by_q, by_e, own = rows.products(added_columns(terms, each.variables, fitted(each)) for each in stretches)
        curvature = CurvatureSums(terms, by_q, by_e / scale.sigma, own.diagonal(), own[-2, -1])
        moments = reduce(MomentSums.merge, map(moments_of, stretches, rows.residuals_and_leverage))
        return replace(self.evidence.sums, curvature=curvature, moments=moments)

    @property
    def _autocorrelation(self) -> list[Statistic]:
        sums = np.zeros(3)
        for earlier, later, shared in self.rows.neighbours() if self.is_ordered else ():
            (e, leverage), (firsts, seconds) = np.hstack([earlier, later]), np.split(np.arange(2 * len(shared)), 2)
            sums += lag_1_sums(e / self.evidence.scale.sigma, leverage, firsts, seconds, shared)
        return lag_1_test(sums)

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

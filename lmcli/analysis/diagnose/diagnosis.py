"""The diagnosis of one fit: its checks, their verdicts, and what each fault does to its conclusions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.diagnose import verdicts
from lmcli.analysis.diagnose.checks import Checks
from lmcli.analysis.diagnose.collinearity import Inflation, inflations, plain_inflations
from lmcli.analysis.diagnose.consequences import Consequences, without
from lmcli.analysis.diagnose.evidence import Evidence, EvidencePass
from lmcli.analysis.diagnose.measures import Measures
from lmcli.analysis.diagnose.neighbours import lagged_sums, periods_of
from lmcli.analysis.diagnose.refit import Refit
from lmcli.analysis.diagnose.rounding import is_rounding
from lmcli.analysis.diagnose.row_set import RowSet
from lmcli.analysis.diagnose.sample import Sample
from lmcli.analysis.diagnose.spread import Spread, clear_spreads
from lmcli.analysis.diagnose.verdicts import Verdict
from lmcli.analysis.fit import FitResult, summarize
from lmcli.core.types import Cell, Floats, Ints
from lmcli.design.study import Study
from lmcli.errors import Notice, counted
from lmcli.estimators.covariance import Sandwich
from lmcli.estimators.model import FittedModel
from lmcli.estimators.ols import OLS
from lmcli.estimators.projection import RowProjector
from lmcli.estimators.rows import RowModel
from lmcli.estimators.solution import Solution
from lmcli.frozen import Frozen
from lmcli.inference.contrasts import ContrastMatrix, coefficients, estimate


def least_squares_diagnoses(
    study: Study, models: Mapping[Cell, FittedModel], top: int, ordered: bool
) -> dict[Cell, Diagnosis]:
    """Neighbours in the file are met in the pass for evidence. Neighbours by the clock take one more."""
    rows = {group: RowModel.of(model.solution) for group, model in models.items()}
    is_timed = ordered and bool(study.roles.time or study.roles.unit)
    work = {
        group: rows[group].then(EvidencePass(study, model.solution, top, ordered and not is_timed))
        for group, model in models.items()
    }
    evidence = study.revisit(work, copies=4)
    if is_timed:
        scaled = {group: (rows[group], each.scale) for group, each in evidence.items()}
        for group, lagged in lagged_sums(study, scaled).items():
            evidence[group] = replace(evidence[group], sums=replace(evidence[group].sums, lagged=lagged))
    return {group: Diagnosis(study, summarize(model), evidence[group], rows[group]) for group, model in models.items()}


class Diagnosis(Frozen):
    study: Study
    result: FitResult
    evidence: Evidence
    row_model: RowModel

    @property
    def solution(self) -> Solution:
        return self.result.model.solution

    @property
    def projector(self) -> RowProjector:
        return self.row_model.projector

    @cached_property
    def sample(self) -> RowSet:
        rows = RowSet.joined(self.evidence.sampled)
        return rows if (periods := self._periods(rows)) is None else rows[periods.argsort()]

    @cached_property
    def measures(self) -> Measures:
        """Of the notable rows."""
        return self.evidence.notable.measures(self.evidence.scale)

    @property
    def influential(self) -> Ints:
        """Positions among the notable rows, those of leverage 1 first."""
        cook = np.where(self.measures.leverage == 1, np.inf, np.nan_to_num(self.measures.cooks_distance))
        return np.lexsort((-self.measures.leverage, -cook, ~self.checks.decides_a_slope))[
            : self.evidence.top * self.evidence.scale.has_leverage
        ]

    @cached_property
    def obstacle(self) -> str:
        """Why the residuals can tell nothing, if so."""
        if self.solution.is_exact:
            return "the fit is exact" if self.solution.df_residual else "there are no residual degrees of freedom"
        if self.solution.df_residual == 1:
            return "one residual degree of freedom shows no pattern"
        return "the fit is exact but for the rounding of the data" * self._is_rounding()

    def _is_rounding(self) -> bool:
        solution, design, rows = self.solution, self.solution.design, self.sample.followed_by(self.evidence.notable)
        slopes = (
            (slope, rows.values[column.monomial[0]])
            for column, slope in zip(design.columns, np.nan_to_num(solution.estimates))
            if len(column.monomial) == 1 and not column.pattern
        )
        response = design.response_in(rows.values)
        unexplained = solution.rss / (solution.rss + solution.explained)
        return is_rounding(unexplained, rows.residuals, response, slopes)

    @cached_property
    def _checks_of_all_rows(self) -> Checks:
        solution, evidence, design = self.solution, self.evidence, self.solution.design
        return Checks(
            evidence.sums.in_q(self.projector),
            evidence.groups,
            self.measures,
            self.projector.in_q(evidence.notable.q),
            self.sample.measures(evidence.scale).studentized_internal,
            None,
            solution.cov_factor,
            solution.kept & design.is_numeric,
            np.arange(len(design)) < design.formula.intercept,
            self.obstacle,
        )

    def refit_on(self, rows: RowSet) -> Refit:
        ordered = self.follows_clock or self.evidence.sums.lagged is not None
        inputs = self.study.frames.derivation.inputs.values()
        return Refit.of(
            Sample(rows, self.solution, inputs, self._checks_of_all_rows.most_curved, ordered, self._periods(rows))
        )

    def _periods(self, rows: RowSet) -> Floats | None:
        """Only where they are all the rows, and follow a clock."""
        return periods_of(self.study, rows) if self.follows_clock and len(rows) == self.solution.n else None

    @property
    def follows_clock(self) -> bool:
        """Whether that, and not the file, says which rows are neighbours."""
        lagged = self.evidence.sums.lagged
        return bool(lagged and not lagged.ends)

    @cached_property
    def refit(self) -> Refit:
        """The same model on the sample."""
        return self.refit_on(self.sample)

    @cached_property
    def checks(self) -> Checks:
        best = None if self.obstacle else self.refit.interaction
        return replace(self._checks_of_all_rows, interaction=best.test if best else None)

    @cached_property
    def spreads(self) -> list[Spread]:
        sample, schema = self.sample, self.solution.design.schema
        covariates = dict(zip(schema.recipe.variables[: schema.covariates], sample.values))
        studentized = sample.measures(self.evidence.scale).studentized_internal
        return clear_spreads(studentized, dict(zip(schema.recipe.factors, sample.labels)), covariates, sample.fitted)

    @cached_property
    def inflations(self) -> list[Inflation]:
        return inflations(self.solution)

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        collinearity = verdicts.collinearity(self.result.model, plain_inflations(self.solution))
        found = self.checks.verdicts | {"collinearity": collinearity}
        for check in self.allowed_for:
            found[check] = replace(found[check], grade=found[check].grade.replace("fail", "warn"))
        return found

    @property
    def allowed_for(self) -> list[str]:
        """The checks whose faults the chosen standard errors already meet."""
        covariance, roles = self.result.model.covariance, self.study.roles
        if not isinstance(covariance, Sandwich):
            return []
        within_clusters = *roles.clusters, *covariance.nested
        in_time = covariance.lags is not None or (roles.unit,) in within_clusters
        return [
            "variance",
            *["autocorrelation"] * in_time,
            *["grouping"] * ((roles.unit or roles.id,) in within_clusters),
        ]

    def graded(self, grade: str) -> list[str]:
        return [check for check, verdict in self.verdicts.items() if verdict.grade == grade]

    @property
    def failed(self) -> list[str]:
        return self.graded("fail")

    @cached_property
    def under_hc3(self) -> Consequences:
        covariance = self.evidence.hc3.covariance(self.solution, self.projector)
        hc3 = estimate(ContrastMatrix.identity(self.solution), covariance)
        return Consequences(coefficients(OLS.of(self.solution)), hc3, self.checks.is_intercept)

    def without(self, rows: Sequence[int]) -> Consequences:
        """`rows` are positions among the notable ones. Robust errors without them would take another pass, so those
        are left unknown."""
        model, other = self.result.model, without(self.checks, self.solution.estimates, rows)
        if model.covariance.is_robust:
            other = replace(other, std_error=np.full(len(other.estimate), np.nan))
        return Consequences(coefficients(model), other, self.checks.is_intercept)

    @property
    def notices(self) -> list[Notice]:
        notices = list(self.result.notices)
        if self.solution.df_residual == 1 and not self.solution.is_exact:
            message = "one residual degree of freedom: without any row the fit is exact, so no check can run"
            notices.append(Notice("too_few_rows", message))
        elif (alone := int((self.measures.leverage == 1).sum())) and self.solution.df_residual:
            message = f"leverage 1 in {counted(alone, 'row')}: such a row has no deletion measures"
            notices.append(Notice("leverage_one", message))
        return notices

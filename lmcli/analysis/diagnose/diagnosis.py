"""What `diagnose` works out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmcli.analysis.diagnose import statistics, verdicts
from lmcli.analysis.diagnose.cause import AuxiliaryRegression
from lmcli.analysis.diagnose.collinearity import Inflation, inflations, plain_inflations
from lmcli.analysis.diagnose.curvature import CurvatureTerm, curvature_terms
from lmcli.analysis.diagnose.evidence import Evidence, EvidencePass
from lmcli.analysis.diagnose.measures import Measures
from lmcli.analysis.diagnose.row_set import RowSet
from lmcli.analysis.diagnose.statistics import Statistic
from lmcli.analysis.diagnose.verdicts import Verdict
from lmcli.analysis.fit import FitResult, summarize
from lmcli.analysis.fitting import fit_formula
from lmcli.core.outcomes import Outcomes
from lmcli.core.tails import t_multiplier
from lmcli.core.types import Floats, Ints
from lmcli.design.study import Study
from lmcli.errors import Notice, counted
from lmcli.estimators.covariance import Sandwich
from lmcli.estimators.ols import OLS
from lmcli.estimators.projection import RowProjector
from lmcli.estimators.rows import RowModel
from lmcli.estimators.solution import Solution
from lmcli.formula.spec import CHECKS
from lmcli.formula.syntax import Name, label
from lmcli.inference.contrasts import ContrastMatrix, Estimates, coefficients, estimate

# A row is far out among the covariates at this multiple of the mean leverage.
_FAR = 2.5


def diagnose(study: Study, top: int, ordered: bool) -> Outcomes[Diagnosis]:
    models = fit_formula(study)
    solutions = {group: model.solution for group, model in models.done.items()}
    rows = {group: RowModel.of(solution) for group, solution in solutions.items()}
    work = {
        group: rows[group].then(EvidencePass(solution, top, ordered, _outlying(solution)))
        for group, solution in solutions.items()
    }
    evidence = study.revisit(work, copies=4)
    return models.then(lambda group, model: Diagnosis(summarize(model), evidence[group], rows[group].projector))


def _outlying(solution: Solution) -> float:
    """The internally studentized residual at which Bonferroni's test turns suggestive."""
    df = solution.df_residual
    t = float(t_multiplier(1 - verdicts.SUGGESTIVE / solution.n, df - 1))
    return t * (df / (df - 1 + t**2)) ** 0.5 if df > 1 else np.inf


@dataclass(frozen=True)
class Diagnosis:
    result: FitResult
    evidence: Evidence
    projector: RowProjector

    @cached_property
    def curves(self) -> list[CurvatureTerm]:
        return curvature_terms(self.solution)

    @property
    def solution(self) -> Solution:
        return self.result.model.solution

    @cached_property
    def sample(self) -> RowSet:
        return RowSet.joined(self.evidence.sampled)

    @cached_property
    def measures(self) -> Measures:
        """Of the notable rows."""
        return self.evidence.notable.measures(self.evidence.scale)

    @property
    def influential(self) -> Ints:
        """Positions among the notable rows, those of leverage 1 first."""
        cook = np.where(self.measures.leverage == 1, np.inf, np.nan_to_num(self.measures.cooks_distance))
        carriers = verdicts.carries_a_slope(self.solution, self.evidence, self.projector)
        return np.lexsort((-self.measures.leverage, -cook, ~carriers))[: self.evidence.top]

    @cached_property
    def sensitivities(self) -> Floats:
        """How each coefficient moves with each notable row's weighted response."""
        return self.solution.cov_factor @ self.projector.in_q(self.evidence.notable.q)

    @property
    def obstacle(self) -> str:
        """Why the residuals can tell nothing, if so."""
        if self.solution.is_exact:
            return "the fit is exact" if self.solution.df_residual else "there are no residual degrees of freedom"
        return "one residual degree of freedom shows no pattern" if self.solution.df_residual == 1 else ""

    @cached_property
    def statistics(self) -> list[Statistic]:
        solution, evidence, projector = self.solution, self.evidence, self.projector
        if self.obstacle:
            return []
        return [
            *statistics.normality(solution, evidence, self.sample),
            *statistics.linearity(solution, evidence, projector, self.curves),
            *statistics.variance(solution, evidence, projector),
            *statistics.outliers(solution, evidence),
            *statistics.autocorrelation(solution, evidence, projector),
        ]

    @cached_property
    def inflations(self) -> list[Inflation]:
        return inflations(self.solution)

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        solution, evidence, model = self.solution, self.evidence, self.result.model
        found = dict.fromkeys(CHECKS, verdicts.skipped(self.obstacle))
        found["influence"] = verdicts.influence(solution, evidence, self.projector, self.obstacle)
        found["collinearity"] = verdicts.collinearity(model, plain_inflations(solution))
        if self.obstacle:
            return found
        tests = {check: [each for each in self.statistics if each.check == check] for check in CHECKS}
        found["normality"] = verdicts.normality(tests["normality"], evidence)
        found["linearity"] = verdicts.linearity(tests["linearity"])
        found["variance"] = verdicts.variance(tests["variance"])
        found["outliers"] = verdicts.outliers(tests["outliers"], solution, evidence, self.sensitivities)
        found["autocorrelation"] = verdicts.autocorrelation(tests["autocorrelation"])
        for check in self.allowed_for:
            found[check] = replace(found[check], grade=found[check].grade.replace("fail", "warn"))
        return found

    @property
    def allowed_for(self) -> list[str]:
        """The checks whose faults the chosen standard errors already meet."""
        covariance = self.result.model.covariance
        if not isinstance(covariance, Sandwich):
            return []
        return ["variance"] if covariance.lags is None else ["variance", "autocorrelation"]

    @property
    def failed(self) -> list[str]:
        return [check for check, verdict in self.verdicts.items() if verdict.grade == "fail"]

    @cached_property
    def cause(self) -> str | None:
        row = self.verdicts["influence"].row
        leverage = self.measures.leverage[row] if row is not None and "influence" in self.failed else 0
        if leverage == 1:
            return "influence"
        return (
            self.auxiliary.cause(self.failed, leverage > min(_FAR * self.solution.rank / self.solution.n, 0.9))
            if self.failed
            else None
        )

    @cached_property
    def _auxiliary_rows(self) -> RowSet:
        studentized = np.abs(self.sample.measures(self.evidence.scale).studentized_internal)
        suspect = ~(studentized <= _outlying(self.solution))
        if "influence" in self.failed:
            place = self.evidence.notable.places[self.verdicts["influence"].row or 0]
            suspect |= [each == place for each in self.sample.places]
        return self.sample[~suspect]

    @cached_property
    def auxiliary(self) -> AuxiliaryRegression:
        return AuxiliaryRegression(
            self._auxiliary_rows, self.covariates, list(self.solution.design.basis.recipe.groupings)
        )

    @property
    def covariates(self) -> dict[str, int]:
        """Their labels and rows among the variables, the most curved first."""
        shares = {each.term: each.size for each in self.statistics if each.check == "linearity" and each.ran}
        named = {
            label(self.solution.design.basis.recipe.variables[curve.variable]): curve.variable for curve in self.curves
        }
        return dict(sorted(named.items(), key=lambda item: -shares.get(item[0], 0)))

    @cached_property
    def transform(self) -> str | None:
        formula = self.solution.design.formula
        if not isinstance(formula.response, Name) or formula.offsets or self.evidence.least_response <= 0:
            return None
        return self.auxiliary.transform(
            self._auxiliary_rows.values[self.solution.design.schema.position_of(formula.response)]
        )

    @cached_property
    def classical(self) -> Estimates:
        return coefficients(OLS.of(self.solution))

    @cached_property
    def hc3(self) -> Estimates:
        return estimate(
            ContrastMatrix.identity(self.solution), self.evidence.hc3.covariance(self.solution, self.projector)
        )

    def without(self, row: int) -> Estimates:
        """The classical estimates if one notable row were deleted."""
        measures, solution = self.measures, self.solution
        lengths = (solution.cov_factor**2).sum(axis=1) + self.sensitivities[:, row] ** 2 / measures.one_minus_leverage[
            row
        ]
        errors = np.sqrt(solution.residual_variance * measures.variance_ratio[row] * lengths)
        return Estimates(
            solution.estimates - measures.shifts(self.sensitivities)[:, row], errors, solution.df_residual - 1
        )

    @property
    def hc3_changes(self) -> Floats:
        """The share by which HC3 changes each standard error. The intercept's counts only if it is alone."""
        changes = np.nan_to_num(self.hc3.std_error / self.classical.std_error - 1)
        changes[: self.solution.design.formula.intercept and len(changes) > 1] = 0
        return changes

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

"""What `diagnose` works out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmcli.analysis.diagnose import statistics, verdicts
from lmcli.analysis.diagnose.cause import Bench
from lmcli.analysis.diagnose.collinearity import Inflation, inflations, plain_inflations
from lmcli.analysis.diagnose.evidence import Bend, Evidence, Gatherer
from lmcli.analysis.diagnose.measures import Measures
from lmcli.analysis.diagnose.row_set import RowSet
from lmcli.analysis.diagnose.statistics import Statistic
from lmcli.analysis.diagnose.verdicts import Verdict
from lmcli.analysis.fit import FitResult, summarize
from lmcli.core.tails import t_multiplier
from lmcli.core.types import Floats, Ints
from lmcli.errors import Notice, counted
from lmcli.estimation.fit import Fit
from lmcli.estimation.inference import Estimates, Inference
from lmcli.estimation.outcomes import Outcomes
from lmcli.estimation.rows import Lens, RowModel
from lmcli.estimation.study import Study
from lmcli.formula.spec import CHECKS, CovarianceSpec
from lmcli.formula.syntax import Name, label

# A row is far out among the covariates at this multiple of the mean leverage.
_FAR = 2.5


def diagnose(study: Study, errors: CovarianceSpec, top: int, ordered: bool) -> Outcomes[Diagnosis]:
    fits = study.solve(lambda sample: study.fit(study.formulas[0], sample))
    visits = {
        group: (RowModel.of(fit), Gatherer(fit, top, ordered, _outlying(fit))) for group, fit in fits.done.items()
    }
    evidence = study.revisit({group: {"evidence": visit} for group, visit in visits.items()}, copies=4)
    inferences = study.infer({group: [fit] for group, fit in fits.done.items()}, errors)
    return fits.then(
        lambda group, _: Diagnosis(
            summarize(inferences(group)[0]), evidence[group]["evidence"], visits[group][0].lens, visits[group][1].bends
        )
    )


def _outlying(fit: Fit) -> float:
    """The internally studentized residual at which Bonferroni's test turns suggestive."""
    df = fit.df_residual
    t = t_multiplier(1 - verdicts.SUGGESTIVE / fit.n, df - 1)
    return t * (df / (df - 1 + t**2)) ** 0.5 if df > 1 else np.inf


@dataclass(frozen=True)
class Diagnosis:
    result: FitResult
    evidence: Evidence
    lens: Lens
    bends: list[Bend]

    @property
    def fit(self) -> Fit:
        return self.result.fit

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
        carriers = verdicts.carries_a_slope(self.fit, self.evidence, self.lens)
        return np.lexsort((-self.measures.leverage, -cook, ~carriers))[: self.evidence.top]

    @cached_property
    def loaded(self) -> Floats:
        return self.fit.loadings @ self.lens.in_q(self.evidence.notable.features)

    @property
    def obstacle(self) -> str:
        """Why the residuals can tell nothing, if so."""
        if self.fit.is_exact:
            return "the fit is exact" if self.fit.df_residual else "there are no residual degrees of freedom"
        return "one residual degree of freedom shows no pattern" if self.fit.df_residual == 1 else ""

    @cached_property
    def statistics(self) -> list[Statistic]:
        fit, evidence, lens = self.fit, self.evidence, self.lens
        if self.obstacle:
            return []
        return [
            *statistics.normality(fit, evidence, self.sample),
            *statistics.linearity(fit, evidence, lens, self.bends),
            *statistics.variance(fit, evidence, lens),
            *statistics.outliers(fit, evidence),
            *statistics.autocorrelation(fit, evidence, lens),
        ]

    @cached_property
    def inflations(self) -> list[Inflation]:
        return inflations(self.fit)

    @cached_property
    def verdicts(self) -> dict[str, Verdict]:
        fit, evidence, inference = self.fit, self.evidence, self.result.inference
        found = dict.fromkeys(CHECKS, verdicts.skipped(self.obstacle))
        found["influence"] = verdicts.influence(fit, evidence, self.lens, self.obstacle)
        found["collinearity"] = verdicts.collinearity(inference, plain_inflations(fit))
        if self.obstacle:
            return found
        tests = {check: [each for each in self.statistics if each.check == check] for check in CHECKS}
        found["normality"] = verdicts.normality(tests["normality"], evidence)
        found["linearity"] = verdicts.linearity(tests["linearity"])
        found["variance"] = verdicts.variance(tests["variance"])
        found["outliers"] = verdicts.outliers(tests["outliers"], fit, evidence, self.loaded)
        found["autocorrelation"] = verdicts.autocorrelation(tests["autocorrelation"])
        for check in self.allowed_for:
            found[check] = replace(found[check], grade=found[check].grade.replace("fail", "warn"))
        return found

    @property
    def allowed_for(self) -> list[str]:
        """The checks whose faults the chosen standard errors already meet."""
        covariance = self.result.inference.covariance
        return ["variance"] * (covariance.matrix is not None) + ["autocorrelation"] * (covariance.lags is not None)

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
            self.bench.cause(self.failed, leverage > min(_FAR * self.fit.rank / self.fit.n, 0.9))
            if self.failed
            else None
        )

    @cached_property
    def _bench_rows(self) -> RowSet:
        studentized = np.abs(self.sample.measures(self.evidence.scale).studentized_internal)
        suspect = ~(studentized <= _outlying(self.fit))
        if "influence" in self.failed:
            place = self.evidence.notable.places[self.verdicts["influence"].row or 0]
            suspect |= [each == place for each in self.sample.places]
        return self.sample[~suspect]

    @cached_property
    def bench(self) -> Bench:
        return Bench(self._bench_rows, self.covariates, list(self.fit.design.basis.recipe.groupings))

    @property
    def covariates(self) -> dict[str, int]:
        """Their labels and rows among the variables, the most bent first."""
        shares = {each.term: each.size for each in self.statistics if each.check == "linearity" and each.ran}
        named = {label(self.fit.design.basis.recipe.variables[bend.variable]): bend.variable for bend in self.bends}
        return dict(sorted(named.items(), key=lambda item: -shares.get(item[0], 0)))

    @cached_property
    def transform(self) -> str | None:
        formula = self.fit.design.formula
        if not isinstance(formula.response, Name) or formula.offsets or self.evidence.least_response <= 0:
            return None
        return self.bench.transform(self._bench_rows.values[self.fit.design.schema.position_of(formula.response)])

    @cached_property
    def classical(self) -> Estimates:
        return Inference.classical(self.fit).coefficients

    @cached_property
    def hc3(self) -> Estimates:
        return Inference(self.fit, self.evidence.hc3.covariance(self.fit, self.lens)).coefficients

    def without(self, row: int) -> Estimates:
        """The classical estimates if one notable row were deleted."""
        measures, fit = self.measures, self.fit
        lengths = (fit.loadings**2).sum(axis=1) + self.loaded[:, row] ** 2 / measures.slack[row]
        errors = np.sqrt(fit.variance * measures.variance_ratio[row] * lengths)
        return Estimates(fit.estimates - measures.shifts(self.loaded)[:, row], errors, fit.df_residual - 1)

    @property
    def notices(self) -> list[Notice]:
        notices = list(self.result.notices)
        if self.fit.df_residual == 1 and not self.fit.is_exact:
            message = "one residual degree of freedom: without any row the fit is exact, so no check can run"
            notices.append(Notice("too_few_rows", message))
        elif (alone := int((self.measures.leverage == 1).sum())) and self.fit.df_residual:
            message = f"leverage 1 in {counted(alone, 'row')}: such a row has no deletion measures"
            notices.append(Notice("leverage_one", message))
        return notices

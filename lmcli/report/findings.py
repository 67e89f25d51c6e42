"""Each verdict of `diagnose` in words: what was found, what it does to the conclusions, and what to run."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lmcli.analysis.diagnose.diagnosis import Diagnosis
from lmcli.analysis.diagnose.statistics import Statistic, ar1_error_inflation, shape
from lmcli.analysis.diagnose.verdicts import Verdict, sigma_fall
from lmcli.errors import listed
from lmcli.estimators.covariance import depends_on
from lmcli.formula.spec import CovarianceSpec
from lmcli.formula.syntax import Call, Chain, Literal, label
from lmcli.formula.terms import Formula, Term
from lmcli.inference.contrasts import Estimates
from lmcli.inference.estimability import dependencies
from lmcli.report.commands import Invocation
from lmcli.report.numbers import p_is, percent, significant, two_decimals

_SIGNIFICANT = 0.05


@dataclass(frozen=True)
class Remedy:
    advice: str
    command: str


@dataclass(frozen=True)
class Finding:
    found: str
    consequence: str = ""
    remedy: Remedy | None = None


class Findings:
    def __init__(self, diagnosis: Diagnosis, invocation: Invocation) -> None:
        self._diagnosis, self._invocation = diagnosis, invocation
        self._solution, self._formula = diagnosis.solution, diagnosis.solution.design.formula

    def __getitem__(self, check: str) -> Finding:
        verdict = self._diagnosis.verdicts[check]
        if verdict.grade == "skipped":
            return Finding(verdict.reason)
        finding: Finding = getattr(self, f"_{check}")(verdict)
        if verdict.grade == "pass":
            return Finding(finding.found + "; too slight to matter" * verdict.is_slight)
        if check in self._diagnosis.allowed_for:
            return Finding(finding.found, "the standard errors chosen allow for it")
        return finding

    def row_name(self, row: int) -> str:
        rows = self._diagnosis.evidence.notable
        file = f" of {rows.files[row]}" * (len(self._invocation.source.paths) > 1)
        return f"{rows.ids[row]}" if rows.ids[row] else f"line {rows.lines[row]}{file}"

    def _normality(self, verdict: Verdict) -> Finding:
        skewness, kurtosis = shape(self._diagnosis.evidence)
        found = f"skewness {two_decimals(skewness)}, excess kurtosis {two_decimals(kurtosis)} ({p_is(verdict.p_value)})"
        if verdict.grade == "pass":
            return Finding(found)
        tests = (
            "p-values are only rough" if self._solution.df_residual < 100 else "at this size, p-values suffer little"
        )
        return Finding(found, f"prediction intervals are wrong; {tests}", self._transformed() or self._robust())

    def _linearity(self, verdict: Verdict) -> Finding:
        curves = [each for each in self._diagnosis.statistics if each.check == "linearity" and each.term and each.ran]
        worst = max(curves, key=lambda each: each.size, default=None)
        assert verdict.statistic is not None
        # A covariate that explains most of what the fitted values' powers do is the plainer account.
        blamed = worst if worst and worst.size >= verdict.statistic.size / 2 else verdict.statistic
        added = f"a curve in {blamed.term or 'the fitted values'}"
        if verdict.grade == "pass":
            return Finding(f"the best curve explains {percent(verdict.statistic.size)} ({p_is(verdict.p_value)})")
        found = f"{added} explains {percent(blamed.size)} of the residual variance ({p_is(verdict.p_value)})"
        consequence = f"the effect of {blamed.term} is curved" if blamed.term else "predictions are biased in places"
        mended = (None if blamed.term else self._with_interactions()) or (
            self._with_power(worst) if worst else self._robust()
        )
        needs_more = {"variance", "normality"} <= set(self._diagnosis.failed) and blamed.size < 0.5
        return Finding(found, consequence, (self._transformed() if needs_more or not blamed.term else None) or mended)

    def _variance(self, verdict: Verdict) -> Finding:
        spread = self._diagnosis.auxiliary.spread if verdict.grade != "pass" else None
        hc3, moves = self._diagnosis.hc3, self._diagnosis.hc3_changes
        most = int(np.abs(moves).argmax())
        if verdict.grade == "pass":
            return Finding(f"HC3 moves no term's error over {percent(abs(moves[most]))} ({p_is(verdict.p_value)})")
        found = "the spread is unequal"
        if spread and spread.p_value < _SIGNIFICANT and 0 < spread.ratio < np.inf:
            fold = f"{max(spread.ratio, 1 / spread.ratio):.1f}-fold"
            trend = f"{'grows' if spread.ratio > 1 else 'shrinks'} {fold} with"
            found = f"the spread {f'differs {fold} between levels of' if spread.is_factor else trend} {spread.follows}"
        change = f"{'raises' if moves[most] > 0 else 'lowers'} the error of {self._solution.design.names[most]}"
        consequence = "; ".join([f"HC3 {change} by {percent(abs(moves[most]))}", *self._turned(hc3)])
        return Finding(f"{found} ({p_is(verdict.p_value)})", consequence, self._transformed() or self._robust())

    def _outliers(self, verdict: Verdict) -> Finding:
        assert verdict.statistic is not None and verdict.row is not None
        evidence, t, row = self._diagnosis.evidence, abs(verdict.statistic.value), self.row_name(verdict.row)
        found = f"{row} is {t:.1f}σ out ({p_is(verdict.p_value)})" if t == t else f"{row} alone is off an exact fit"
        if verdict.grade == "pass":
            return Finding(f"at worst, {found}")
        count = max(evidence.outliers, 1)
        found += f", the worst of {count:,}" * (count > 1)
        consequence = f"without {'them' if count > 1 else 'it'} σ falls {percent(sigma_fall(evidence))}"
        remedy = self._listing("Check such rows for errors of entry; being far out is no reason to delete one")
        return Finding(found, "; ".join([consequence, *self._turned(self._diagnosis.without(verdict.row))]), remedy)

    def _influence(self, verdict: Verdict) -> Finding:
        assert verdict.row is not None
        diagnosis, row, name = self._diagnosis, verdict.row, self.row_name(verdict.row)
        names, leverage = np.array(self._solution.design.names, dtype=object), diagnosis.measures.leverage[row]
        honest = self._with_errors("Check the row, and use errors that show how much rests on it", "hc3")
        honest = honest or self._listing("Check the row for an error of entry")
        if leverage == 1:
            resting = depends_on(
                self._solution.cov_factor, diagnosis.projector.in_q(diagnosis.evidence.notable.q[:, [row]])
            )
            resting &= self._solution.design.is_numeric | (verdict.grade != "fail")
            found = f"{name} has leverage 1" + ": it is alone in its level or cell" * (verdict.grade != "fail")
            return Finding(found, f"it alone decides {listed(names[resting], 3)}", honest)
        cook = f"Cook's distance {significant(diagnosis.measures.cooks_distance[row], 2)}"
        if verdict.grade == "pass":
            return Finding(f"at most, {name} has {cook}")
        without, shifts = diagnosis.without(row), diagnosis.sensitivities[:, row] / diagnosis.classical.std_error
        most = int(np.nan_to_num(np.abs(shifts) * (names != "(Intercept)")).argmax())
        before, after = (significant(each[most], 3) for each in (self._solution.estimates, without.estimate))
        moved = f"without it {names[most]} goes from {before} to {after}"
        return Finding(
            f"{name} has {cook} and leverage {leverage:.2f}", "; ".join([moved, *self._turned(without)]), honest
        )

    def _collinearity(self, verdict: Verdict) -> Finding:
        search = self._invocation.command("select", self._formula, "--criterion", "bic")
        remedy = Remedy("Drop or combine overlapping terms", search)
        if verdict.inflation is None:
            aliased = [
                self._solution.design.names[column]
                for column, others in dependencies(self._solution).items()
                if len(others)
            ]
            return Finding(f"aliased: {listed(aliased, 3)}", "their effects cannot be told from the others'", remedy)
        term, inflation = verdict.inflation.term.label, verdict.inflation.per_column
        if verdict.grade == "pass":
            return Finding(f"at most, {term} has variance inflation {significant(inflation, 3)}")
        found = f"{term} has variance inflation {significant(inflation, 3)}"
        return Finding(found, f"overlap with other terms makes its error {inflation**0.5:.1f} times as large", remedy)

    def _autocorrelation(self, verdict: Verdict) -> Finding:
        assert verdict.statistic is not None
        r = verdict.statistic.size
        consequence = f"errors of slowly changing terms should be about {ar1_error_inflation(r):.1f} times as large"
        remedy = self._with_errors("Use Newey-West errors", "hac")
        return Finding(f"neighbours correlate at {two_decimals(r)} ({p_is(verdict.p_value)})", consequence, remedy)

    def _turned(self, other: Estimates) -> list[str]:
        """The conclusions about slopes and levels that other estimates would change."""
        own, names = self._diagnosis.classical, np.array(self._solution.design.names, dtype=object)
        was, becomes, slopes = (own.p_value < _SIGNIFICANT, other.p_value < _SIGNIFICANT, names != "(Intercept)")
        changes = {
            "the sign changes for": (own.estimate * other.estimate < 0) & (was | becomes),
            "significance is lost for": was & (other.p_value >= _SIGNIFICANT),
            "significance is gained for": becomes & ~was,
        }
        return [
            f"{change} {listed(names[which & slopes], 3)}"
            for change, which in changes.items()
            if (which & slopes).any()
        ]

    def _robust(self) -> Remedy | None:
        return self._with_errors("Use robust errors", "hc3")

    def _with_errors(self, advice: str, kind: str) -> Remedy | None:
        """None where the errors chosen allow for as much already, or for something that these would not."""
        if self._invocation.errors.kind in (kind, "hac", "cluster"):
            return None
        return Remedy(advice, self._invocation.command("fit", self._formula, errors=CovarianceSpec(kind)))

    def _listing(self, advice: str) -> Remedy:
        return self._retried(advice, self._formula, "--table", "influential", "--top", "10")

    def _retried(self, advice: str, formula: Formula, *more: str) -> Remedy:
        ordered = ["--ordered"] * (self._diagnosis.evidence.lagged is not None)
        return Remedy(advice, self._invocation.command("diagnose", formula, *ordered, *more))

    def _transformed(self) -> Remedy | None:
        function, response = self._diagnosis.transform, self._formula.response
        if function is None:
            return None
        advice = f"Box-Cox points to the {'log' if function == 'log' else 'square root'} of {label(response)}"
        return self._retried(advice, replace(self._formula, response=Call(function, (response,))))

    def _with_power(self, test: Statistic) -> Remedy:
        variables = self._solution.design.basis.recipe.variables
        curve = next(curve for curve in self._diagnosis.curves if label(variables[curve.variable]) == test.term)
        variable = variables[curve.variable]
        is_compound = isinstance(variable, Chain) or str(variable).startswith("-")
        power = Chain(Call("I", (variable,)) if is_compound else variable, (("^", Literal(str(curve.power))),))
        advice = f"Add {'the square' if curve.power == 2 else f'power {curve.power}'} of {test.term}"
        return self._retried(advice, replace(self._formula, terms=(*self._formula.terms, Term((power,)))))

    def _with_interactions(self) -> Remedy | None:
        plain = [term.parts[0] for term in self._formula.terms if len(term.parts) == 1][:10]
        present = {frozenset(term.parts) for term in self._formula.terms}
        pairs = [
            Term((a, b)) for at, a in enumerate(plain) for b in plain[at + 1 :] if frozenset((a, b)) not in present
        ]
        if not pairs:
            return None
        wider = replace(self._formula, terms=(*self._formula.terms, *pairs))
        return Remedy("Search for an interaction", self._invocation.command("select", wider, "--criterion", "bic"))

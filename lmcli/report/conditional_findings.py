"""The verdicts on a model with variance parameters."""

from __future__ import annotations

from msgspec.structs import replace

from lmcli.analysis.diagnose.levels import NOTABLE_SHIFT
from lmcli.analysis.diagnose.measures import SUGGESTIVE
from lmcli.analysis.diagnose.verdicts import Verdict
from lmcli.formula.error_terms import ErrorTerms
from lmcli.report.findings import Finding, Findings, Remedy, passed
from lmcli.report.numbers import p_is, two_decimals


class ConditionalFindings(Findings):
    @property
    def _errors(self) -> ErrorTerms:
        return self._formula.errors or ErrorTerms(None, False, None, None)

    def _with_errors(self, advice: str, kind: str) -> None:
        """Robust errors are for least squares."""

    def _retried(self, advice: str, errors: ErrorTerms, *more: str) -> Remedy:
        return Remedy(advice, self._invocation.command("diagnose", replace(self._formula, errors=errors), *more))

    def _linearity(self, verdict: Verdict) -> Finding:
        if verdict.grade == "pass":
            return passed(verdict, "no curve is missed", "a curve is missed")
        return super()._linearity(verdict)

    def _variance(self, verdict: Verdict) -> Finding:
        if verdict.grade == "pass":
            return super()._variance(verdict)
        return Finding(f"{self._unequal_spread} ({p_is(verdict.p_value)})", "errors and intervals may be wrong")

    def _collinearity(self, verdict: Verdict) -> Finding:
        return replace(super()._collinearity(verdict), remedy=None)

    def _autocorrelation(self, verdict: Verdict) -> Finding:
        finding = super()._autocorrelation(verdict)
        if verdict.grade == "pass" or verdict.statistic is None:
            return finding
        found = f"neighbours still correlate at {two_decimals(verdict.statistic.size)} ({p_is(verdict.p_value)})"
        remedy = None
        if self._errors.correlation == "exchangeable":
            remedy = self._retried(
                "Let neighbouring errors correlate", replace(self._errors, correlation="ar1"), "--ordered"
            )
        return Finding(found, "errors of terms that change over time may be wrong", remedy)

    def _random_effects(self, verdict: Verdict) -> Finding:
        assert verdict.statistic is not None
        if verdict.grade == "pass":
            return passed(verdict, "they look normal", "they are not quite normal")
        found = f"those of {verdict.statistic.term} are skewed or have long tails ({p_is(verdict.p_value)})"
        return Finding(found, "their SD's interval and predictions for new levels are wrong", self._effects())

    def _levels(self, verdict: Verdict) -> Finding:
        assert verdict.statistic is not None
        stands_out, influential = f"{verdict.statistic.term} stands out", verdict.influential_level
        if verdict.grade == "pass":
            return passed(verdict, "no level stands out or carries a coefficient", stands_out)
        found = [f"{stands_out} ({p_is(verdict.p_value)})"] * (verdict.p_value < SUGGESTIVE)
        if influential and influential.standard_errors >= NOTABLE_SHIFT:
            name = self._names[influential.coefficient]
            found.append(f"{influential.level} alone moves {name} by {influential.standard_errors:.1f} standard errors")
        return Finding("; ".join(found), remedy=self._effects())

    def _effects(self) -> Remedy:
        command = self._invocation.command("fit", self._formula, "--table", "random_effects")
        return Remedy("Look through the levels' effects", command)

"""Each verdict of `diagnose` in words: what was found, what it does to the conclusions, and what to run."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lmcli.analysis.diagnose.consequences import Consequences
from lmcli.analysis.diagnose.diagnosis import Diagnosis
from lmcli.analysis.diagnose.statistics import ar1_error_inflation, shape
from lmcli.analysis.diagnose.verdicts import Verdict, sigma_fall
from lmcli.errors import listed
from lmcli.formula.spec import CovarianceSpec
from lmcli.formula.syntax import label
from lmcli.frozen import Frozen
from lmcli.inference.estimability import dependencies
from lmcli.report.commands import Invocation
from lmcli.report.numbers import p_is, percent, significant, two_decimals


class Remedy(Frozen):
    advice: str
    command: str


class Finding(Frozen):
    found: str
    consequence: str = ""
    # What to do if there is no repair.
    remedy: Remedy | None = None


class Findings:
    def __init__(self, diagnosis: Diagnosis, invocation: Invocation) -> None:
        self._diagnosis, self._invocation = diagnosis, invocation
        self._solution, self._formula = diagnosis.solution, diagnosis.solution.design.formula
        self._names = diagnosis.solution.design.names

    def __getitem__(self, check: str) -> Finding:
        verdict = self._diagnosis.verdicts[check]
        if verdict.grade == "skipped":
            return Finding(verdict.reason)
        finding: Finding = getattr(self, f"_{check}")(verdict)
        if verdict.grade == "pass":
            return Finding(finding.found)
        if check in self._diagnosis.allowed_for:
            return Finding(finding.found, "the standard errors chosen allow for it")
        return finding

    def row_name(self, row: int) -> str:
        rows = self._diagnosis.evidence.notable
        line = f"line {rows.lines[row]}" + f" of {rows.files[row]}" * (len(self._invocation.source.paths) > 1)
        is_shared = self._diagnosis.verdicts["grouping"].statistic and not self._invocation.roles.unit
        return f"{line} ({rows.ids[row]})" if rows.ids[row] and is_shared else rows.ids[row] or line

    def _row_names(self, rows: Sequence[int]) -> str:
        first, *others = names = list(map(self.row_name, rows))
        if all(name.startswith("line ") for name in names):
            names = [first.replace("line", "lines", 1), *(name.removeprefix("line ") for name in others)]
        return in_words(names)

    def _normality(self, verdict: Verdict) -> Finding:
        if verdict.grade == "pass":
            return passed(verdict, "the residuals look normal", "the residuals are not quite normal")
        skewness, kurtosis = shape(self._diagnosis.checks.sums)
        fault = "have long tails"
        if self._diagnosis.checks.is_skewed:
            fault = f"are skewed to the {'right' if skewness > 0 else 'left'}"
        moments = f"skewness {two_decimals(skewness)}, excess kurtosis {two_decimals(kurtosis)}"
        tests = (
            "p-values are only rough" if self._solution.df_residual < 100 else "at this size, p-values suffer little"
        )
        found = f"the residuals {fault} ({moments}, {p_is(verdict.p_value)})"
        return Finding(found, f"prediction intervals are wrong; {tests}", self._robust())

    def _linearity(self, verdict: Verdict) -> Finding:
        if verdict.grade == "pass":
            return passed(verdict, "no curve or interaction is missed", "a curve or interaction is missed")
        curve = self._diagnosis.checks.clearest_curve
        added = f"a curve in {curve.term or 'the fitted values'}"
        added = f"the interaction {curve.term}" if curve.test == "interaction" else added
        found = f"{added} explains {percent(curve.size)} of the residual variance ({p_is(verdict.p_value)})"
        return Finding(found, remedy=self._robust())

    def _variance(self, verdict: Verdict) -> Finding:
        if verdict.grade == "pass":
            return passed(verdict, "no sign of unequal spread", "the spread is not quite equal")
        found, hc3 = f"{self._unequal_spread} ({p_is(verdict.p_value)})", self._diagnosis.under_hc3
        if not self._names:
            return Finding(found)
        most, share = hc3.error_change
        change = f"{'raises' if share > 0 else 'lowers'} the error of {self._names[most]} by {percent(abs(share))}"
        change = f"{self._diagnosis.evidence.hc3.kind.upper()} {change}"
        consequence = "; ".join([change, *changed_conclusions(hc3, self._names)])
        return Finding(found, consequence, self._robust())

    @property
    def _unequal_spread(self) -> str:
        found = "the spread is unequal"
        for spread in self._diagnosis.spreads[:1]:
            follows, fold = spread.follows, f"{max(spread.ratio, 1 / spread.ratio):.1f}-fold"
            if isinstance(follows, str):
                found = f"the spread differs {fold} between levels of {follows}"
            else:
                trend = "grows" if spread.ratio > 1 else "shrinks"
                found = f"the spread {trend} {fold} with {label(follows) if follows else 'the fitted values'}"
        return found

    def _outliers(self, verdict: Verdict) -> Finding:
        assert verdict.statistic is not None and verdict.row is not None
        checks, t, row = self._diagnosis.checks, abs(verdict.statistic.value), self.row_name(verdict.row)
        found = f"{row} is {t:.1f}σ out" if t == t else f"{row} alone is off an exact fit"
        if verdict.grade == "pass":
            return passed(verdict, "no row is further out than chance allows", found)
        count = max(checks.sums.outliers, 1)
        found += f" ({p_is(verdict.p_value)})" * (t == t) + f", the worst of {count:,}" * (count > 1)
        falls = f"without {'them' if count > 1 else 'it'} σ falls {percent(sigma_fall(checks.sums, checks.measures))}"
        changes = changed_conclusions(self._diagnosis.without([verdict.row]), self._names)
        remedy = self._listing("Check such rows for errors of entry; being far out is no reason to delete one")
        return Finding(found, "; ".join([falls, *changes]), remedy)

    def _influence(self, verdict: Verdict) -> Finding:
        assert verdict.row is not None
        diagnosis, row, name = self._diagnosis, verdict.row, self.row_name(verdict.row)
        remedy = self._with_errors("Check the row, and use errors that show how much rests on it", "hc3")
        remedy = remedy or self._listing("Check the row for an error of entry")
        if (leverage := diagnosis.measures.leverage[row]) == 1:
            resting = diagnosis.checks.resting_on(row) & (diagnosis.checks.is_slope | (verdict.grade != "fail"))
            found = f"{name} has leverage 1" + ": it is alone in its level or cell" * (verdict.grade != "fail")
            return Finding(found, f"it alone decides {listed(np.array(self._names)[resting], 3)}", remedy)
        cook = significant(diagnosis.measures.cooks_distance[row], 2)
        if verdict.grade == "pass":
            return Finding(f"no row sways the fit (Cook's distance at most {cook})")
        without = diagnosis.without(verdict.rows)
        found, them, most = f"{name} has Cook's distance {cook} and leverage {leverage:.2f}", "it", None
        if not self._names:
            return Finding(found, remedy=self._listing("Check the row for an error of entry"))
        if joint := verdict.joint:
            rows, them, most = self._row_names(joint.rows), "them", joint.coefficient
            found = f"{rows} together move {self._names[most]} by {joint.standard_errors:.1f} standard errors"
            remedy = self._listing("Check the rows for errors of entry")
        effects = [f"without {them} {moved(without, self._names, most)}", *changed_conclusions(without, self._names)]
        return Finding(found, "; ".join(effects), remedy)

    def _collinearity(self, verdict: Verdict) -> Finding:
        search = self._invocation.command("select", self._formula, "--criterion", "bic")
        search = self._invocation.command("anova", self._formula) if self._formula.absorbed else search
        remedy = Remedy("Drop or combine overlapping terms", search)
        if verdict.inflation is None:
            aliased = [self._names[column] for column, others in dependencies(self._solution).items() if len(others)]
            return Finding(f"aliased: {listed(aliased, 3)}", "their effects cannot be told from the others'", remedy)
        term, inflation = verdict.inflation.term.label, verdict.inflation.per_column
        if verdict.grade == "pass":
            return Finding(f"the terms overlap little (variance inflation at most {significant(inflation, 3)})")
        found = f"{term} has variance inflation {significant(inflation, 3)}"
        return Finding(found, f"overlap with other terms makes its error {inflation**0.5:.1f} times as large", remedy)

    def _autocorrelation(self, verdict: Verdict) -> Finding:
        assert verdict.statistic is not None
        if verdict.grade == "pass":
            return passed(verdict, "neighbouring rows are unrelated", "neighbouring rows are related")
        r = verdict.statistic.size
        consequence = f"errors of slowly changing terms should be about {ar1_error_inflation(r):.1f} times as large"
        remedy = self._with_errors("Use Newey-West errors", "hac")
        return Finding(f"neighbours correlate at {two_decimals(r)} ({p_is(verdict.p_value)})", consequence, remedy)

    def _grouping(self, verdict: Verdict) -> Finding:
        groups, roles = self._diagnosis.checks.groups, self._invocation.roles
        assert verdict.statistic is not None and groups is not None
        group = roles.unit or roles.id
        rows, r = f"rows of one {group}", verdict.statistic.size
        if verdict.grade == "pass":
            return passed(verdict, f"{rows} are no more alike than others", f"{rows} are alike")
        factor = f"{groups.error_inflation(r):.1f} times as large"
        consequence = f"errors of terms that are fixed within each {group} should be about {factor}"
        clustered = self._invocation.command("fit", self._formula, "--cluster", str(group), errors=CovarianceSpec())
        remedy = None if self._formula.has_variances else Remedy(f"Cluster the errors by {group}", clustered)
        return Finding(f"{rows} correlate at {two_decimals(r)} ({p_is(verdict.p_value)})", consequence, remedy)

    def _robust(self) -> Remedy | None:
        return self._with_errors("Use robust errors", self._diagnosis.evidence.hc3.kind)

    def _with_errors(self, advice: str, kind: str) -> Remedy | None:
        """None where the errors chosen allow for as much already, or for something that these would not."""
        if self._invocation.errors.kind in (kind, "hac", "cluster"):
            return None
        return Remedy(advice, self._invocation.command("fit", self._formula, errors=CovarianceSpec(kind)))

    def _listing(self, advice: str) -> Remedy:
        more = ["--ordered"] * (self._diagnosis.evidence.sums.lagged is not None)
        more += ["--table", "influential", "--top", "10"]
        return Remedy(advice, self._invocation.command("diagnose", self._formula, *more))


def passed(verdict: Verdict, sound: str, slight: str) -> Finding:
    found = f"{slight}, but by too little to matter" if verdict.is_slight else sound
    return Finding(f"{found} ({p_is(verdict.p_value)})")


def in_words(names: Sequence[str]) -> str:
    return listed(names) if not 1 < len(names) <= 6 else f"{', '.join(names[:-1])} and {names[-1]}"


def moved(comparison: Consequences, names: Sequence[str], coefficient: int | None = None) -> str:
    at = comparison.most_moved if coefficient is None else coefficient
    before, after = (significant(each.estimate[at], 3) for each in (comparison.own, comparison.other))
    return f"{names[at]} goes from {before} to {after}"


def changed_conclusions(comparison: Consequences, names: Sequence[str]) -> list[str]:
    changes = {
        "the sign changes for": comparison.reversed,
        "significance is lost for": comparison.lost,
        "significance is gained for": comparison.gained,
    }
    return [f"{change} {listed(np.array(names)[which], 3)}" for change, which in changes.items() if which.any()]

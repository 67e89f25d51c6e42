"""The one best change to a model that fails a check.

Candidates are ranked by BIC on the scale of y, plus a charge for how they were chosen and for the checks that they
leave failing. One is passed over if it mends nothing, or if its gain rests on a few rows.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmcli.analysis.diagnose.checks import Checks
from lmcli.analysis.diagnose.refit import Refit
from lmcli.analysis.diagnose.repair import errors, formulas
from lmcli.analysis.diagnose.repair.change import Step, SuspectRows, Transform
from lmcli.analysis.diagnose.repair.structure import can_take
from lmcli.analysis.diagnose.repair.suspect_rows import are_isolated, set_aside, shape_score, suspect_rows
from lmcli.analysis.diagnose.row_set import EXTREMES
from lmcli.analysis.diagnose.verdicts import GRADES
from lmcli.core.types import Ints
from lmcli.formula.spec import Roles
from lmcli.formula.syntax import Node

# In BIC.
_LEAST_GAIN = 2.0
_CLEAR_GAIN = 6.0
_LEFT_FAILING = {"fail": 4.0, "warn": 1.0}
_MOST_CHECKED = 5
# So few far rows are worth a look even if a long tail would explain them as well.
_FEW_ROWS = 3
_FEW_SHARE = 0.05
# Among more rows than this, a few far ones cannot hide from all the checks that look for them.
_HIDING_ROWS = 1_000
# The checks that a repair of each kind may mend, the plainest cause first.
MENDS = {
    "transform": ("linearity", "variance", "normality", "influence", "outliers"),
    "curve": ("linearity",),
    "interaction": ("linearity",),
    "variance": ("variance",),
    "autocorrelation": ("autocorrelation",),
    "rows": ("outliers", "influence", "normality", "linearity", "variance"),
}


@dataclass(frozen=True)
class Search:
    fit: Refit
    # Of the user's model these come from all the rows.
    checks: Checks
    # The positions of the checks' notable rows among the fit's.
    notable: Ints
    # For each plain numeric column, its least value in all the rows.
    least: Mapping[Node, float]
    roles: Roles
    # The checks that are no concern.
    ignored: Collection[str]
    # Once some rows are left out, a mere warning is no ground for more.
    has_omitted: bool

    @cached_property
    def _least(self) -> Mapping[Node, float]:
        fit = self.fit
        return (
            {x: fit.of_used(fit.sample.values(x)).min() for x in self.least}
            if fit.sample.is_whole and len(fit.omitted)
            else self.least
        )

    @cached_property
    def troubles(self) -> dict[str, str]:
        return troubles(self.checks, self.ignored)

    @cached_property
    def best(self) -> Step | None:
        if not self.troubles or self.fit.is_exact:
            return None
        needed = _LEAST_GAIN if "fail" in self.troubles.values() else _CLEAR_GAIN
        steps = [step for step in (*self._candidates(), self._far_rows) if step and step.score < -needed]
        best, bar = None, np.inf
        for step in sorted(steps, key=lambda each: each.score)[:_MOST_CHECKED]:
            if step.score < bar and self._is_sound(step):
                score = step.score + sum(map(_LEFT_FAILING.__getitem__, self._left_by(step).values()))
                best, bar = (step, score) if score < bar else (best, bar)
        return best or self._named_rows

    def _is_wanted(self, kind: str) -> bool:
        # Among rows that are not independent, a run of large residuals says little.
        is_serial = self.troubles.get("autocorrelation") == "fail" and can_take(
            "autocorrelation", self.fit.formula, self.roles
        )
        if kind in ("rows", "variance") and is_serial:
            return False
        return can_take(kind, self.fit.formula, self.roles) and any(check in self.troubles for check in MENDS[kind])

    def _candidates(self) -> Iterator[Step]:
        fit = self.fit
        suspects = [x for x in self.checks.most_curved if x in fit.sample.covariates(fit.formula)]
        if self._is_wanted("transform"):
            yield from formulas.transforms(fit, suspects, self._least)
        if self._is_wanted("curve"):
            yield from formulas.curves(fit, suspects)
            yield from formulas.interaction(fit)
        if self._is_wanted("variance"):
            yield from sorted(errors.variances(fit, self._least), key=lambda each: each.score)[:1]
        if self._is_wanted("autocorrelation"):
            yield errors.autoregression(fit, self.checks.tests("autocorrelation")[-1].size)

    @cached_property
    def _far_rows(self) -> Step | None:
        may_be_there = self.fit.n <= _HIDING_ROWS or {"normality", "outliers", "influence"} & self.troubles.keys()
        return suspect_rows(self.fit) if may_be_there and self._is_wanted("rows") else None

    @cached_property
    def _named_rows(self) -> Step | None:
        """Those of a verdict are worth a look even if no variance of their own would pay."""
        checks = [check for check in ("influence", "outliers") if check in self.troubles]
        verdicts = [
            self.checks.verdicts[check] for check in checks if check == "influence" or self.troubles[check] == "fail"
        ]
        rows = verdicts[0].rows if verdicts and self._is_wanted("rows") and not self.has_omitted else []
        if not rows or (self.checks.measures.leverage[rows] == 1).any() or self.notable[rows].min() < 0:
            return None
        step = set_aside(self.fit, self.notable[rows])
        return step if self._is_sound(step) else None

    def _left_by(self, step: Step) -> dict[str, str]:
        return troubles(step.after.checks, self.ignored)

    def _is_sound(self, step: Step) -> bool:
        if isinstance(step.change, SuspectRows):
            count, failed = len(step.change.rows), {check for check, grade in self.troubles.items() if grade == "fail"}
            is_worth_it = count <= _FEW_ROWS or not failed or bool(failed.intersection(self.mended_by(step)))
            return is_worth_it and self._can_be_listed(step.change) and not self._is_a_tail(step, count)
        return self._mends(step) and (step.change.kind == "autocorrelation" or not self._rests_on_few_rows(step))

    def _can_be_listed(self, change: SuspectRows) -> bool:
        are_all_known = self.fit.sample.is_whole or self.checks.sums.outliers <= EXTREMES
        is_called_for = not self.has_omitted or "fail" in self.troubles.values()
        return is_called_for and are_all_known and len(change.rows) <= EXTREMES

    def _is_a_tail(self, step: Step, count: int) -> bool:
        stands_out = "fail" in (self.troubles.get("outliers"), self.troubles.get("influence"))
        is_in_doubt = count > _FEW_ROWS or not stands_out or "normality" in self._left_by(step)
        return "normality" in self.troubles and is_in_doubt and self.shape_score < step.score + _CLEAR_GAIN

    @cached_property
    def shape_score(self) -> float:
        return shape_score(self.fit)

    def _mends(self, step: Step) -> bool:
        """A change to the terms may leave another curve to find, so its gain is proof enough."""
        change = step.change
        changes_terms = change.covariates if isinstance(change, Transform) else change.kind in ("curve", "interaction")
        return bool(changes_terms and "linearity" in self.troubles) or bool(self.mended_by(step))

    def mended_by(self, step: Step) -> list[str]:
        """The checks that get a better verdict, or whose departure halves."""
        found = []
        for check in (each for each in MENDS[step.change.kind] if each in self.troubles):
            before, after = self.checks.verdicts[check], step.after.checks.verdicts[check]
            sizes = [abs(each.statistic.size) if each.statistic else np.nan for each in (before, after)]
            if GRADES.index(after.grade) > GRADES.index(before.grade) or sizes[1] < sizes[0] / 2:
                found.append(check)
        return found

    def _set_aside_by(self, step: Step) -> Ints:
        """As positions among the rows used."""
        return np.flatnonzero(np.isin(self.fit.used, step.after.omitted))

    def _rests_on_few_rows(self, step: Step) -> bool:
        """On rows that are off the fit of all the others, or that sway it from far away."""
        far, named = self._far_rows, self._named_rows
        is_few = far and len(self._set_aside_by(far)) <= max(_FEW_ROWS, self.fit.n * _FEW_SHARE)
        # With long tails, many rows are far.
        rivals = (
            [far]
            if far and (is_few or self._left_by(step).get("normality") == "fail") and far.score < -_LEAST_GAIN
            else []
        )
        if named and (self.troubles.get("influence") == "fail" or are_isolated(self.fit, self._set_aside_by(named))):
            rivals.append(named)
        parameters = step.bic_change - (step.after.bic - self.fit.bic)
        needed = min(max(-step.bic_change / 4, _LEAST_GAIN), _CLEAR_GAIN)
        return any(each.after.bic - step.after.without(each.after.omitted).bic - parameters < needed for each in rivals)


def troubles(checks: Checks, ignored: Collection[str]) -> dict[str, str]:
    """The checks that fail or warn, with their grades."""
    grades = {check: verdict.grade for check, verdict in checks.verdicts.items() if check not in ignored}
    return {check: grade for check, grade in grades.items() if grade in _LEFT_FAILING}

"""A model on the way to being repaired: what troubles it, and what a step would do to that."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.diagnose.checks import Checks
from lmcli.analysis.diagnose.refit import Refit
from lmcli.analysis.diagnose.repair.change import Step
from lmcli.analysis.diagnose.repair.structure import can_take
from lmcli.analysis.diagnose.verdicts import GRADES
from lmcli.core.types import Ints
from lmcli.formula.spec import Roles
from lmcli.formula.syntax import Node
from lmcli.frozen import Frozen

# The checks that a repair of each kind may mend, the plainest cause first.
MENDS = {
    "transform": ("linearity", "variance", "normality", "influence", "outliers"),
    "curve": ("linearity",),
    "interaction": ("linearity",),
    "variance": ("variance",),
    "autocorrelation": ("autocorrelation",),
    "grouping": ("grouping",),
    "rows": ("outliers", "influence", "normality", "linearity", "variance"),
}


class Stage(Frozen):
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

    def after(self, step: Step) -> Stage:
        fit, least = step.after, self.least
        if step.change.kind in ("rows", "missing_code") and fit.sample.is_whole and not self.roles.by:
            least = {x: fit.of_used(fit.sample.values(x)).min() for x in least}
        has_omitted = self.has_omitted or step.change.kind == "rows"
        return replace(self, fit=fit, checks=fit.checks, notable=fit.notable, least=least, has_omitted=has_omitted)

    @cached_property
    def troubles(self) -> dict[str, str]:
        return troubles(self.checks, self.ignored)

    @cached_property
    def failed(self) -> set[str]:
        return {check for check, grade in self.troubles.items() if grade == "fail"}

    def can_take(self, kind: str) -> bool:
        return can_take(kind, self.fit.formula, self.roles)

    def calls_for(self, kind: str) -> bool:
        """Large residuals say little if they come in runs, or if the response is a yes or a no."""
        is_serial = "autocorrelation" in self.failed and self.can_take("autocorrelation")
        if kind in ("rows", "variance") and (is_serial or self._is_binary):
            return False
        return self.can_take(kind) and any(check in self.troubles for check in MENDS[kind])

    @cached_property
    def _is_binary(self) -> bool:
        return len(np.unique(self.fit.of_used(self.fit.sample.values(self.fit.formula.response)))) <= 2

    def left_by(self, step: Step) -> dict[str, str]:
        return troubles(step.after.checks, self.ignored)

    def mended_by(self, step: Step) -> list[str]:
        """The checks that get a better verdict, or whose departure halves."""
        found = []
        for check in (each for each in MENDS[step.change.kind] if each in self.troubles):
            before, after = self.checks.verdicts[check], step.after.checks.verdicts[check]
            sizes = [abs(each.statistic.size) if each.statistic else np.nan for each in (before, after)]
            if GRADES.index(after.grade) > GRADES.index(before.grade) or sizes[1] < sizes[0] / 2:
                found.append(check)
        return found


def troubles(checks: Checks, ignored: Collection[str]) -> dict[str, str]:
    """The checks that fail or warn, with their grades."""
    grades = {check: verdict.grade for check, verdict in checks.verdicts.items() if check not in ignored}
    return {check: grade for check, grade in grades.items() if grade in ("fail", "warn")}

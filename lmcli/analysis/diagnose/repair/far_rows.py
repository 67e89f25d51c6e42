"""Rows as the account of a failed check: whether to name them, and whether another repair merely rests on them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lmcli.analysis.diagnose.repair.change import CLEAR_GAIN, LEAST_GAIN, Step
from lmcli.analysis.diagnose.repair.stage import Stage
from lmcli.analysis.diagnose.repair.suspect_rows import are_isolated, set_aside, shape_score, suspect_rows
from lmcli.analysis.diagnose.row_set import EXTREMES
from lmcli.core.types import Ints
from lmcli.frozen import Frozen

# So few are worth a look even if a long tail would explain them as well.
_FEW = 3
_FEW_SHARE = 0.05
# Among more rows than this, a few far ones cannot hide from all the checks that look for them.
_HIDING_ROWS = 1_000


class FarRows(Frozen):
    stage: Stage

    @cached_property
    def found(self) -> Step | None:
        """By the forward search."""
        stage = self.stage
        may_be_there = stage.fit.n <= _HIDING_ROWS or {"normality", "outliers", "influence"} & stage.troubles.keys()
        return suspect_rows(stage.fit) if may_be_there and stage.calls_for("rows") else None

    @cached_property
    def named(self) -> Step | None:
        """By a verdict. That has allowed for choosing them, so they are not charged again."""
        stage = self.stage
        check = next((check for check in ("influence", "outliers") if check in stage.troubles), None)
        if not check or stage.has_omitted or not stage.calls_for("rows"):
            return None
        rows = stage.checks.verdicts[check].rows
        if (stage.checks.measures.leverage[rows] == 1).any() or stage.notable[rows].min() < 0:
            return None
        step = set_aside(stage.fit, stage.notable[rows])
        is_odd = check in stage.failed or step.bic_change < -LEAST_GAIN
        return step if is_odd and self.are_worth_naming(step) else None

    def are_worth_naming(self, step: Step) -> bool:
        stage, count = self.stage, len(self._rows_of(step))
        if count > EXTREMES or (not stage.fit.sample.is_whole and stage.checks.sums.outliers > EXTREMES):
            return False
        # Under AR(1) the next row may take the blame each time.
        if stage.has_omitted and (not stage.failed or stage.fit.rho):
            return False
        # A large set is named once at most, and not where related errors could have made it.
        if not self._are_few(step) and (stage.has_omitted or stage.fit.mixes_rows):
            return False
        if count > _FEW and stage.failed and not stage.failed.intersection(stage.mended_by(step)):
            return False
        stand_out = (
            count <= _FEW and stage.failed & {"outliers", "influence"} and "normality" not in stage.left_by(step)
        )
        return bool(stand_out) or "normality" not in stage.troubles or step.score + CLEAR_GAIN <= self._shape_score

    @cached_property
    def _shape_score(self) -> float:
        return shape_score(self.stage.fit)

    def carry(self, step: Step) -> bool:
        """Whether another repair loses its gain without rows that are off the fit, or that sway it from far away."""
        stage, found, named, rivals = self.stage, self.found, self.named, []
        if found and found.score < -LEAST_GAIN:
            # A set as large as a level would undo any variance function. But with long tails, many rows are far.
            rivals += [found] * (self._are_few(found) or stage.left_by(step).get("normality") == "fail")
        if named and ("influence" in stage.failed or are_isolated(stage.fit, self._rows_of(named))):
            rivals.append(named)
        parameters = step.bic_change - (step.after.bic - stage.fit.bic)
        needed = min(max(-step.bic_change / 4, LEAST_GAIN), CLEAR_GAIN)
        return any(each.after.bic - step.after.without(each.after.omitted).bic - parameters < needed for each in rivals)

    def _are_few(self, step: Step) -> bool:
        return len(self._rows_of(step)) <= max(_FEW, self.stage.fit.n * _FEW_SHARE)

    def _rows_of(self, step: Step) -> Ints:
        """As positions among the rows used."""
        return np.flatnonzero(np.isin(self.stage.fit.used, step.after.omitted))

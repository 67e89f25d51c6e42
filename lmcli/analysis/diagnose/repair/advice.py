"""From a diagnosis to its repair, and to the one check that stands for the cause."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lmcli.analysis.diagnose.consequences import Consequences
from lmcli.analysis.diagnose.diagnosis import Diagnosis
from lmcli.analysis.diagnose.repair.change import Transform
from lmcli.analysis.diagnose.repair.plan import Repair, repair
from lmcli.analysis.diagnose.repair.stage import MENDS, Stage, troubles
from lmcli.analysis.diagnose.repair.structure import with_structure
from lmcli.analysis.diagnose.row_set import RowSet
from lmcli.core.types import Floats
from lmcli.formula.scales import Scale
from lmcli.formula.spec import LEVEL_CHECKS
from lmcli.formula.syntax import Name, Node, columns_in, label
from lmcli.frozen import Frozen

# A row is far out among the covariates at this multiple of the mean leverage.
_FAR = 2.5
# What fails a check among many rows is plain in half of the sample.
_THINNING = 2
_CLEAR = 0.001


class Advice(Frozen):
    diagnosis: Diagnosis

    @cached_property
    def _stage(self) -> Stage:
        diagnosis, study = self.diagnosis, self.diagnosis.study
        fit, notable = diagnosis.refit, diagnosis.evidence.notable
        if not fit.sample.is_whole:
            # The rows that fail a check are seldom in a random sample.
            named, influence = diagnosis.measures.is_outlier.copy(), diagnosis.verdicts["influence"]
            named[influence.rows] |= influence.grade != "pass"
            fit = diagnosis.refit_on(notable[named].followed_by(diagnosis.sample[::_THINNING]))
        inputs = zip(study.frames.derivation.inputs.values(), diagnosis.evidence.least.tolist())
        least: dict[Node, float] = {
            x: value for x, value in inputs if isinstance(x, Name) and x.text not in study.roles.dates
        }
        if fit.sample.is_whole and not study.roles.by and not isinstance(response := fit.formula.response, Name):
            least[response] = -1 if Scale.of(response) else fit.sample.values(response).min()
        positions, has_omitted = fit.sample.rows.positions_of(notable), bool(study.data.source.omitted)
        return Stage(
            with_structure(fit), diagnosis.checks, positions, least, study.roles, diagnosis.allowed_for, has_omitted
        )

    @property
    def is_needed(self) -> bool:
        return not self.diagnosis.obstacle and bool(troubles(self.diagnosis.checks, self.diagnosis.allowed_for))

    @cached_property
    def repair(self) -> Repair | None:
        if not self.is_needed:
            return None
        study = self.diagnosis.study
        return repair(self._stage, list(study.frames.derivation.inputs), study.sums.missing_codes)

    @property
    def answered(self) -> list[str]:
        """The checks whose remedy is the repair."""
        return [check for check in self._stage.troubles if check not in self.still_failing or check == self.cause]

    @property
    def still_failing(self) -> list[str]:
        """With the checks that a refit does not make. Of those, a new scale may mend the ones on levels."""
        if not self.repair:
            return self.diagnosis.failed
        unseen = ("collinearity", *LEVEL_CHECKS * (self.repair.kind != "transform"))
        return self.repair.still_failing + [check for check in self.diagnosis.failed if check in unseen]

    @property
    def rows(self) -> RowSet:
        """Those to check."""
        return self._stage.fit.sample.rows[np.array(self.repair.rows if self.repair else [], dtype=int)]

    @property
    def expected(self) -> tuple[str, Floats] | None:
        """What the repaired model expects of those rows, on the scale of the response's column if it can be had back.

        It is not known where levels have effects."""
        after = self.repair.steps[-1].after if self.repair else None
        if not self.repair or not after or after.sample.has_levels or after.parts:
            return None
        response, fitted = after.formula.response, after.fitted[self.repair.rows]
        if (scale := Scale.of(response)) and scale.is_invertible:
            return columns_in(response)[0], scale.back(fitted)
        return label(response), fitted

    @property
    def without_rows(self) -> Consequences | None:
        positions = self.diagnosis.evidence.notable.positions_of(self.rows)
        is_known = (
            len(positions) > 0 and positions.min() >= 0 and (len(positions) == 1 or self.diagnosis.checks.seeks_sets)
        )
        return self.diagnosis.without(positions.tolist()) if is_known else None

    @cached_property
    def cause(self) -> str | None:
        failed = self.diagnosis.failed
        if not failed:
            return None
        if self.diagnosis.checks.decides_a_slope.any():
            return "influence"
        if not self.repair:
            return self._cause_without_repair(failed)
        step = self.repair.steps[0]
        if step.change.kind in ("rows", "missing_code"):
            return "influence" if self._pull_from_afar() else "outliers"
        if isinstance(step.change, Transform):
            mended = self._stage.mended_by(step)
            return next((check for check in (*mended, *MENDS["transform"]) if check in failed), failed[0])
        return MENDS[step.change.kind][0]

    def _pull_from_afar(self) -> bool:
        """Whether the influence check has named one of the rows, and that row is far out among the covariates."""
        diagnosis, verdict = self.diagnosis, self.diagnosis.verdicts["influence"]
        named = diagnosis.evidence.notable[np.array(verdict.rows if verdict.grade != "pass" else [], dtype=int)]
        far = min(_FAR * diagnosis.solution.rank / diagnosis.solution.n, 0.9)
        return bool((named.leverage[self.rows.positions_of(named) >= 0] > far).any())

    def _cause_without_repair(self, failed: list[str]) -> str:
        """A long tail trips the other checks, so unequal spread comes before it only if ranks show that too."""
        clear: list[str] = [check for check in ("grouping", "autocorrelation") if check in failed]
        if "variance" in failed and any(each.p_value < _CLEAR for each in self.diagnosis.spreads):
            clear.append("variance")
        order = ("normality", "linearity", "variance", "outliers", "influence", "collinearity", *failed)
        return next(check for check in (*clear, *order) if check in failed)

"""What a fault does to the conclusions: the estimates under robust errors, or without some rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lmcli.analysis.diagnose.checks import Checks
from lmcli.core.types import Bools, Floats
from lmcli.frozen import Frozen
from lmcli.inference.contrasts import Estimates
from lmcli.inference.wald import SIGNIFICANCE


class Consequences(Frozen):
    """A model's estimates beside others. Where their errors are unknown, no significance is lost or gained."""

    own: Estimates
    other: Estimates
    is_intercept: Bools

    def _largest(self, changes: Floats) -> int:
        """The intercept counts only if it is alone."""
        return int(np.where(self.is_intercept, -1, np.nan_to_num(np.abs(changes))).argmax())

    @property
    def most_moved(self) -> int:
        return self._largest((self.other.estimate - self.own.estimate) / self.own.std_error)

    @property
    def error_change(self) -> tuple[int, float]:
        """The coefficient whose standard error changes most, and by what share."""
        changes = np.nan_to_num(self.other.std_error / self.own.std_error - 1)
        return self._largest(changes), float(changes[self._largest(changes)])

    @property
    def reversed(self) -> Bools:
        is_significant = (self.own.p_value < SIGNIFICANCE) | (self.other.p_value < SIGNIFICANCE)
        return (self.own.estimate * self.other.estimate < 0) & is_significant & ~self.is_intercept

    @property
    def lost(self) -> Bools:
        return (self.own.p_value < SIGNIFICANCE) & (self.other.p_value >= SIGNIFICANCE) & ~self.is_intercept

    @property
    def gained(self) -> Bools:
        return (self.other.p_value < SIGNIFICANCE) & ~(self.own.p_value < SIGNIFICANCE) & ~self.is_intercept


def without(checks: Checks, estimates: Floats, rows: Sequence[int]) -> Estimates:
    """The classical estimates if some notable rows were deleted. With M = I - QQ' among them, b falls by FQ'M⁻¹e."""
    q, e, s = checks.q[:, rows], checks.measures.weighted_residuals[rows], checks.sensitivities[:, rows]
    m = -q.T @ q
    np.fill_diagonal(m, 1 - checks.measures.leverage[rows])
    scale, inverse = checks.measures.scale, np.linalg.pinv(m, 1e-10, hermitian=True)
    df, rss = scale.df - len(rows), scale.rss - e @ inverse @ e
    variance = rss / df if df > 0 and rss > 1e-13 * scale.rss else np.nan
    lengths = (checks.cov_factor**2).sum(axis=1) + (s @ inverse * s).sum(axis=1)
    return Estimates(estimates - s @ inverse @ e, np.sqrt(variance * lengths), df)

"""The deviance -2 log L of y ~ N(Xb, σ²V), with b and σ² profiled out.

All that it needs of V is log|V| and the (r + 1, r + 1) cross-products C = [X y]'V⁻¹[X y]. With C = R'R,

    rss = R[r, r]²        deviance = log|V| + m (1 + log(2π rss / m)) + log|X'V⁻¹X| under REML

where m is n, or n - r under REML. X is the Q of ordinary least squares, and y its residuals, scaled to length 1. So
C is the identity where V is, and the deviance here is only the change from that of ordinary least squares.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lmcli.core.types import Floats
from lmcli.frozen import Frozen

_EPSILON = float(np.finfo(float).eps)


class Profile(Frozen):
    r: Floats
    log_det_v: float
    n: int
    restricted: bool
    # The diagonal of C before the random effects took their part out of it.
    whole: Floats

    @staticmethod
    def of(products: Floats, log_det_v: float, n: int, restricted: bool, whole: Floats) -> Profile:
        """It raises LinAlgError where rounding has left nothing of some column."""
        return Profile(np.linalg.cholesky(products).T.astype(float), log_det_v, n, restricted, whole)

    @property
    def df(self) -> int:
        """m, which the residual sum of squares is divided by."""
        return self.n - (len(self.r) - 1) * self.restricted

    @property
    def rss(self) -> float:
        return float(self.r[-1, -1] ** 2)

    @cached_property
    def deviance(self) -> float:
        logs = 2 * np.log(self.r.diagonal())
        return float(self.log_det_v + self.df * logs[-1] + self.restricted * logs[:-1].sum())

    @property
    def rounding(self) -> float:
        """About how far rounding may have moved the deviance."""
        cancelled = self.whole / self.r.diagonal() ** 2
        return _EPSILON * float(abs(self.log_det_v) + self.n * cancelled[-1] + cancelled.sum())

    @cached_property
    def r_inverse(self) -> Floats:
        """(r, r), of X alone."""
        return np.linalg.inv(self.r[:-1, :-1]).astype(float)

    @property
    def slope_factor(self) -> Floats:
        """S, where the deviance changes by tr(SS' dC)."""
        return np.linalg.inv(self.r) * np.sqrt([*[self.restricted] * (len(self.r) - 1), self.df], dtype=float)

    @property
    def shift(self) -> Floats:
        """The coefficients of y on X."""
        return self.r_inverse @ self.r[:-1, -1]

"""A maximized likelihood, and the criteria that follow from it."""

from __future__ import annotations

import math

from msgspec.structs import replace

from lmcli.frozen import Frozen


class Likelihood(Frozen):
    """`parameters` counts the variances too. Under REML, `n` is the rows less the coefficients."""

    log: float
    parameters: int
    n: int

    @staticmethod
    def gaussian(rss: float, rank: int, n: int, log_weights: float) -> Likelihood:
        """With σ² profiled out. It is NaN for an exact fit, whose likelihood has no bound."""
        log = (log_weights - n * (math.log(2 * math.pi * rss / n) + 1)) / 2 if rss > 0 else math.nan
        return Likelihood(log, rank + 1, n)

    def plus(self, log: float) -> Likelihood:
        return replace(self, log=self.log + log)

    def criterion(self, name: str) -> float:
        """aic, aicc or bic"""
        return -2 * self.log + penalty(name, self.parameters, self.n)


def penalty(criterion: str, parameters: int, n: int) -> float:
    """What a criterion adds to -2 log L."""
    k = parameters
    if criterion == "aicc":
        return 2 * k + 2 * k * (k + 1) / (n - k - 1) if n > k + 1 else math.inf
    return k * (math.log(max(n, 1)) if criterion == "bic" else 2)

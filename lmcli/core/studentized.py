"""The distribution of the largest |t| in a family of contrasts, from that of the largest |z|.

    P(max |t| > c) = E[P(max |z| > c·s)]        where df·s² is χ² on df degrees of freedom

The mean over s is a trapezoid sum, which converges fast on a smooth bell. scipy integrates each value on its own, in
about 10 ms, and takes the tail as 1 - cdf. A factor of 500 levels has 124,750 pairs, each perhaps with its own df.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from lmcli.core.tails import SMALLEST_P
from lmcli.core.types import Floats

# Of a family: log P(max |z| > c) for an array of c.
Curve = Callable[[Floats], Floats]

_NODES, _PANELS = 16, 40
_AT_ONCE = 256


def adjusted_p_values(normal_tail: Curve, t: Floats, df: Floats) -> Floats:
    """Every t is finite and every df positive."""
    t = np.abs(t)
    if len(t) > _PANELS * _NODES and df.min() == df.max():
        shrunk = np.log1p(t)
        logs = tabulated(lambda x: _log_tail(normal_tail, np.expm1(x), df[:1]), shrunk.max() + 0.01, _PANELS)(shrunk)
    else:
        parts = (slice(start, start + _AT_ONCE) for start in range(0, len(t), _AT_ONCE))
        logs = np.concatenate([_log_tail(normal_tail, t[part], df[part]) for part in parts])
    return np.exp(logs).clip(SMALLEST_P, 1)


def critical_values(normal_tail: Curve, level: float, df: Floats) -> Floats:
    """For each df, what the largest |t| stays below with that probability."""

    def solved(dfs: Floats) -> Floats:
        return np.array([_log_critical_value(normal_tail, level, each) for each in dfs.tolist()])

    distinct, index = np.unique(df, return_inverse=True)
    if len(distinct) <= 2 * _NODES:
        return np.exp(solved(distinct))[index]
    low, high = 1 / distinct[[-1, 0]]
    return np.exp(tabulated(lambda x: solved(1 / (low + x)), high - low, 2)(1 / df - low))


@lru_cache(maxsize=1024)
def _log_critical_value(normal_tail: Curve, level: float, df: float) -> float:
    low, high = -10.0, 40.0
    for _ in range(12):
        grid = np.linspace(low, high, 7)
        tails = _log_tail(normal_tail, np.exp(grid), np.array([df]))
        above = int(np.clip((tails > np.log1p(-level)).sum(), 1, 6))
        low, high = grid[above - 1], grid[above]
    return float(np.interp(-np.log1p(-level), -tails, grid))


def _log_tail(normal_tail: Curve, t: Floats, df: Floats) -> Floats:
    """The sum is over u = log s, on a grid about the integrand's peak."""
    t, df = t[:, None], df[:, None]
    peak = -np.log1p(t**2 / df) / 2
    below, above = 30 / df + 9 / df**0.5, np.minimum(7 / df**0.5, 2.5)
    steps = np.linspace(0, 1, 200 + int(2000 / max(df.min(), 0.5)))
    u = peak - below + (below + above + np.minimum(-peak, 2.5)) * steps
    centred = -below + (below + above) * steps

    def log_area(u: Floats, log_factor: Floats | float) -> Floats:
        logs = df * (u - np.expm1(2 * u) / 2) + log_factor
        top = logs.max(axis=1)
        return top + np.log(np.exp(logs - top[:, None]).sum(axis=1) * (u[:, 1] - u[:, 0]))

    return log_area(u, normal_tail(t * np.exp(u))) - log_area(centred, 0.0)


def tabulated(curve: Curve, end: float, panels: int) -> Curve:
    """Piecewise Chebyshev interpolation from 0 to `end`, and constant beyond."""
    nodes = chebyshev.chebpts1(_NODES)
    values = curve(((np.arange(panels) + (nodes[:, None] + 1) / 2) * end / panels).ravel()).reshape(_NODES, panels)
    coefficients = chebyshev.chebfit(nodes, values, _NODES - 1)

    def interpolated(x: Floats) -> Floats:
        position = np.minimum(x, end) * panels / end
        panel = np.minimum(position.astype(int), panels - 1)
        return chebyshev.chebval(2 * (position - panel) - 1, coefficients[:, panel], tensor=False)

    return interpolated

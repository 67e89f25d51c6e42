"""The upper tail of the studentized range, for whole arrays at once.

scipy integrates each value on its own, in about 10 ms, and takes the tail as 1 - cdf. A factor of 500
levels has 124,750 pairs. Here both integrals are trapezoid sums, which converge fast on smooth bells.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import scipy
from numpy.polynomial import chebyshev

from lmcli.core.tails import SMALLEST_P
from lmcli.core.types import Floats

Curve = Callable[[Floats], Floats]

_NODES = 16
# A range this wide comes from one pair of values, so the pairs' tails simply add.
_FAR = 20.0


def tukey_p_values(q: Floats, means: int, df: float) -> Floats:
    known = np.isfinite(q)
    if not known.any():
        return np.full(len(q), np.nan)
    p_values = np.full(len(q), np.nan)
    if known.sum() <= 40 * _NODES:
        p_values[known] = _log_tail(q[known], means, df)
    else:
        shrunk = np.log1p(q[known])
        p_values[known] = _tabulated(lambda x: _log_tail(np.expm1(x), means, df), shrunk.max() + 0.01, 40)(shrunk)
    return np.exp(p_values).clip(SMALLEST_P, 1)


@lru_cache(maxsize=1024)
def tukey_quantile(level: float, means: int, df: float) -> float:
    low, high = -10.0, 40.0
    for _ in range(12):
        grid = np.linspace(low, high, 7)
        tails = _log_tail(np.exp(grid), means, df)
        above = int(np.clip((tails > np.log1p(-level)).sum(), 1, 6))
        low, high = grid[above - 1], grid[above]
    return float(np.exp(np.interp(-np.log1p(-level), -tails, grid)))


def _log_tail(q: Floats, means: int, df: float) -> Floats:
    """Averages the tail of the plain range at q·s over the distribution of s, in t = log s."""
    peak = -np.log1p(q**2 / (2 * df))[:, None] / 2
    below, above = 30 / df + 9 / df**0.5, np.minimum(-peak, 2.5) + min(7 / df**0.5, 2.5)
    steps = np.linspace(0, 1, 200 + int(2000 / df))
    t = peak - below + (below + above) * steps
    centred = -below + (below + min(7 / df**0.5, 2.5)) * steps

    def log_density(t: Floats) -> Floats:
        return df * (t - np.expm1(2 * t) / 2)

    def log_area(logs: Floats, grid: Floats) -> Floats:
        top = logs.max(axis=-1)
        return top + np.log(np.exp(logs - top[..., None]).sum(axis=-1) * (grid[..., 1] - grid[..., 0]))

    ranges = q[:, None] * np.exp(t)
    far = np.log(means * (means - 1)) + scipy.special.log_ndtr(-ranges / 2**0.5)
    tail = np.where(ranges < _FAR, _near_range_tail(means)(np.minimum(ranges, _FAR)), far)
    return log_area(log_density(t) + tail, t) - log_area(log_density(centred), centred)


@lru_cache(maxsize=16)
def _near_range_tail(means: int) -> Curve:
    def log_tail(ranges: Floats) -> Floats:
        largest = ranges[:, None] / 2 + np.linspace(-9, 9, 241)
        below = scipy.special.ndtr(largest)
        with np.errstate(divide="ignore"):
            all_within = (means - 1) * np.log1p(-np.minimum(scipy.special.ndtr(largest - ranges[:, None]) / below, 1))
        density = means * np.exp(-(largest**2) / 2) / (2 * np.pi) ** 0.5 * below ** (means - 1)
        return np.log((density * -np.expm1(all_within)).sum(axis=1) * 18 / 240)

    return _tabulated(log_tail, _FAR, 25)


def _tabulated(curve: Curve, end: float, panels: int) -> Curve:
    """Piecewise Chebyshev interpolation from 0 to `end`."""
    nodes = chebyshev.chebpts1(_NODES)
    values = curve(((np.arange(panels) + (nodes[:, None] + 1) / 2) * end / panels).ravel()).reshape(_NODES, panels)
    coefficients = chebyshev.chebfit(nodes, values, _NODES - 1)

    def interpolated(x: Floats) -> Floats:
        position = x * panels / end
        panel = np.minimum(position.astype(int), panels - 1)
        return chebyshev.chebval(2 * (position - panel) - 1, coefficients[:, panel], tensor=False)

    return interpolated

"""The Shapiro-Wilk test, by the approximations of Royston (Applied Statistics, 1995), for 3 to 5,000 values.

W is the squared correlation of the sorted values with weights a. These are the normal scores, scaled to length 1, with
the outer one or two on each side corrected by a polynomial in 1/√n. A transform of 1 - W is then close to normal.
"""

import math

import numpy as np

from lmcli.core.tails import SMALLEST_P, normal_quantile
from lmcli.core.types import Floats

MOST_VALUES = 5_000
# Polynomials, the highest power first.
_CORRECTIONS = (
    (-2.706056, 4.434685, -2.071190, -0.147981, 0.221157, 0),
    (-3.582633, 5.682633, -1.752461, -0.293762, 0.042981, 0),
)
_MEAN_BELOW_12, _LOG_SD_BELOW_12 = (-0.0006714, 0.025054, -0.39978, 0.544), (-0.0020322, 0.062767, -0.77857, 1.3822)
_MEAN, _LOG_SD = (0.0038915, -0.083751, -0.31082, -1.5861), (0.0030302, -0.082676, -0.4803)


def shapiro_wilk(values: Floats) -> tuple[float, float]:
    """W and its p-value. Both are NaN for under 3 values, or for values that are all alike."""
    if len(values) < 3 or np.ptp(values) <= 1e-9 * np.abs(values).max():
        return math.nan, math.nan
    centred, weights = np.sort(values) - values.mean(), _weights(len(values))
    left = centred - weights * (weights @ centred)
    unexplained = float(left @ left / (centred @ centred))
    return 1 - unexplained, max(_p_value(unexplained, len(values)), SMALLEST_P)


def _weights(n: int) -> Floats:
    scores = normal_quantile((np.arange(n) + 0.625) / (n + 0.25))
    scores /= np.linalg.norm(scores)
    if n == 3:
        return scores
    ends = 1 + (n > 5)
    outer = scores[::-1][:ends] + [np.polyval(each, n**-0.5) for each in _CORRECTIONS[:ends]]
    inner = scores[ends:-ends]
    return np.r_[-outer, inner * np.sqrt((1 - 2 * outer @ outer) / (inner @ inner)), outer[::-1]]


def _p_value(unexplained: float, n: int) -> float:
    if n == 3:
        return 1 - 6 / math.pi * math.asin(unexplained**0.5)
    logged = math.log(max(unexplained, SMALLEST_P))
    if n < 12:
        logged = -math.log(0.459 * n - 2.273 - logged)
        mean, log_sd = np.polyval(_MEAN_BELOW_12, n), np.polyval(_LOG_SD_BELOW_12, n)
    else:
        mean, log_sd = np.polyval(_MEAN, math.log(n)), np.polyval(_LOG_SD, math.log(n))
    return math.erfc((logged - mean) / math.exp(log_sd) / math.sqrt(2)) / 2

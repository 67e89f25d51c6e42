"""P(max |z| > c) for Tukey's family of contrasts and for Dunnett's.

Each is found as a multiple of one contrast's tail 2Φ(-c). The multiple rises smoothly from 1 towards the number of
contrasts, so the far tail keeps its digits.
"""

from functools import lru_cache

import numpy as np
import scipy

from lmcli.core.studentized import Curve, tabulated
from lmcli.core.types import Floats

# The multiple is taken as constant beyond this, where one tail is 1e-88.
_FAR, _PANELS = 20.0, 40
# With a smaller share of its own, a contrast would need too fine a grid over the control's mean.
_LEAST_OWN_SHARE = 1e-3
# A sum over points costs their number times the square of the contrasts.
_FEWEST_POINTS, _MOST_POINTS, _WORK = 2**10, 2**17, 2**25
_EDGES = np.linspace(0, _FAR, 4001)


@lru_cache(maxsize=16)
def all_pairs(means: int) -> Curve:
    """Of independent means of one variance: the range is √2 times the largest |z|. The sum is over the largest mean."""

    def tail(c: Floats) -> Floats:
        ranges = 2**0.5 * c[:, None]
        largest = ranges / 2 + np.linspace(-9, 9, 241)
        below = scipy.special.ndtr(largest)
        with np.errstate(divide="ignore"):
            all_within = (means - 1) * np.log1p(-np.minimum(scipy.special.ndtr(largest - ranges) / below, 1))
        return (means * _density(largest) * below ** (means - 1) * -np.expm1(all_within)).sum(axis=1) * 18 / 240

    return _interpolated(tail)


def against_control(covariance: Floats) -> Curve:
    """Of two or more contrasts with this covariance, which may be any. Dunnett's own case, of independent means, is
    exact. Any other is the nearest such case and a correction, in which most of the error of the points cancels."""
    variances = covariance.diagonal()
    correlation = covariance / np.sqrt(np.outer(variances, variances))
    shared = covariance[np.triu_indices(len(covariance), 1)].mean()
    shares = (shared / variances).clip(0, 1 - _LEAST_OWN_SHARE).round(10)
    nearest = np.sqrt(np.outer(shares, shares)) + np.diag(1 - shares)
    exact = _of_independent_means(tuple(sorted(shares.tolist())))
    if np.abs(correlation - nearest).max() < 1e-7:
        return exact
    correction = _log_multiples(correlation) - _log_multiples(nearest)
    return lambda c: exact(c) + np.interp(c, _EDGES, correction)


@lru_cache(maxsize=16)
def _of_independent_means(shares: tuple[float, ...]) -> Curve:
    """The control's mean gives these shares of each variance. Given that mean, the contrasts are independent."""
    distinct, counts = np.unique(shares, return_counts=True)
    step = (1 - distinct[-1]) ** 0.5 / 4
    control = np.arange(step / 2, _FAR + 9, step)

    def tail(c: Floats) -> Floats:
        all_within = np.zeros((len(c), len(control)))
        for share, count in zip(distinct, counts):
            outside = sum(
                scipy.special.ndtr((side * share**0.5 * control - c[:, None]) / (1 - share) ** 0.5) for side in (-1, 1)
            )
            with np.errstate(divide="ignore"):
                all_within += count * np.log1p(-np.minimum(outside, 1))
        return -np.expm1(all_within) @ _density(control) * 2 * step

    return _interpolated(tail)


def _log_multiples(correlation: Floats) -> Floats:
    """At each of the edges.

    Write zⱼ = ρⱼ zᵢ + eⱼ, with e independent of zᵢ. A positive zᵢ is then the largest in size once it passes

        bᵢ = max over j of eⱼ/(1 - ρⱼ) and -eⱼ/(1 + ρⱼ)        so that P(max |z| > c) = Σᵢ E[2Φ(-max(c, bᵢ))]

    The mean is over a fixed, evenly spread set of points: Kronecker's sequence."""
    size = len(correlation)
    # A trace of independence breaks the tie between contrasts that are equal.
    correlation = correlation * (1 - 1e-8) + 1e-8 * np.eye(size)
    values, vectors = np.linalg.eigh(correlation)
    count = int(np.clip(_WORK // size**2, _FEWEST_POINTS, _MOST_POINTS))
    points = scipy.special.ndtri(np.outer(np.sqrt(_primes(size)), np.arange(count) + 0.5) % 1)
    z = (vectors * np.sqrt(values.clip(0))) @ vectors.T @ points
    in_bin = np.zeros(len(_EDGES))
    for at, row in enumerate(correlation):
        bound = np.zeros(count)
        for other in (*range(at), *range(at + 1, size)):
            own = z[other] - row[other] * z[at]
            np.maximum(bound, np.maximum(own / (1 - row[other]), own / (-1 - row[other])), out=bound)
        in_bin += np.bincount(np.rint(bound.clip(max=_FAR) / _EDGES[1]).astype(int), minlength=len(_EDGES)) / count
    single = np.exp(_log_single_tail(_EDGES))
    beyond = np.r_[(in_bin * single)[:0:-1].cumsum()[::-1], 0]
    return np.log(in_bin.cumsum() + beyond / single)


def _interpolated(tail: Curve) -> Curve:
    log_multiple = tabulated(lambda c: np.log(tail(c)) - _log_single_tail(c), _FAR, _PANELS)
    return lambda c: log_multiple(c) + _log_single_tail(c)


def _log_single_tail(c: Floats) -> Floats:
    return np.log(2) + scipy.special.log_ndtr(-c)


def _density(z: Floats) -> Floats:
    return np.exp(-(z**2) / 2) / (2 * np.pi) ** 0.5


def _primes(count: int) -> Floats:
    is_prime = np.arange(12 * count) > 1
    for divisor in range(2, int(len(is_prime) ** 0.5) + 1):
        is_prime[divisor**2 :: divisor] = False
    return np.flatnonzero(is_prime)[:count].astype(float)

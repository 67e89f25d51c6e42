"""Anderson and Rubin's confidence set: the slopes β at which the instruments' effects on y - βx pass for zero.

With β = centre + step·t, the m effects are d₀ + t d₁, and their covariance is V₀ + t V₁ + t²V₂. β is in the set if

    d'V⁻¹d ≤ c, for c = m × the quantile of F

At the set's ends cV - dd' is singular, so they are among the eigenvalues of that quadratic in t.
"""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np
import scipy

from lmcli.core.types import Floats
from lmcli.frozen import Frozen

# An end further off than this many steps is a rounded infinity.
_FAR = 1e12


class ConfidenceSet(Frozen):
    """Its intervals, in order. Weak instruments may make them endless; invalid ones may leave none."""

    intervals: list[tuple[float, float]]

    @property
    def shape(self) -> str:
        match self.intervals:
            case []:
                return "empty"
            case [(low, high)]:
                return "interval" if math.isfinite(high - low) else "unbounded"
            case [(low, _), (_, high)] if low == -math.inf and high == math.inf:
                return "two_rays"
        return "several"

    @property
    def bounds(self) -> tuple[float, float]:
        """The ends of the gap between two rays, and otherwise the outer ends. NaN where there is none."""
        ends = [end for interval in self.intervals for end in interval] or [math.nan]
        low, high = ends[1:3] if self.shape == "two_rays" else (ends[0], ends[-1])
        return low if math.isfinite(low) else math.nan, high if math.isfinite(high) else math.nan


class AndersonRubin(Frozen):
    centre: float
    step: float
    effects: tuple[Floats, Floats]
    covariance: tuple[Floats, Floats, Floats]
    df: float

    def at(self, level: float) -> ConfidenceSet:
        (d0, d1), m = self.effects, len(self.effects[0])
        c, scale = m * scipy.special.fdtri(m, self.df, level), np.trace(self.covariance[0]) / m
        products = np.outer(d0, d0), np.outer(d0, d1) + np.outer(d1, d0), np.outer(d1, d1)
        a0, a1, a2 = ((c * v - dd) / scale for v, dd in zip(self.covariance, products))

        zero, one = np.zeros((m, m)), np.eye(m)
        roots = scipy.linalg.eigvals(np.block([[zero, one], [-a0, -a1]]), np.block([[one, zero], [zero, a2]]))
        ends = np.unique(roots.real[(roots.imag == 0) & (np.abs(roots) < _FAR)]).tolist()
        intervals: list[tuple[float, float]] = []
        for low, high in pairwise([-math.inf, *ends, math.inf]):
            t = math.tan((math.atan(low) + math.atan(high)) / 2)
            if np.linalg.eigvalsh(a0 + t * a1 + t * t * a2)[0] >= 0:
                intervals.append((intervals.pop()[0] if intervals and intervals[-1][1] == low else low, high))
        return ConfidenceSet(
            [(self.centre + self.step * low, self.centre + self.step * high) for low, high in intervals]
        )

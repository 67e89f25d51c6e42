"""The least-squares fit of a design to a sample, and the statistics that follow from it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmcli.core.orthogonal import Factorization, factorize
from lmcli.core.types import Bools, Floats, Ints, all_positions
from lmcli.design.cross_products import CrossProducts
from lmcli.design.design import Design

# How much a fit from plain sums may magnify their rounding. Indicators' sums are mostly exact.
_MOST_INFLATION = 1e3
_MOST_INDICATOR_INFLATION = 1e6
_MOST_PILOT_GAIN = 1e6
# Of a column's spread: with less than this left by earlier columns, what is left is probably rounding.
NEARLY_ALIASED = 1e-4


class Doubtful(Exception):
    """Plain sums cannot give this fit to full accuracy."""


@dataclass(frozen=True)
class Fit:
    """Q, of `rank` orthonormal columns, spans the weighted design. Most arrays are coordinates in Q."""

    design: Design
    sample: CrossProducts
    parts: Factorization

    @property
    def n(self) -> int:
        return self.sample.n

    @cached_property
    def kept(self) -> Bools:
        return self.parts.kept[: len(self.design)]

    @property
    def rank(self) -> int:
        return len(self.parts.coordinates)

    @property
    def df_residual(self) -> int:
        return self.n - self.rank

    @cached_property
    def _aliased(self) -> int:
        return len(self.design) - self.rank

    @cached_property
    def is_exact(self) -> bool:
        return bool(self.parts.spanned[self._aliased]) or self.df_residual <= 0

    @property
    def rss(self) -> float:
        return 0.0 if self.is_exact else float(self.parts.left[self._aliased])

    @property
    def variance(self) -> float:
        return self.rss / self.df_residual if self.df_residual > 0 else math.nan

    @property
    def noise(self) -> float:
        """The norm that the input's rounding alone could give the residuals."""
        return float(self.parts.noise[self._aliased])

    @property
    def spans_probes(self) -> Bools:
        return self.parts.spanned[self._aliased + 2 :]

    @property
    def coordinates(self) -> Floats:
        """Of the working columns."""
        return self.parts.coordinates[:, : len(self.design)]

    @cached_property
    def _projected(self) -> Floats:
        return self.parts.coordinates[:, len(self.design) :] + self.design.shed.combine(self.coordinates.T).T

    @property
    def probe_coordinates(self) -> Floats:
        return self._projected[:, 2:]

    @property
    def effects(self) -> Floats:
        """The target's coordinates."""
        return self._projected[:, 0]

    @cached_property
    def constant(self) -> Floats | None:
        """The constant's direction, if the columns span it."""
        if not self.parts.spanned[self._aliased + 1]:
            return None
        return self._projected[:, 1] / np.linalg.norm(self._projected[:, 1])

    @property
    def whitener(self) -> Floats:
        """Q = working columns @ whitener."""
        return self.parts.whitener[: len(self.design)]

    @cached_property
    def residual_weights(self) -> Floats:
        """The combination of the basis that is the residual."""
        return self.design.matrix @ self.parts.remainders.high[:, self._aliased]

    @cached_property
    def fitted_weights(self) -> Floats:
        """The combination of the basis that is the fitted value, less the offsets."""
        shed = self.design.shed @ np.ones(1)
        return self.design.matrix @ (shed - self.parts.remainders.high[: len(self.design), self._aliased])

    @property
    def null_vectors(self) -> Floats:
        """For each aliased column, the combination of working columns that is zero."""
        return self.parts.remainders.high[: len(self.design), : self._aliased]

    @cached_property
    def raw_null_vectors(self) -> Floats:
        """The same in raw columns, each with one aliased column only."""
        raw = self.design.in_raw_terms_exactly(self.parts.remainders[:, : self._aliased])
        return raw @ np.linalg.inv(raw[~self.kept])

    @cached_property
    def estimates(self) -> Floats:
        """Of the raw columns' coefficients; NaN where aliased."""
        residual = self.design.in_raw_terms_exactly(self.parts.remainders[:, [self._aliased]])[:, 0]
        estimates = self._without_aliased(0 - residual)
        if self.is_exact:
            estimates[np.abs(estimates) <= self._zero_level] = 0
        return estimates

    @cached_property
    def loadings(self) -> Floats:
        """estimates = loadings @ effects, so that loadings @ loadings.T is the inverse of X'WX."""
        raw = self.design.in_raw_terms(self.parts.plain_whitener)
        if len(self.parts.mixing):
            raw += self.design.in_raw_terms_exactly(self.parts.combinations) @ self.parts.mixing
        return self._without_aliased(raw)

    @property
    def _zero_level(self) -> Floats:
        return self.noise * np.linalg.norm(self.loadings, axis=1) / 8

    def _without_aliased(self, raw: Floats) -> Floats:
        if self._aliased:
            raw = raw - self.raw_null_vectors @ raw[~self.kept]
            raw[~self.kept] = np.nan
        return raw

    @cached_property
    def explained(self) -> float:
        """The sum of squares beyond the constant, or beyond zero where that is not spanned."""
        effects = (
            self.effects if self.constant is None else self.effects - self.constant * (self.constant @ self.effects)
        )
        return float(effects @ effects) if self.df_model else 0.0

    @property
    def df_model(self) -> int:
        return self.rank - (self.constant is not None)

    @property
    def has_flat_response(self) -> bool:
        return self.is_exact and self.explained <= self.noise**2

    @property
    def r_squared(self) -> float:
        return math.nan if self.has_flat_response else self.explained / (self.explained + self.rss)

    @property
    def adj_r_squared(self) -> float:
        if self.has_flat_response:
            return math.nan
        return 1 - self.variance * (self.df_residual + self.df_model) / (self.explained + self.rss)

    def sigma(self, method: str = "ols") -> float:
        return math.sqrt(self.variance * self.df_residual / self.n if method == "ml" else self.variance)

    def log_likelihood(self, method: str = "ml") -> float:
        if method != "reml":
            return float(log_likelihood(self.rss, self.n, self.sample.log_weights))
        log_determinant = np.log(np.abs(self.coordinates[:, self.kept].diagonal())).sum()
        return float(log_likelihood(self.rss, self.df_residual, self.sample.log_weights) - log_determinant)

    def aic(self, method: str = "ml") -> float:
        return -2 * self.log_likelihood(method) + penalty("aic", self.rank, self.n)

    def bic(self, method: str = "ml") -> float:
        n = self.df_residual if method == "reml" else self.n
        return -2 * self.log_likelihood(method) + penalty("bic", self.rank, max(n, 1))

    @cached_property
    def dependencies(self) -> dict[int, Ints]:
        """For each aliased column, the raw columns that it is a combination of."""
        sizes = np.linalg.norm(self.coordinates, axis=0) * self.kept
        shares = np.abs(self.raw_null_vectors) * sizes[:, None]
        matters = shares > np.maximum(self.parts.noise[: self._aliased], 1e-10 * shares.max(axis=0, initial=0))
        return {int(column): np.flatnonzero(row) for column, row in zip(np.flatnonzero(~self.kept), matters.T)}

    @cached_property
    def estimable(self) -> Bools:
        """Whether each coefficient would be the same whichever columns had been chosen as the aliased ones."""
        estimable = self.kept.copy()
        estimable[all_positions(self.dependencies.values())] = False
        return estimable

    @cached_property
    def near_dependencies(self) -> dict[int, Ints]:
        """For each column that earlier ones all but span, those columns."""
        kept = np.flatnonzero(self.kept)
        squares = np.einsum("ij,ij->j", self.coordinates, self.coordinates)
        if self.constant is not None:
            squares = np.maximum(squares - (self.constant @ self.coordinates) ** 2, 0)
        spreads = np.sqrt(squares)
        found: dict[int, Ints] = {}
        for at in np.flatnonzero(
            np.abs(self.whitener[kept, np.arange(self.rank)]) * spreads[kept] > 1 / NEARLY_ALIASED
        ):
            # This combination of columns has length 1, so far longer parts of it cancel each other.
            parts = np.abs(self.whitener[:, at]) * spreads
            found[int(kept[at])] = np.flatnonzero(parts[: kept[at]] > 100)
        return found


def log_likelihood(rss: float, n: int, log_weights: float) -> float:
    """NaN for an exact fit, whose likelihood has no bound."""
    return (log_weights - n * (math.log(2 * math.pi * rss / n) + 1)) / 2 if rss > 0 else math.nan


def penalty(criterion: str, rank: int, n: int) -> float:
    """What a criterion adds to -2 log L. The variance counts as a parameter."""
    k = rank + 1
    if criterion == "aicc":
        return 2 * k + 2 * k * (k + 1) / (n - k - 1) if n > k + 1 else math.inf
    return k * (math.log(n) if criterion == "bic" else 2)


def fit_design(design: Design, sample: CrossProducts) -> Fit:
    matrix = design.matrix
    noise = matrix.sizes(sample.rounding)
    fit = Fit(design, sample, factorize(matrix.combine(matrix.combine(sample.gram).T), noise, len(design)))
    if not sample.is_precise and _is_doubtful(fit):
        raise Doubtful
    return fit


def _is_doubtful(fit: Fit) -> bool:
    design, parts, sample = fit.design, fit.parts, fit.sample
    sizes = design.matrix.sizes(sample.norms)
    own_sizes = sizes[: len(design)]
    if own_sizes[~fit.kept].any():
        return True
    working, raw = (np.einsum("ij,ij->i", rows, rows) * own_sizes**2 for rows in (fit.whitener, fit.loadings))
    numeric = design.is_numeric & fit.kept
    cancelled = ((sizes[:, None] * parts.remainders.high) ** 2).sum(axis=0)
    pilot = sample.basis.centring.pilot
    return bool(
        (working > _MOST_INDICATOR_INFLATION).any()
        or (np.maximum(working, raw)[numeric] > _MOST_INFLATION).any()
        or (cancelled > _MOST_INFLATION * parts.left).any()
        or (parts.spanned & (cancelled > 0)).any()
        or (pilot is not None and ((pilot * sample.norms[: len(pilot)]) ** 2).sum() > _MOST_PILOT_GAIN * fit.rss)
    )

"""Makes the errors of sampled rows independent and equal, so that least squares on them is generalized least squares.

Rows are scaled by their weights. AR(1) errors then become vᵢ - ρvᵢ₋₁. Last, for each random term, a level's rows have
the covariance I + UU' with U = ZΛ, whose inverse root is I - U f(U'U) U' for f(s) = (1 - (1 + s)^-½)/s. That is exact
for one grouping or nested ones, and close enough to rank repairs for crossed ones. Absorbed terms are taken out by
subtracting their levels' means, several terms in turns.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmcli.core.types import Bools, Floats, Index, Ints

_SWEEPS = 8


@dataclass(frozen=True)
class RandomPart:
    # Each row's level, and its row of ZΛ: (effects, n).
    keys: Ints
    columns: Floats

    def of_rows(self, index: Index) -> RandomPart:
        return RandomPart(self.keys[index], self.columns[:, index])


class Levels:
    """Sums over the rows of each level."""

    def __init__(self, keys: Ints) -> None:
        self.codes = np.unique(keys, return_inverse=True)[1]
        self._order = self.codes.argsort(kind="stable")
        self._starts = np.flatnonzero(np.diff(self.codes[self._order], prepend=-1))

    def products(self, left: Floats, right: Floats) -> Floats:
        """(levels, left, right)"""
        return np.add.reduceat(left.T[self._order, :, None] * right.T[self._order, None], self._starts)


class Whitening:
    def __init__(
        self, root_weights: Floats, rho: float, follows: Bools, parts: Sequence[RandomPart], absorbed: Sequence[Ints]
    ) -> None:
        """`follows` tells, for each row but the first, whether the row before is its neighbour."""
        self._root_weights = None if (root_weights == 1).all() else root_weights
        self._rho, self._follows = rho, np.r_[False, follows]
        # Leaving out the weights.
        self.log_jacobian = np.count_nonzero(~self._follows) * math.log(1 - rho**2) / 2
        self._roots: list[tuple[Levels, Floats, Floats]] = []
        for part in parts:
            levels, u = Levels(part.keys), self(part.columns)
            s, vectors = np.linalg.eigh(levels.products(u, u))
            roots = np.sqrt(1 + s.clip(0))
            self._roots.append((levels, u, vectors / (roots * (roots + 1))[:, None] @ vectors.swapaxes(1, 2)))
            self.log_jacobian -= float(np.log(roots).sum())
        for levels in map(Levels, absorbed):
            self._roots.append(
                (levels, root_weights[None], 1 / levels.products(root_weights[None], root_weights[None]))
            )
        if len(absorbed) > 1:
            self._roots *= _SWEEPS

    def __call__(self, values: Floats) -> Floats:
        """The last axis runs over the rows."""
        if self._root_weights is not None:
            values = values * self._root_weights
        if self._rho:
            innovations = values - self._rho * np.roll(values, 1, axis=-1)
            values = np.where(self._follows, innovations, values * math.sqrt(1 - self._rho**2))
        for levels, u, middle in self._roots:
            shares = (middle @ levels.products(u, np.atleast_2d(values)))[levels.codes]
            values = values - np.einsum("kn,nkc->cn", u, shares).reshape(values.shape)
        return values

"""Makes the errors of sampled rows independent and equal, so that least squares on them is generalized least squares.

Rows are scaled by their weights. AR(1) errors then become vᵢ - ρvᵢ₋₁. Last, for each random term, a level's rows have
the covariance I + UU' with U = ZΛ, whose inverse root is I - U f(U'U) U' for f(s) = (1 - (1 + s)^-½)/s. That is exact
for one grouping or nested ones, and close enough to rank repairs for crossed ones. Absorbed terms are taken out by
subtracting their levels' means, several terms in turns.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from lmcli.core.types import Bools, Floats, Index, Ints
from lmcli.frozen import Frozen

_SWEEPS = 8


class RandomPart(Frozen):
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


class _Root(Frozen):
    """I - U f U' within each level."""

    levels: Levels
    u: Floats
    f: Floats

    def __call__(self, values: Floats) -> Floats:
        shares = (self.f @ self.levels.products(self.u, np.atleast_2d(values)))[self.levels.codes]
        return values - np.einsum("kn,nkc->cn", self.u, shares).reshape(values.shape)


class Whitening:
    def __init__(
        self, root_weights: Floats, rho: float, follows: Bools, parts: Sequence[RandomPart], absorbed: Sequence[Ints]
    ) -> None:
        """`follows` tells, for each row but the first, whether the row before is its neighbour."""
        self._root_weights = None if (root_weights == 1).all() else root_weights
        self._rho, self._follows = rho, np.r_[False, follows]
        # Leaving out the weights.
        self.log_jacobian = np.count_nonzero(~self._follows) * math.log(1 - rho**2) / 2
        self._roots: list[_Root] = []
        # What each row's own level adds to its leverage.
        self.level_leverage = np.zeros(len(root_weights))
        for part in parts:
            levels, u = Levels(part.keys), self(part.columns)
            s, vectors = np.linalg.eigh(levels.products(u, u))
            roots = np.sqrt(1 + s.clip(0))
            f, inverse = (vectors / each[:, None] @ vectors.swapaxes(1, 2) for each in (roots * (roots + 1), roots**2))
            self._add(_Root(levels, u, f), inverse)
            self.log_jacobian -= float(np.log(roots).sum())
        for levels in map(Levels, absorbed):
            inverse = 1 / levels.products(root_weights[None], root_weights[None])
            self._add(_Root(levels, root_weights[None], inverse), inverse)
        if len(absorbed) > 1:
            self._roots *= _SWEEPS

    def _add(self, root: _Root, inverse: Floats) -> None:
        self._roots.append(root)
        own = np.einsum("in,nij,jn->n", root.u, inverse[root.levels.codes], root.u)
        self.level_leverage += own * (1 - self.level_leverage)

    def __call__(self, values: Floats) -> Floats:
        """The last axis runs over the rows."""
        if self._root_weights is not None:
            values = values * self._root_weights
        if self._rho:
            innovations = values - self._rho * np.roll(values, 1, axis=-1)
            values = np.where(self._follows, innovations, values * math.sqrt(1 - self._rho**2))
        for root in self._roots:
            values = root(values)
        return values

    def conditional(self, whitened: Floats) -> Floats:
        """From whitened values to what the levels' effects leave of them, which is V⁻¹v."""
        for root in reversed(self._roots):
            whitened = root(whitened)
        return whitened

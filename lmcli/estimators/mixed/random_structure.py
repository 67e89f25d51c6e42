"""From θ to each grouping's Λ, and to the covariance of each random term as the user wrote it.

A term's columns of Z are made orthonormal over all the rows, so neither the units nor the origin of a slope reach the
search. Λ is √J times the parameter, which makes a variance of 1 about that of one level's own estimate.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from msgspec.structs import replace

from lmcli.core.types import Floats
from lmcli.estimators.mixed.elimination import LevelProducts, whitener
from lmcli.estimators.mixed.parameters import Semidefinite, Theta
from lmcli.formula.random_terms import RandomTerm
from lmcli.formula.terms import Term
from lmcli.frozen import Frozen

# With no more levels than this in some grouping, the deviance may have several minima.
_FEW_LEVELS = 30
# More effects than this make further searches slow.
_MANY_EFFECTS = 500


class Block(Frozen):
    """One random term."""

    term: RandomTerm
    # Of each column: its name, and the term that it belongs to.
    names: list[str]
    owners: list[Term | None]
    grouping: int
    levels: int
    # Its place among the grouping's columns.
    columns: slice
    # (q, q): from effects on its columns of Z to those on its raw columns.
    to_raw: Floats

    @property
    def parameters(self) -> int:
        return 1 if self.term.correlated else len(self.names)

    @cached_property
    def raw_directions(self) -> Floats:
        """Each raw column as a unit combination of the columns of Z."""
        inverse = np.linalg.inv(self.to_raw)
        return inverse / np.linalg.norm(inverse, axis=0)

    def factor(self, theta: Theta) -> Floats:
        if self.term.correlated:
            return self.levels**0.5 * theta[0].value
        return self.levels**0.5 * self.raw_directions * [each.value.item() for each in theta]

    def raw_factor(self, theta: Theta) -> Floats:
        raw = self.to_raw @ self.factor(theta)
        return raw if self.term.correlated else np.diag(raw.diagonal())

    def near(self, factor: Floats) -> Theta:
        """Blocks of θ that are near a matrix."""
        if self.term.correlated:
            return (Semidefinite.of(factor),)
        return tuple(Semidefinite.of(np.array([[size]])) for size in np.linalg.norm(factor, axis=1))

    def simpler(self, theta: Theta) -> RandomTerm | None:
        """The term itself; or, if its covariance is singular, the term without the part that matters least."""
        roots = np.concatenate([each.roots for each in theta if isinstance(each, Semidefinite)])
        if roots.all() or not roots.any():
            return self.term if roots.all() else None
        sizes = np.linalg.norm(self.factor(theta), axis=1) if self.term.correlated else roots
        weights = {owner: sizes[[each == owner for each in self.owners]].sum() for owner in self.owners}
        if len(weights) == 1:
            return RandomTerm((), True, self.term.grouping)
        # Slopes that correlate keep their intercept, without which they would depend on their origin.
        least = min((owner for owner in weights if owner or not self.term.correlated), key=weights.__getitem__)
        terms = tuple(term for term in self.term.terms if term != least and not (least and least.is_margin_of(term)))
        intercept = self.term.intercept and least is not None
        return replace(
            self.term, terms=terms, intercept=intercept or not terms, correlated=self.term.correlated or not terms
        )


class RandomStructure(Frozen):
    """Its blocks are in the order of θ."""

    blocks: list[Block]

    def split(self, theta: Theta) -> list[tuple[Block, Theta]]:
        parts, start = [], 0
        for block in self.blocks:
            parts.append((block, theta[start : (start := start + block.parameters)]))
        return parts

    @cached_property
    def _widths(self) -> list[int]:
        groupings = range(len({block.grouping for block in self.blocks}))
        return [sum(len(block.names) for block in self.blocks if block.grouping == at) for at in groupings]

    def factors(self, theta: Theta) -> list[Floats]:
        factors = [np.zeros((width, width)) for width in self._widths]
        for block, own in self.split(theta):
            factors[block.grouping][block.columns, block.columns] = block.factor(own)
        return factors

    def starts(self, products: LevelProducts, n: int) -> list[Theta]:
        if min((block.levels for block in self.blocks), default=np.inf) > _FEW_LEVELS or self._effects > _MANY_EFFECTS:
            return [self._by_moments(products, n)]
        return [self._by_moments(products, n), self.uniform(0.2), self.uniform(5.0)]

    @property
    def _effects(self) -> int:
        return sum(block.levels * len(block.names) for block in self.blocks)

    def _by_moments(self, products: LevelProducts, n: int) -> Theta:
        """Each grouping takes what its levels explain beyond chance, and beyond the coarser groupings."""
        moments = [_Moments(products.by_level[block.grouping], block.columns) for block in self.blocks]
        for inner, own in sorted(zip(self.blocks, moments), key=lambda pair: pair[0].levels):
            for outer, other in zip(self.blocks, moments):
                is_inside = outer.levels < inner.levels and products.is_nested(inner.grouping, outer.grouping)
                if is_inside and outer.names[0] == inner.names[0]:
                    own.squares[0, 0] -= other.squares[0, 0]
                    own.explained -= other.squares[0, 0]
        whole = products.total[-1, -1]
        left = max(whole - sum(each.explained for each in moments), 1e-2 * whole)
        residual_variance = left / max(n - self._effects, n / 10)
        theta: Theta = ()
        for block, own in zip(self.blocks, moments):
            values, vectors = np.linalg.eigh(own.covariance(residual_variance) / (block.levels * residual_variance))
            theta += block.near(vectors * np.sqrt(np.maximum(values, 0.1)))
        return theta

    def uniform(self, size: float) -> Theta:
        """Every root of one size."""
        return tuple(each for block in self.blocks for each in block.near(size * np.eye(len(block.names))))


class _Moments:
    """A level has S = Z'Z and b = Z'y, and E bb' = SGS + σ²S. These are sums over the levels, each over its size."""

    def __init__(self, by_level: Floats, columns: slice) -> None:
        zz, zy = by_level[columns, columns], by_level[columns, -1]
        q, sizes = len(zz), np.einsum("aaj->j", zz)
        weights = q / np.where(sizes > 0, sizes, np.inf)
        self.squares, flat = (zy * weights) @ zy.T, zz.reshape(q * q, -1)
        self._s, self._s_by_s = zz @ weights, ((flat * weights) @ flat.T).reshape(q, q, q, q).swapaxes(1, 2)
        # By the levels' own regressions, all but unpenalized.
        w, _ = whitener(1e3 * np.sqrt(len(sizes) / sizes.sum()) * np.eye(q), zz)
        self.explained = float((np.einsum("abj,bj->aj", w, zy) ** 2).sum())

    def covariance(self, residual_variance: float) -> Floats:
        """G"""
        excess = self.squares - residual_variance * self._s
        solved = np.linalg.lstsq(self._s_by_s.reshape(excess.size, -1), excess.ravel())[0]
        return solved.astype(float).reshape(len(excess), -1)

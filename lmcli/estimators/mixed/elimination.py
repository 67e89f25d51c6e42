"""Takes the random effects out of the cross-products. With V = I + ZΛΛ'Z' and A = [X y], of k columns,

    M = Λ'Z'ZΛ + I        C = A'A - A'ZΛ M⁻¹ Λ'Z'A        log|V| = log|M|

A grouping has J levels with q effects each, and a (q, q) factor Λ. M is eliminated grouping by grouping. The largest
is block-diagonal, and so is each further one that the last is nested in: those take only arithmetic on arrays whose
last axis is the level. The effects of the other groupings, d in all, are crossed, and take one dense Cholesky factor.
In a matrix, a grouping's effects are numbered column by column: effect a of level j is aJ + j.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lmcli.core.types import Floats, Ints
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class CellProducts(Frozen):
    """Z'Z between two groupings, in the cells that have rows."""

    first: Ints
    second: Ints
    # (q of the first, q of the second, cells)
    sums: Floats


class LevelProducts(Frozen):
    """A'A; for each grouping Z'[Z A] by level, (q, q + k, J); and each pair of groupings, the earlier first."""

    total: Floats
    by_level: list[Floats]
    by_cell: dict[tuple[int, int], CellProducts]

    def cells(self, first: int, second: int) -> CellProducts:
        if first < second:
            return self.by_cell[first, second]
        other = self.by_cell[second, first]
        return CellProducts(other.second, other.first, other.sums.swapaxes(0, 1))

    def is_nested(self, inner: int, outer: int) -> bool:
        return len(self.cells(inner, outer).first) == self.by_level[inner].shape[-1]

    def effects(self, grouping: int) -> int:
        return len(self.by_level[grouping]) * self.by_level[grouping].shape[-1]

    @cached_property
    def order(self) -> tuple[list[int], list[int]]:
        """The nested groupings from the inside out, and the crossed ones: as few effects as can be."""
        finest_first = sorted(range(len(self.by_level)), key=lambda at: -self.by_level[at].shape[-1])
        chains: list[list[int]] = [[]]
        for grouping in finest_first:
            fitting = (chain for chain in chains if not chain or self.is_nested(chain[-1], grouping))
            chains.append([*max(fitting, key=lambda chain: sum(map(self.effects, chain))), grouping])
        nested = max(chains, key=lambda chain: sum(map(self.effects, chain)))
        return nested, [grouping for grouping in finest_first if grouping not in nested]


class Stage(Frozen):
    """One nested grouping, eliminated. With its block of M as LL', W is L⁻¹Λ'."""

    # (q, q, J)
    w: Floats
    # W times its products with the nested groupings outside it and with A, and with the crossed effects.
    by_outer: Floats
    by_crossed: csr_array | None


class Remainder(Frozen):
    """What is left once the nested groupings are out."""

    stages: list[Stage]
    log_det: float
    total: Floats
    # (d, d) and (d, k)
    crossed: Floats
    crossed_by_a: Floats


class Elimination:
    def __init__(self, products: LevelProducts) -> None:
        self.products = products
        self.nested, self.crossed = products.order
        # For each nested grouping: the level that each of its own lies in, for each grouping outside it.
        self.parents: list[list[Ints]] = []
        self._rows: list[Floats] = []
        for at, grouping in enumerate(self.nested):
            own, cells = products.by_level[grouping], [products.cells(grouping, each) for each in self.nested[at + 1 :]]
            orders = [each.first.argsort() for each in cells]
            self.parents.append([each.second[order] for each, order in zip(cells, orders)])
            outer = [each.sums[..., order] for each, order in zip(cells, orders)]
            self._rows.append(np.hstack([own[:, : len(own)], *outer, own[:, len(own) :]]) if outer else own)
        self._by_crossed = [self._by_crossed_effects(each) if self.crossed else None for each in self.nested]
        self._crossed, self._crossed_by_a = np.zeros((0, 0)), np.zeros((0, len(products.total)))
        if self.crossed:
            self._crossed = np.vstack([self._by_crossed_effects(each).toarray() for each in self.crossed])
            owns = [products.by_level[grouping] for grouping in self.crossed]
            self._crossed_by_a = np.vstack([by_effect(own[:, len(own) :]) for own in owns])
        self._last: tuple[list[bytes], Remainder] | None = None

    def __call__(self, factors: Sequence[Floats]) -> tuple[Floats, float]:
        """C and log|V|, given each grouping's Λ."""
        left = self.remainder(factors)
        if not self.crossed:
            return left.total, left.log_det
        from scipy.linalg import solve_triangular

        lower = self.crossed_cholesky(factors)
        taken = solve_triangular(lower, self.scaled(factors, left.crossed_by_a), lower=True, check_finite=False)
        return left.total - taken.T @ taken, left.log_det + 2 * float(np.log(lower.diagonal()).sum())

    def remainder(self, factors: Sequence[Floats]) -> Remainder:
        key = [factors[grouping].tobytes() for grouping in self.nested]
        if self._last is None or self._last[0] != key:
            self._last = None
            self._last = key, self._without_nested(factors)
        return self._last[1]

    def crossed_cholesky(self, factors: Sequence[Floats]) -> Floats:
        from scipy.linalg import cholesky

        crossed = self.remainder(factors).crossed
        if all(len(factors[grouping]) == 1 for grouping in self.crossed):
            scales = self.scaled(factors, np.ones((len(crossed), 1)))
            m = crossed * scales
            m *= scales.T
        else:
            m = self.scaled(factors, self.scaled(factors, crossed).T)
        m[np.diag_indices(len(m))] += 1
        return cholesky(m.T, lower=True, overwrite_a=True, check_finite=False)

    def scaled(self, factors: Sequence[Floats], matrix: Floats) -> Floats:
        """Λ' times a matrix that has a row for each crossed effect."""
        result, start = np.empty(matrix.shape), 0
        for grouping in self.crossed:
            rows, factor = slice(start, start := start + self.products.effects(grouping)), factors[grouping]
            np.matmul(factor.T, matrix[rows].reshape(len(factor), -1), out=result[rows].reshape(len(factor), -1))
        return result

    def _without_nested(self, factors: Sequence[Floats]) -> Remainder:
        rows, by_crossed, stages, log_det = list(self._rows), list(self._by_crossed), [], 0.0
        total, crossed, crossed_by_a = self.products.total, self._crossed, self._crossed_by_a
        for at, grouping in enumerate(self.nested):
            q = len(rows[at])
            w, its_log_det = whitener(factors[grouping], rows[at][:, :q])
            by_outer = rest = np.einsum("abj,bcj->acj", w, rows[at][:, q:])
            its_crossed = block_diagonal(w) @ by_crossed[at] if self.crossed else None
            for outer, parents in enumerate(self.parents[at], start=at + 1):
                own, levels = rest[:, : len(rows[outer])], rows[outer].shape[-1]
                rows[outer] = rows[outer] - _by_parent(np.einsum("abj,acj->bcj", own, rest), parents, levels)
                if its_crossed is not None:
                    by_crossed[outer] = by_crossed[outer] - in_parents(own, parents, levels).T @ its_crossed
                rest = rest[:, len(rows[outer]) :]
            total = total - sum(each @ each.T for each in rest)
            if its_crossed is not None:
                crossed = crossed - (its_crossed.T @ its_crossed).toarray()
                crossed_by_a = crossed_by_a - its_crossed.T @ by_effect(rest)
            stages.append(Stage(w, by_outer, its_crossed))
            log_det += its_log_det
        return Remainder(stages, log_det, total, crossed, crossed_by_a)

    def _by_crossed_effects(self, grouping: int) -> csr_array:
        from scipy.sparse import hstack

        own, blocks = self.products.by_level[grouping], []
        for other in self.crossed:
            if other == grouping:
                blocks.append(block_diagonal(own[:, : len(own)]))
            else:
                levels = own.shape[-1], self.products.by_level[other].shape[-1]
                blocks.append(_sparse(self.products.cells(grouping, other), *levels))
        return hstack(blocks, format="csr")


def whitener(factor: Floats, zz: Floats) -> tuple[Floats, float]:
    """Each level's W, by Cholesky's steps written out, and the sum of their log|M|."""
    q, levels = len(factor), zz.shape[-1]
    both_sides = np.einsum("ca,db->abcd", factor, factor).reshape(q * q, q * q)
    m = np.dot(both_sides, zz.reshape(q * q, levels)).reshape(q, q, levels)
    w, log_det = np.repeat(factor.T[:, :, None], levels, axis=2), 0.0
    for a in range(q):
        pivot = m[a, a] + 1
        if not pivot.min() > 0:
            raise np.linalg.LinAlgError
        log_det += float(np.log(pivot).sum())
        for b in range(a + 1, q):
            multiple = m[a, b] / pivot
            m[b, b:] -= multiple * m[a, b:]
            w[b] -= multiple * w[a]
        w[a] /= np.sqrt(pivot)
    return w, log_det


def _by_parent(values: Floats, parents: Ints, levels: int) -> Floats:
    sums = [np.bincount(parents, row, levels) for row in values.reshape(-1, len(parents))]
    return np.reshape(sums, (*values.shape[:2], levels))


def by_effect(values: Floats) -> Floats:
    """From (q, k, J) to (qJ, k)."""
    return values.swapaxes(1, 2).reshape(-1, values.shape[1])


def block_diagonal(blocks: Floats) -> csr_array:
    return in_parents(blocks, np.arange(blocks.shape[-1]), blocks.shape[-1])


def in_parents(blocks: Floats, parents: Ints, levels: int) -> csr_array:
    """A matrix with one block for each inner level, in the columns of its outer level."""
    return _sparse(CellProducts(np.arange(len(parents)), parents, blocks), len(parents), levels)


def _sparse(cells: CellProducts, first_levels: int, second_levels: int) -> csr_array:
    from scipy.sparse import csr_array

    a, b = np.arange(len(cells.sums))[:, None, None], np.arange(cells.sums.shape[1])[:, None]
    rows, columns = np.broadcast_arrays(a * first_levels + cells.first, b * second_levels + cells.second)
    shape = a.size * first_levels, b.size * second_levels
    return csr_array((cells.sums.ravel(), (rows.ravel(), columns.ravel())), shape=shape)

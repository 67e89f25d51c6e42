"""The normal equations D'WD a = b, where D holds the indicators of the absorbed terms' levels, and b = D'WX.

The term with the most levels has a diagonal block N, and is eliminated exactly. That leaves the m levels of the others:

    | N   C |        K = C / √N        S a₂ = b₂ - K'b₁ / √N
    | C'  E |        S = E - K'K       a₁ = (b₁ / √N - K a₂) / √N

S is singular, and any solution will do. Conjugate gradients find one in some twenty steps where the levels are well
connected. Where they are not, a sparse factor takes over from the diagonal as the preconditioner.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import islice, pairwise, product
from operator import iadd
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from lmcli import limits
from lmcli.core.cholesky import cholesky
from lmcli.core.types import Floats
from lmcli.design.absorbed.conjugate_gradients import ConjugateGradients, Operator
from lmcli.design.absorbed.level_graph import Tables, table_of
from lmcli.design.absorbed.leverage import LevelLeverage
from lmcli.errors import DataError

if TYPE_CHECKING:
    from lmcli.design.absorbed.preconditioners import SparsePreconditioners

_FIRST_STEPS = 25
_MOST_STEPS = 20_000
_MOST_STEPS_BY_FACTOR = 500
# Of a level's weight: with less than this on the diagonal of S, the largest term spans the level.
_SPANNED = 1e-12


class LevelEquations:
    def __init__(self, weights: Sequence[Floats], tables: Tables, progress: Callable[[], None]) -> None:
        """The total weight of each term's levels, and of each pair's cells. `progress` is told of each step."""
        self._progress = progress
        self._largest, *self._others = sorted(range(len(weights)), key=lambda term: -len(weights[term]))
        self._root_n = np.sqrt(weights[self._largest])[:, None]
        self._weights = np.concatenate([np.zeros(0), *(weights[term] for term in self._others)])
        ends = np.cumsum([0, *(len(weights[term]) for term in self._others)]).tolist()
        self._places = [slice(*pair) for pair in pairwise(ends)]
        self._k = [_scaled(table_of(tables, self._largest, term), self._root_n) for term in self._others]
        self._e = [
            [sparse.diags_array(weights[a], format="csr") if a == b else table_of(tables, a, b) for b in self._others]
            for a in self._others
        ]

    def solve(self, sums: Sequence[Floats], squares: Floats) -> tuple[list[Floats], Floats]:
        """For each term's b, (levels, k), its a; and b'a, the part of X'WX that the levels explain.

        `squares` is the diagonal of X'WX, against which errors are measured."""
        scaled = sums[self._largest] / self._root_n
        explained, effects = scaled.T @ scaled, {self._largest: scaled}
        if self._others:
            b = np.vstack([sums[term] - k.T @ scaled for term, k in zip(self._others, self._k)])
            a = self._solution(b, squares)
            # In this form the error of a enters only as its square.
            explained += b.T @ a + a.T @ (b - self._times(a))
            scaled -= self._k_times(a)
            effects |= {term: a[place] for term, place in zip(self._others, self._places)}
        scaled /= self._root_n
        return [np.ascontiguousarray(effects[term]) for term in range(len(sums))], (explained + explained.T) / 2

    def leverage(self) -> LevelLeverage:
        inverse_n = self._root_n[:, 0] ** -2
        if not 0 < len(self._weights) <= limits.LEVERAGE_LEVELS:
            return LevelLeverage(self._largest, inverse_n, {}, csr_array((1, 1)), np.zeros((0, 0)), not self._others)
        root = cholesky(self._s.toarray(), 1e-10 * self._weights).r_inverse
        shares = csr_array(_scaled(sparse.hstack(list(map(csr_array, self._k)), format="csr"), self._root_n))
        starts = {term: place.start for term, place in zip(self._others, self._places)}
        return LevelLeverage(self._largest, inverse_n, starts, shares, root, is_exact=True)

    def _solution(self, b: Floats, squares: Floats) -> Floats:
        search = ConjugateGradients(self._times, b, self._weights, squares)
        for precondition, most in self._stages():
            for _ in islice(search.steps(precondition), most):
                self._progress()
            if search.has_converged:
                return search.x
        raise DataError(
            "the absorbed effects did not converge",
            "Their levels are barely connected, or the weights are extreme. Absorb fewer or coarser terms",
        )

    def _stages(self) -> Iterator[tuple[Operator, int]]:
        """Each preconditioner, with the most steps to give it. None is built until the one before has failed."""
        yield self._by_diagonal, _FIRST_STEPS
        worth = self._preconditioners.steps_worth_a_factor()
        if worth > _FIRST_STEPS:
            yield self._preconditioners.tree(), int(min(worth, _MOST_STEPS))
        if worth < np.inf:
            yield self._preconditioners.whole(), _MOST_STEPS_BY_FACTOR

    def _k_times(self, a: Floats) -> Floats:
        return reduce(iadd, (k @ a[place] for k, place in zip(self._k, self._places)))

    def _times(self, a: Floats) -> Floats:
        """Sa"""
        if self._s_is_small:
            return self._s @ a
        by_largest = self._k_times(a)
        return self._whole_e @ a - np.vstack([k.T @ by_largest for k in self._k])

    @cached_property
    def _s_is_small(self) -> bool:
        """Not where each level of the largest term meets many others, as a user rates many films."""
        met = sum((np.diff(k.indptr) for k in self._k if isinstance(k, csr_array)), np.zeros(len(self._root_n)))
        return bool(met @ met <= 10 * met.sum() + 1e6)

    @cached_property
    def _whole_e(self) -> csr_array:
        return sparse.block_array(self._e, format="csr")

    @cached_property
    def _s(self) -> csr_array:
        terms = range(len(self._k))
        blocks: dict[tuple[int, int], csr_array] = {}
        for a, b in product(terms, terms):
            blocks[a, b] = csr_array(self._k[a].T @ self._k[b] if a <= b else blocks[b, a].T)
        return self._whole_e - sparse.block_array([[blocks[a, b] for b in terms] for a in terms], format="csr")

    @cached_property
    def _inverse_diagonal(self) -> Floats:
        squares = (k.power(2).sum(axis=0) if isinstance(k, csr_array) else np.einsum("ij,ij->j", k, k) for k in self._k)
        diagonal = self._weights - np.concatenate(list(squares))
        return 1 / np.where(diagonal > _SPANNED * self._weights, diagonal, np.inf)[:, None]

    def _by_diagonal(self, residual: Floats) -> Floats:
        return residual * self._inverse_diagonal

    @cached_property
    def _preconditioners(self) -> SparsePreconditioners:
        from lmcli.design.absorbed.preconditioners import SparsePreconditioners

        return SparsePreconditioners(self._s, self._places, self._weights, self._by_diagonal)


def _scaled(table: csr_array, divisors: Floats) -> csr_array | Floats:
    """With each row divided. A table that is half full, such as of workers by years, is quicker as a dense array."""
    if 2 * table.nnz <= np.prod(table.shape):
        data = table.data / divisors[:, 0].repeat(np.diff(table.indptr))
        return csr_array((data, table.indices, table.indptr), shape=table.shape)
    dense = table.toarray()
    dense /= divisors
    return dense

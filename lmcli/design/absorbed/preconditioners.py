"""Approximate inverses of the Schur complement S, for levels that are poorly connected.

Where all are so, as when workers move only to nearby firms, S is nearly banded, and its sparse factor is cheap.
Where chains of levels hang from a well-connected core, that factor would fill in. A spanning tree of S holds the
chains, and has no fill.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, csr_array
from scipy.sparse.linalg import splu

from lmcli.core.types import Floats
from lmcli.design.absorbed.conjugate_gradients import Operator

_MOST_FACTOR_ENTRIES = 10**8
# A term with no more levels than this has rows of S so full that they would slow a factor.
_FEW_LEVELS = 100


class SparsePreconditioners:
    def __init__(self, s: csr_array, terms: Sequence[slice], weights: Floats, by_diagonal: Operator) -> None:
        """`terms` are their places in S, the largest first. Those of few levels are left to `by_diagonal`."""
        self._terms = [place for at, place in enumerate(terms) if not at or place.stop - place.start > _FEW_LEVELS]
        self._size, self._by_diagonal = self._terms[-1].stop, by_diagonal
        self._s = s[: self._size, : self._size]
        # Weight on one level of each connected set pins it to 0. A slight ridge meets any other singularity.
        added = 1e-11 * weights[: self._size]
        for place in self._terms:
            _, sets = csgraph.connected_components(self._s[place, place], directed=False)
            pinned = place.start + np.unique(sets, return_index=True)[1]
            added[pinned] = weights[pinned]
        self._s += sparse.diags_array(added)

    def steps_worth_a_factor(self) -> float:
        """Those that would cost as much as it does. Its size is judged by a band around the diagonal that holds S."""
        s = self._s
        position = np.argsort(csgraph.reverse_cuthill_mckee(s, symmetric_mode=True))
        widths = (position - np.minimum.reduceat(position[s.indices], s.indptr[:-1])).astype(float)
        return np.inf if widths.sum() > _MOST_FACTOR_ENTRIES else float(widths @ widths / (50 * s.nnz))

    def whole(self) -> Operator:
        return self._inverse_of(self._s)

    def tree(self) -> Operator:
        """The diagonal, and each term's strongest links. Those are its most negative entries."""
        links = (sparse.triu(self._s[place, place], 1) for place in self._terms)
        tree = sparse.block_diag([csgraph.minimum_spanning_tree(each) for each in links])
        return self._inverse_of(tree + tree.T + sparse.diags_array(self._s.diagonal()))

    def _inverse_of(self, matrix: csr_array) -> Operator:
        factor = splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})

        def solve(residual: Floats) -> Floats:
            result = self._by_diagonal(residual)
            result[: self._size] = factor.solve(residual[: self._size])
            return result

        return solve

"""The random effects given the data: their modes, and how uncertain they are.

With Σ = ΛM⁻¹Λ', the modes of any column a are Σ Z'a. Those of the residuals are the predicted effects, of conditional
covariance σ²Σ. Σ is dense, so it is kept as the elimination leaves it: Σ = T diag(I, DD') T', for a sparse T and a
dense D over the crossed effects. The effects of nested groupings are numbered first.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from lmcli.core.types import Floats, Ints
from lmcli.estimators.mixed.elimination import Elimination, block_diagonal, by_effect, in_parents
from lmcli.frozen import Frozen

_VALUES_AT_ONCE = 2**20


class RandomEffects(Frozen):
    # For each grouping: the number of its first effect, and its levels.
    starts: list[int]
    levels: list[int]
    t: sparse.csr_array
    d: Floats
    # (effects, r + 1): of the columns of the model's Q, and then of its residuals.
    modes: Floats

    @staticmethod
    def of(elimination: Elimination, factors: Sequence[Floats], to_model: Floats) -> RandomEffects:
        """`to_model` takes the columns A to the model's own."""
        products, order = elimination.products, [*elimination.nested, *elimination.crossed]
        ends = np.cumsum([products.effects(grouping) for grouping in order]).tolist()
        starts = dict(zip(order, [0, *ends]))
        t, d = _sparse_factor(elimination, factors), np.zeros((0, 0))
        if elimination.crossed:
            lower = elimination.crossed_cholesky(factors)
            d = solve_triangular(lower, elimination.scaled(factors, np.eye(len(lower))), lower=True).T.copy()
        owns = [products.by_level[grouping] for grouping in order]
        modes = _times_sigma(t, d, np.vstack([by_effect(own[:, len(own) :]) for own in owns]) @ to_model)
        levels = [own.shape[-1] for own in products.by_level]
        return RandomEffects([starts[grouping] for grouping in sorted(starts)], levels, t, d, modes)

    def modes_of(self, by_level: Floats) -> Floats:
        """Of any columns a, given Z'a."""
        return _times_sigma(self.t, self.d, by_level)

    def rows(self, z: Sequence[Floats], codes: Sequence[Ints]) -> sparse.csr_array:
        """Rows of Z, from each grouping's (q, n) values and its levels. A level of -1 has no effects."""
        values = np.vstack([its * (known >= 0) for its, known in zip(z, codes)])
        places = np.vstack(
            [
                start + levels * np.arange(len(its))[:, None] + np.maximum(known, 0)
                for start, levels, its, known in zip(self.starts, self.levels, z, codes)
            ]
        )
        layout = values.T.ravel(), places.T.ravel(), np.arange(0, values.size + 1, len(values))
        return sparse.csr_array(layout, shape=(values.shape[1], len(self.modes)))

    def covariances(self, rows: sparse.csr_array, others: sparse.csr_array | None = None) -> Floats:
        """z'Σz for each row, or z'Σw with each of some other rows."""
        found, nested = np.empty(rows.shape[0]), len(self.modes) - len(self.d)
        step = _VALUES_AT_ONCE // max(len(self.d), 1)

        def carried(some: sparse.csr_array) -> tuple[sparse.csr_array, Floats]:
            some = some @ self.t
            return some[:, :nested], some[:, nested:] @ self.d

        for part in (slice(start, start + step) for start in range(0, len(found), step)):
            left = carried(rows[part])
            right = left if others is None else carried(others[part])
            found[part] = left[0].multiply(right[0]).sum(axis=1) + np.einsum("ij,ij->i", left[1], right[1])
        return found

    def by_level(self, grouping: int, columns: slice) -> tuple[Floats, Floats]:
        """For q of a grouping's columns: the modes, (J, q, r + 1), and the blocks of Σ, (J, q, q)."""
        levels, start = self.levels[grouping], self.starts[grouping]
        spans = [slice(start + at * levels, start + (at + 1) * levels) for at in range(columns.start, columns.stop)]
        identity = sparse.eye_array(len(self.modes), format="csr")
        blocks = [[self.covariances(identity[one], identity[other]) for other in spans] for one in spans]
        return np.stack([self.modes[span] for span in spans], axis=1), np.array(blocks).T


def _times_sigma(t: sparse.csr_array, d: Floats, matrix: Floats) -> Floats:
    carried, crossed = t.T @ matrix, slice(len(matrix) - len(d), None)
    carried[crossed] = d @ (d.T @ carried[crossed])
    return t @ carried


def _sparse_factor(elimination: Elimination, factors: Sequence[Floats]) -> sparse.csr_array:
    """T, from the outside in: each stage puts [W', -W'KT] above it, for its products K with all later effects."""
    products, stages = elimination.products, elimination.remainder(factors).stages
    t = sparse.diags_array(np.ones(sum(map(products.effects, elimination.crossed))), format="csr")
    for at, stage in reversed(list(enumerate(stages))):
        blocks, start = [], 0
        for outer, parents in zip(elimination.nested[at + 1 :], elimination.parents[at]):
            q, _, levels = products.by_level[outer].shape
            blocks.append(in_parents(stage.by_outer[:, start : (start := start + q)], parents, levels))
        blocks += [] if stage.by_crossed is None else [stage.by_crossed]
        w = block_diagonal(stage.w).T
        t = sparse.block_array([[w, -(w @ sparse.hstack(blocks) @ t)], [None, t]]).tocsr() if blocks else w.tocsr()
    return t

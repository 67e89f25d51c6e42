"""Rows seen from a finished fit: their residuals, and their coordinates in Q.

With factors Q is wide, so a row's coordinates are kept as a few dense values and a sparse rest, and
sums over rows are carried into Q once, at the end.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lmcli.core.types import Floats
from lmcli.design.basis import Basis, BasisRows, tiled_product
from lmcli.design.frame import ModelFrame
from lmcli.estimation.fit import Fit

# Leverage is computed to about 1e-14, so a row this near to 1 has no residual left to measure.
ALONE = 1 - 1e-10
_LEAST_EIGENVALUE = 1e-4


@dataclass
class Scatter:
    """A sum of outer products of features: all of them by the dense ones, and the sparse ones by themselves."""

    by_dense: Floats
    sparse: Any = None

    def merge(self, later: Scatter) -> Scatter:
        return Scatter(self.by_dense + later.by_dense, None if self.sparse is None else self.sparse + later.sparse)

    def whole(self) -> Floats:
        if self.sparse is None:
            return self.by_dense
        mixed = self.by_dense[self.by_dense.shape[1] :]
        return np.hstack([self.by_dense, np.vstack([mixed.T, self.sparse.toarray()])])


@dataclass(frozen=True)
class Features:
    """Of each row: dense ones in columns, and sparse ones in the rows of a scipy matrix."""

    dense: Floats
    sparse: Any = None

    def cross(self, columns: Floats) -> Floats:
        """Features by rows of `columns`, summed over the data."""
        products = self.dense @ columns.T
        return products if self.sparse is None else np.vstack([products, self.sparse.T @ columns.T])

    def times(self, matrix: Floats) -> Floats:
        """matrix @ each row's features"""
        result = matrix[:, : len(self.dense)] @ self.dense
        return result if self.sparse is None else result + (self.sparse @ matrix[:, len(self.dense) :].T).T

    def scaled(self, scales: Floats) -> Features:
        sparse = None if self.sparse is None else self.sparse.multiply(scales[:, None]).tocsr()
        return Features(self.dense * scales, sparse)

    def scatter(self) -> Scatter:
        return Scatter(self.cross(self.dense), None if self.sparse is None else self.sparse.T @ self.sparse)

    def full(self, rows: Any = slice(None)) -> Floats:
        dense = self.dense[:, rows]
        return dense if self.sparse is None else np.vstack([dense, self.sparse[rows].toarray().T])


class Lens:
    """Takes rows of a basis to Q, given Q = basis columns @ root."""

    def __init__(self, basis: Basis, root: Floats) -> None:
        self.basis = basis
        self._to_dense, self._to_q = root, None
        if basis.recipe.groupings:
            monomials = len(basis.recipe.monomials)
            frame = np.linalg.qr(root[:monomials].T)[0]
            to_dense = root @ frame
            rest = root[monomials:] - to_dense[monomials:] @ frame.T
            self._sparse_products = rest @ rest.T
            if not _cancels(basis, self._sparse_products):
                self._to_dense, self._to_q = to_dense, np.vstack([frame.T, rest])

    @staticmethod
    def of(fit: Fit) -> Lens:
        return Lens(fit.sample.basis, fit.design.matrix @ fit.whitener)

    def features(self, rows: BasisRows) -> Features:
        if self._to_q is None:
            return Features(rows.times(self._to_dense))
        from scipy.sparse import csr_array

        slots, count = rows.places.shape
        layout = rows.values.T.ravel(), rows.places.T.ravel(), np.arange(count + 1) * slots
        return Features(rows.times(self._to_dense), csr_array(layout, shape=(count, len(self._sparse_products))))

    def squared_lengths(self, rows: BasisRows, features: Features) -> Floats:
        """x'(X'WX)⁻¹x"""
        lengths = np.einsum("ij,ij->j", features.dense, features.dense)
        return lengths if self._to_q is None else lengths + _sparse_form(rows, self._sparse_products)

    def quadratic_form(self, rows: BasisRows, features: Features, matrix: Floats) -> Floats:
        """f'Mf for each row's features f, and a symmetric matrix over the features."""
        dense = len(features.dense)
        products = tiled_product(matrix[:dense, :dense], features.dense)
        if self._to_q is None:
            return np.einsum("ij,ij->j", products, features.dense)
        for places, values in zip(rows.places, rows.values):
            products += 2 * matrix[dense:, :dense][places].T * values
        return np.einsum("ij,ij->j", products, features.dense) + _sparse_form(rows, matrix[dense:, dense:])

    def in_q(self, features: Floats) -> Floats:
        return features if self._to_q is None else self._to_q.T @ features

    def on_features(self, loadings: Floats) -> Floats:
        """What does to features what the loadings do to rows of Q."""
        return loadings if self._to_q is None else loadings @ self._to_q.T

    def scatter_in_q(self, scatter: Scatter) -> Floats:
        return self.in_q(self.in_q(scatter.whole()).T)


def slack_of(leverage: Floats) -> Floats:
    """1 - h, or NaN for a row of leverage 1."""
    return np.where(leverage < 1, 1 - leverage, np.nan)


def _cancels(basis: Basis, products: Floats) -> bool:
    """Whether some cell's rows lie so far from the centres that a sparse form would cancel away its digits."""
    for grouping, monomials in basis.recipe.groupings.items():
        starts = np.array(list(basis.starts[grouping].values())) - len(basis.recipe.monomials)
        places = np.add.outer(starts, np.arange(len(monomials)))
        blocks, sizes = products[places[:, :, None], places[:, None, :]], products.diagonal()[places] ** 0.5
        scales = 1 / np.where(sizes > 0, sizes, np.inf)
        correlations = blocks * scales[:, :, None] * scales[:, None, :]
        np.einsum("nii->ni", correlations)[:] = 1
        if np.linalg.eigvalsh(correlations).min() < _LEAST_EIGENVALUE:
            return True
    return False


def _sparse_form(rows: BasisRows, matrix: Floats) -> Any:
    pairs = zip(*np.triu_indices(len(rows.places)))
    return sum(
        (1 + (i != j)) * matrix[rows.places[i], rows.places[j]] * rows.values[i] * rows.values[j] for i, j in pairs
    )


@dataclass(frozen=True)
class RowModel:
    """All of a fit that a later pass needs, small enough to send to a worker."""

    lens: Lens
    residual_weights: Floats

    @staticmethod
    def of(fit: Fit) -> RowModel:
        return RowModel(Lens.of(fit), fit.residual_weights)


class Rows:
    def __init__(self, model: RowModel, frame: ModelFrame) -> None:
        self.frame, self.lens = frame, model.lens
        self.embedded = model.lens.basis.embed(frame)
        self.residuals = self.embedded.times(model.residual_weights)
        self.root_weights = None if frame.weights is None else np.sqrt(frame.weights)

    def weighted(self, values: Floats) -> Floats:
        return values if self.root_weights is None else values * self.root_weights

    @cached_property
    def errors(self) -> Floats:
        """The residuals on a common scale."""
        return self.weighted(self.residuals)

    @cached_property
    def unweighted_features(self) -> Features:
        return self.lens.features(self.embedded)

    @cached_property
    def features(self) -> Features:
        """The rows of Q."""
        features = self.unweighted_features
        return features if self.root_weights is None else features.scaled(self.root_weights)

    @cached_property
    def squared_lengths(self) -> Floats:
        return self.lens.squared_lengths(self.embedded, self.unweighted_features)

    @cached_property
    def leverage(self) -> Floats:
        leverage = self.weighted(self.weighted(self.squared_lengths))
        return np.where(leverage > ALONE, 1.0, leverage)

    @cached_property
    def slack(self) -> Floats:
        return slack_of(self.leverage)

"""Takes rows of data to their rows of Q, q = R⁻¹'x, at a cost that does not grow with the factors' levels.

A row of the basis has m dense entries and a few more in the cells that it falls in, but its q has r entries, none zero.
So q is kept in other coordinates: its m parts along the directions that the dense entries reach, and those few cell
entries as they are. Sums over rows are made in these coordinates, and carried to Q once, at the end.
Without factors, the coordinates are simply q.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from lmcli.core.types import Floats, Index
from lmcli.design.basis import Basis, BasisRows, tiled_product
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LEAST_EIGENVALUE = 1e-4


class Meat(Struct):
    """Σ ss' over some rows s: every coordinate by the dense ones, and the sparse ones by themselves."""

    by_dense: Floats
    sparse: csr_array | None = None

    def merge(self, later: Meat) -> Meat:
        return Meat(self.by_dense + later.by_dense, None if self.sparse is None else self.sparse + later.sparse)

    def whole(self) -> Floats:
        if self.sparse is None:
            return self.by_dense
        mixed = self.by_dense[self.by_dense.shape[1] :]
        return np.hstack([self.by_dense, np.vstack([mixed.T, self.sparse.toarray()])])


class ProjectedRows(Frozen):
    """n rows in those coordinates: (m, n) dense ones, and (n, cell entries) sparse ones."""

    dense: Floats
    sparse: csr_array | None = None

    def cross(self, columns: Floats) -> Floats:
        """The coordinates by the rows of `columns`, summed over the data."""
        products = self.dense @ columns.T
        return products if self.sparse is None else np.vstack([products, self.sparse.T @ columns.T])

    def times(self, matrix: Floats) -> Floats:
        """matrix @ each row's coordinates"""
        result = matrix[:, : len(self.dense)] @ self.dense
        return result if self.sparse is None else result + (self.sparse @ matrix[:, len(self.dense) :].T).T

    def scaled(self, scales: Floats) -> ProjectedRows:
        sparse = None if self.sparse is None else self.sparse.multiply(scales[:, None]).tocsr()
        return ProjectedRows(self.dense * scales, sparse)

    def meat(self) -> Meat:
        return Meat(self.cross(self.dense), None if self.sparse is None else self.sparse.T @ self.sparse)

    def full(self, rows: Index = slice(None)) -> Floats:
        dense = self.dense[:, rows]
        return dense if self.sparse is None else np.vstack([dense, self.sparse[rows].toarray().T])


class RowProjector:
    def __init__(self, basis: Basis, q_in_basis: Floats, sparse: bool = True) -> None:
        self.basis = basis
        # (basis, dense coordinates); and (coordinates, r), or None where the coordinates are q.
        self._to_dense, self._to_q = q_in_basis, None
        if sparse and basis.recipe.groupings and not basis.is_within:
            monomials = len(basis.recipe.monomials)
            reached = np.linalg.qr(q_in_basis[:monomials].T)[0]
            to_dense = q_in_basis @ reached
            beyond = q_in_basis[monomials:] - to_dense[monomials:] @ reached.T
            self._sparse_products = beyond @ beyond.T
            if not _cancels(basis, self._sparse_products):
                self._to_dense, self._to_q = to_dense, np.vstack([reached.T, beyond])

    def project(self, rows: BasisRows) -> ProjectedRows:
        if self._to_q is None:
            return ProjectedRows(rows.times(self._to_dense))
        return ProjectedRows(rows.times(self._to_dense), rows.sparse(len(self.basis)))

    def squared_lengths(self, rows: BasisRows, projected: ProjectedRows) -> Floats:
        """q'q, which is x'(X'WX)⁻¹x."""
        lengths = np.einsum("ij,ij->j", projected.dense, projected.dense)
        return lengths if self._to_q is None else lengths + _sparse_form(rows, self._sparse_products)

    def quadratic_forms(self, rows: BasisRows, projected: ProjectedRows, matrix: Floats) -> Floats:
        """s'Ms for each row's coordinates s, and a symmetric matrix over the coordinates."""
        dense = len(projected.dense)
        products = tiled_product(matrix[:dense, :dense], projected.dense)
        if self._to_q is None:
            return np.einsum("ij,ij->j", products, projected.dense)
        for places, values in zip(rows.places, rows.values):
            products += 2 * matrix[dense:, :dense][places].T * values
        return np.einsum("ij,ij->j", products, projected.dense) + _sparse_form(rows, matrix[dense:, dense:])

    def in_q(self, coordinates: Floats) -> Floats:
        return coordinates if self._to_q is None else self._to_q.T @ coordinates

    def meat_in_q(self, meat: Meat) -> Floats:
        return self.in_q(self.in_q(meat.whole()).T)

    def on_coordinates(self, matrix: Floats) -> Floats:
        """The matrix that does to a row's coordinates what this one does to its q."""
        return matrix if self._to_q is None else matrix @ self._to_q.T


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


def _sparse_form(rows: BasisRows, matrix: Floats) -> Floats | float:
    pairs = zip(*np.triu_indices(len(rows.places)))
    return sum(
        (1 + (i != j)) * matrix[rows.places[i], rows.places[j]] * rows.values[i] * rows.values[j] for i, j in pairs
    )

"""The basis: the columns that were summed for one group of rows, each with its place in their cross-products.

For y ~ x*g, with u and v for x and y less their centres, they are 1, u, v, and then 1 and u within each level of g.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from lmcli.core.types import Bools, Cell, Floats, Ints
from lmcli.data.cells.levels import in_order
from lmcli.design.centring import Centring
from lmcli.design.frame import ModelFrame
from lmcli.design.recipe import Grouping, Monomial, Recipe
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Enough for a value written with 15 significant digits, as R and spreadsheets write them.
INPUT_ROUNDING = 4e-15
TILE = 128


def tiled_product(matrix: Floats, columns: Floats) -> Floats:
    """BLAS may round a column by its place in a product. In whole tiles of one size it does not."""
    tiles = matrix @ columns.reshape(len(columns), columns.shape[1] // TILE, TILE).swapaxes(0, 1)
    return np.moveaxis(tiles, 0, -2).reshape(*matrix.shape[:-1], columns.shape[1])


class BasisRows(Frozen):
    """Some rows in a basis. Each lies in one cell of each grouping, so that part is kept sparse."""

    dense: Floats
    # For each monomial of each grouping: its place after the dense columns, and its value.
    places: Ints
    values: Floats
    # False for a row in a cell that the basis lacks.
    known: Bools
    tiled: bool = False

    def times(self, matrix: Floats) -> Floats:
        """matrix.T @ rows, for a vector or a matrix over the basis."""
        result = (tiled_product if self.tiled else np.matmul)(matrix[: len(self.dense)].T, self.dense)
        for places, values in zip(self.places, self.values):
            result += matrix[len(self.dense) :][places].T * values
        return result

    def sparse(self, size: int) -> csr_array:
        """(rows, the places after the dense columns), in a basis of so many columns."""
        from scipy.sparse import csr_array

        slots, count = self.places.shape
        layout = self.values.T.ravel(), self.places.T.ravel(), np.arange(count + 1) * slots
        return csr_array(layout, shape=(count, size - len(self.dense)))

    def written_out(self, size: int) -> Floats:
        if size == len(self.dense):
            return self.dense
        whole = np.vstack([self.dense, np.zeros((size - len(self.dense), len(self.known)))])
        whole[len(self.dense) + self.places, np.arange(len(self.known))] = self.values
        return whole

    @property
    def absorbed_leverage(self) -> Floats | float:
        """What absorbed levels add to each row's x'(X'WX)⁻¹x."""
        return 0.0

    def cross(self, columns: Floats, size: int) -> Floats:
        """The basis, of so many columns, by the rows of `columns`, summed over the data."""
        sparse = np.zeros((size - len(self.dense), len(columns)))
        for places, values in zip(self.places, self.values):
            for at, column in enumerate(columns):
                sparse[:, at] += np.bincount(places, values * column, len(sparse))
        return np.vstack([self.dense @ columns.T, sparse])


class Basis(Frozen, eq=False):
    """The monomials come first; then, grouping by grouping and cell by cell, the monomials in that cell."""

    # Whether absorbed levels have taken their fit off each column, and with it the constant.
    is_within: ClassVar[bool] = False

    recipe: Recipe
    centring: Centring
    cells: dict[Grouping, list[Cell]]

    @cached_property
    def starts(self) -> dict[Grouping, dict[Cell, int]]:
        starts: dict[Grouping, dict[Cell, int]] = {(): {(): 0}}
        end = len(self.recipe.monomials)
        for grouping, monomials in self.recipe.groupings.items():
            starts[grouping] = {cell: end + at * len(monomials) for at, cell in enumerate(self.cells[grouping])}
            end += len(self.cells[grouping]) * len(monomials)
        return starts

    @cached_property
    def keys(self) -> list[tuple[Grouping, Cell, Monomial]]:
        return [
            (grouping, cell, monomial)
            for grouping, cells in self.starts.items()
            for cell in cells
            for monomial in self.recipe.monomials_of(grouping)
        ]

    @cached_property
    def position(self) -> dict[tuple[Grouping, Cell, Monomial], int]:
        return {key: at for at, key in enumerate(self.keys)}

    @cached_property
    def levels(self) -> dict[str, list[str]]:
        return {
            name: in_order({cell[at] for cell in cells}, self.recipe.orders.get(name, ()))
            for grouping, cells in self.cells.items()
            for at, name in enumerate(grouping)
        }

    def __len__(self) -> int:
        return len(self.keys)

    def rounding(self, norms: Floats) -> Floats:
        """How far the rounding of the input could move each column, given the columns' norms."""
        columns, divisors, centres = self._derivatives
        moved = norms + np.bincount(columns, norms[divisors] * centres + norms[columns], len(norms))
        if self.centring.pilot is not None:
            moved[len(self.recipe.variables)] += np.abs(self.centring.pilot) @ moved[: len(self.centring.pilot)]
        return INPUT_ROUNDING * moved

    @cached_property
    def _derivatives(self) -> tuple[Ints, Ints, Floats]:
        """For each variable in each column: the column, the column without it, and its centre's size."""
        found = [
            (column, self.position[grouping, cell, monomial[:at] + monomial[at + 1 :]], variable)
            for column, (grouping, cell, monomial) in enumerate(self.keys)
            for at, variable in enumerate(monomial)
        ]
        columns, divisors, variables = np.array(found, dtype=int).reshape(-1, 3).T
        return columns, divisors, np.abs(self.centring.centres[variables, 0])

    def rows(self, frame: ModelFrame) -> BasisRows:
        dense = self.centring.expand(self.recipe, frame.values)
        places, rows, known = [], [], np.ones(len(frame), dtype=bool)
        for grouping, monomials in self.recipe.groupings.items():
            cells = frame.cells(grouping)
            starts = np.array([self.starts[grouping].get(cell, 0) for cell in cells.keys], dtype=np.intp)[cells.index]
            known &= starts > 0
            starts = np.maximum(starts - len(dense), 0)
            places += [starts + at for at in range(len(monomials))]
            rows += [self.recipe.position[monomial] for monomial in monomials]
        return BasisRows(dense, np.array(places, dtype=np.intp).reshape(-1, len(frame)), dense[rows], known)

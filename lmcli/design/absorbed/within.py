"""The basis B less its fit on the absorbed levels, B - DA, and the cross-products of that.

By the Frisch-Waugh-Lovell theorem, least squares on these gives the slopes and residuals of a fit with dummies.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property
from typing import ClassVar

import numpy as np

from lmcli.core.double_double import DoubleDouble
from lmcli.core.types import Floats, Ints
from lmcli.data.dictionary import Dictionary
from lmcli.design.absorbed.equations import LevelEquations
from lmcli.design.absorbed.level_graph import LevelGraph
from lmcli.design.absorbed.leverage import LevelLeverage
from lmcli.design.basis import Basis, BasisRows
from lmcli.design.cross_products import CrossProducts
from lmcli.design.frame import ModelFrame
from lmcli.design.level_sums import LevelSums
from lmcli.design.recipe import Grouping
from lmcli.frozen import Frozen

# Of a column's length within the levels: how far the iterative solution of A may leave it off.
_SOLVER_NOISE = 1e-11


class WithinRows(BasisRows, kw_only=True):
    """Taking off the levels' fit fills in the sparse part, which `cells` holds. `codes` has each term's levels."""

    cells: Floats
    codes: list[Ints]
    leverage: LevelLeverage | None

    def times(self, matrix: Floats) -> Floats:
        result = matrix[: len(self.dense)].T @ self.dense
        return result + matrix[len(self.dense) :].T @ self.cells if len(self.cells) else result

    def cross(self, columns: Floats, size: int) -> Floats:
        return np.vstack([self.dense @ columns.T, self.cells @ columns.T])

    @property
    def absorbed_leverage(self) -> Floats | float:
        assert self.leverage is not None
        return self.leverage.between(self.codes, self.codes)

    def absorbed_hat(self, left: Ints, right: Ints) -> Floats:
        """The same between the rows at some pairs of positions."""
        assert self.leverage is not None
        return self.leverage.between(*([codes[rows] for codes in self.codes] for rows in (left, right)))


class WithinBasis(Basis, eq=False):
    is_within: ClassVar[bool] = True

    # For each absorbed term: its levels, and its part of A, (levels, basis).
    absorbed: dict[Grouping, Dictionary]
    effects: list[Floats]
    # Only where a command needs it.
    leverage: LevelLeverage | None

    def codes(self, frame: ModelFrame) -> list[Ints]:
        return [levels.codes_of([frame.factors[name] for name in term]) for term, levels in self.absorbed.items()]

    def rows(self, frame: ModelFrame) -> WithinRows:
        rows, codes = super().rows(frame), self.codes(frame)
        within = rows.written_out(len(self))
        for effects, its_codes in zip(self.effects, codes):
            within -= effects.take(its_codes, axis=0).T
        dense, cells = np.split(within, [len(rows.dense)])
        return WithinRows(dense, rows.places, rows.values, rows.known, cells=cells, codes=codes, leverage=self.leverage)

    def exact_rows(self, frame: ModelFrame) -> DoubleDouble:
        """Where a column varies almost only between levels, doubles would round away what is left of it."""
        rows, dense = super().rows(frame), self.centring.expand_exactly(self.recipe, frame.values)
        in_cells = [self.recipe.position[each] for monomials in self.recipe.groupings.values() for each in monomials]
        parts = (BasisRows(part, rows.places, part[in_cells], rows.known) for part in (dense.high, dense.low))
        within = DoubleDouble(*(part.written_out(len(self)) for part in parts))
        for effects, codes in zip(self.effects, self.codes(frame)):
            within += DoubleDouble.of(-effects.take(codes, axis=0).T)
        return within


class Absorption(Frozen):
    """Of one group's rows."""

    graph: LevelGraph
    equations: LevelEquations
    singletons: int


class WithinProducts(CrossProducts, kw_only=True):
    """Sizes are those of the `plain` sums. So a solution is judged by how much the levels cancelled too."""

    basis: WithinBasis
    plain: CrossProducts
    absorption: Absorption

    def absorbed_rank(self, without: Collection[Grouping] = ()) -> int:
        return self.absorption.graph.rank([at for at, term in enumerate(self.basis.absorbed) if term not in without])

    def fit_on_levels(self, total: LevelSums, squares: Floats) -> tuple[list[Floats], Floats]:
        """Of other columns, from their sums by level and their sums of squares. As `LevelEquations.solve`."""
        sums = [total.sums[term].T[total.levels[term].find(levels)] for term, levels in self.basis.absorbed.items()]
        return self.absorption.equations.solve(sums, squares)

    @cached_property
    def norms(self) -> Floats:
        return self.plain.norms

    @cached_property
    def rounding(self) -> Floats:
        return self.plain.rounding + _SOLVER_NOISE * np.sqrt(np.abs(self.rounded.diagonal()))

    @property
    def total_weight(self) -> float:
        return self.plain.total_weight

    @property
    def means(self) -> Floats:
        return self.plain.means

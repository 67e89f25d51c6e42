"""What the data can identify, when some columns are aliased or nearly so."""

from __future__ import annotations

import numpy as np

from lmcli.core.types import Bools, Floats, Ints, all_positions
from lmcli.estimators.solution import Solution
from lmcli.frozen import Frozen

# Of a column's spread: with less than this left by earlier columns, what is left is probably rounding.
NEARLY_ALIASED = 1e-4


class Constraints(Frozen):
    """Combinations of the basis that are zero in every training row, and must be so at an estimable point."""

    vectors: Floats
    tolerances: Floats

    @staticmethod
    def of(solution: Solution) -> Constraints:
        vectors, sums = solution.design.matrix @ solution.working_null_space, solution.sums
        vectors = vectors[:, vectors.any(axis=0)]
        allowed = (1e-8 * sums.norms + 100 * sums.rounding) / sums.total_weight**0.5
        return Constraints(vectors, allowed @ np.abs(vectors))

    def hold(self, products: Floats) -> Bools:
        """`products` has a row for each vector and a column for each point."""
        return np.logical_and.reduce(np.abs(products) <= self.tolerances[:, None])


def dependencies(solution: Solution) -> dict[int, Ints]:
    """For each aliased column, the raw columns that it is a combination of."""
    if solution.kept.all():
        return {}
    lengths = np.linalg.norm(solution.r, axis=0) * solution.kept
    parts = np.abs(solution.null_space) * lengths[:, None]
    matters = parts > np.maximum(solution.alias_residuals.noise, 1e-10 * parts.max(axis=0, initial=0))
    found = {int(column): np.flatnonzero(row) for column, row in zip(np.flatnonzero(~solution.kept), matters.T)}
    design = solution.design
    # Absorbed terms stand for a factor's margin. Its reference level then goes as by coding, which is no fault.
    references = all_positions(map(design.reference_columns, design.reference_last if design.formula.absorbed else ()))
    return {column: others for column, others in found.items() if column not in references}


def estimable_coefficients(solution: Solution) -> Bools:
    """Whether each would be the same whichever columns had been chosen as the aliased ones."""
    estimable = solution.kept.copy()
    estimable[all_positions(dependencies(solution).values())] = False
    return estimable


def near_dependencies(solution: Solution) -> dict[int, Ints]:
    """For each column that earlier ones all but span, those columns."""
    kept, r, r_inverse = np.flatnonzero(solution.kept), solution.r, solution.r_inverse
    squares = np.einsum("ij,ij->j", r, r)
    if solution.constant is not None:
        squares = np.maximum(squares - (solution.constant @ r) ** 2, 0)
    spreads = np.sqrt(squares)
    weak = np.abs(r_inverse[kept, np.arange(len(kept))]) * spreads[kept] > 1 / NEARLY_ALIASED
    # A column of R⁻¹ combines the columns to a length of 1, so parts of it that are far longer cancel each other.
    return {
        int(kept[at]): np.flatnonzero((np.abs(r_inverse[:, at]) * spreads)[: kept[at]] > 100)
        for at in np.flatnonzero(weak)
    }


def nearly_absorbed(solution: Solution) -> Ints:
    """The numeric columns that absorbed terms all but span."""
    if not solution.sums.basis.is_within:
        return np.zeros(0, dtype=int)
    design = solution.design
    is_plain = solution.kept & np.array([not column.pattern for column in design.columns], dtype=bool)
    spreads = design.matrix.sizes(solution.sums.norms)[: len(design)]
    return np.flatnonzero(is_plain & (np.linalg.norm(solution.r, axis=0) < NEARLY_ALIASED * spreads))

"""The fitted value at any point, as a contrast. Marginal means and predictions are both made of these."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lmcli.core.types import Bools, Floats
from lmcli.design.basis import Basis, BasisRows
from lmcli.estimators.projection import RowProjector
from lmcli.estimators.solution import Solution
from lmcli.frozen import Frozen
from lmcli.inference.contrasts import ContrastMatrix
from lmcli.inference.estimability import Constraints


class LinearPredictor(Frozen):
    """A solution written over its basis, so that it needs no design. Its values leave out the offsets."""

    basis: Basis
    coefficients: Floats
    # (basis, r): F for those coefficients.
    cov_factor: Floats
    constraints: Constraints

    @staticmethod
    def of(solution: Solution) -> LinearPredictor:
        return LinearPredictor(
            solution.sums.basis, solution.fitted_in_basis, solution.q_in_basis, Constraints.of(solution)
        )

    def at_points(self, points: Floats, known: Bools) -> ContrastMatrix:
        rows = point_rows(points, known)
        return ContrastMatrix(self.values(rows), rows.times(self.cov_factor).T)

    def at_rows(self, rows: BasisRows) -> RowContrasts:
        return RowContrasts(self, rows)

    def values(self, rows: BasisRows) -> Floats:
        estimable = rows.known & self.constraints.hold(rows.times(self.constraints.vectors))
        return np.where(estimable, rows.times(self.coefficients), np.nan)

    @cached_property
    def projector(self) -> RowProjector:
        return RowProjector(self.basis, self.cov_factor)

    @cached_property
    def _converted(self) -> dict[int, tuple[Floats, Floats]]:
        """Each matrix is kept beside its result, so that no other can come to have its id."""
        return {}

    def on_coordinates(self, matrix: Floats) -> Floats:
        """One of a covariance's matrices, carried to the projector's coordinates once for all blocks."""
        if id(matrix) not in self._converted:
            convert = self.projector.on_coordinates
            self._converted[id(matrix)] = matrix, convert(convert(matrix).T)
        return self._converted[id(matrix)][1]


def point_rows(points: Floats, known: Bools) -> BasisRows:
    """`points` is (basis, n). Unlike a row of data, each may have a share in many cells."""
    return BasisRows(points, np.zeros((0, len(known)), dtype=int), points[:0], known)


class RowContrasts:
    """The fitted values of rows of data, with the factors kept sparse."""

    def __init__(self, predictor: LinearPredictor, rows: BasisRows) -> None:
        self._predictor, self._rows = predictor, rows
        self._projected = predictor.projector.project(rows)
        self.values = predictor.values(rows)
        self.squared_lengths = predictor.projector.squared_lengths(rows, self._projected)

    def quadratic_forms(self, matrix: Floats) -> Floats:
        predictor = self._predictor
        return predictor.projector.quadratic_forms(self._rows, self._projected, predictor.on_coordinates(matrix))

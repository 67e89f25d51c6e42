"""Proves from the rows that columns are exactly aliased, at a cost of np for each and not the 16np² of precise sums.

Plain cross-products give a combination v with Xv ≈ 0, but cannot tell 1e-8 of a column's length from nothing. The rows
can: e = Xv is worked out to 1e-16. Since v is itself a little off, e is regressed on the kept columns once more:

    residual sum of squares = e'e - |Q'e|²
"""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from lmcli.core.double_double import DoubleDouble
from lmcli.core.types import Floats, Total
from lmcli.design.basis import Basis
from lmcli.design.frame import ModelFrame
from lmcli.estimators.refinement import suspected_aliases
from lmcli.estimators.solution import Solution
from lmcli.frozen import Frozen


class AliasSums(Frozen):
    """What the pass keeps of some rows: for each alias, a column that holds e'e and then B'e for the basis B."""

    basis: Basis
    # (basis, aliases): each v.
    combinations: Floats

    @staticmethod
    def of(solution: Solution) -> AliasSums:
        residuals = solution.qr.residuals_of(suspected_aliases(solution))
        return AliasSums(solution.sums.basis, solution.design.matrix @ residuals.combinations.high)

    def __call__(self, frame: ModelFrame) -> Total:
        rows = self.basis.rows(frame)
        residuals = rows.times(self.combinations)
        weighted = residuals if frame.weights is None else residuals * frame.weights
        return Total(np.vstack([np.einsum("ij,ij->i", weighted, residuals), rows.cross(weighted, len(self.basis))]))


def proved(solution: Solution, sums: Floats) -> Solution | None:
    """The solution with each v corrected, if what is left of every alias is within the input's rounding."""
    suspects, design, qr = suspected_aliases(solution), solution.design, solution.qr
    squares, by_basis = sums[0], sums[1:]
    projected = solution.r_inverse.T @ design.matrix.combine(by_basis)[: len(design)]
    # Only the kept columns before a column may explain it.
    projected[np.flatnonzero(solution.kept)[:, None] > suspects] = 0
    # The subtraction itself rounds, by a small share of e'e.
    if (squares * (1 + 1e-8) - (projected**2).sum(axis=0) > qr.residuals_of(suspects).noise ** 2).any():
        return None
    correction = np.zeros(qr.residuals.combinations.high.shape)
    correction[: len(design), np.flatnonzero(~qr.kept).searchsorted(suspects)] = -solution.r_inverse @ projected
    residuals = replace(qr.residuals, combinations=qr.residuals.combinations + DoubleDouble.of(correction))
    return replace(solution, qr=replace(qr, residuals=residuals))

"""The columns that are tried as additions to the model, to see whether it misses a curve."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lmcli.core.types import Floats
from lmcli.estimators.rows import Rows
from lmcli.estimators.solution import Solution


@dataclass(frozen=True)
class CurvatureTerm:
    """((x - shift) / spread)^power: the next power of a covariate that the model lacks."""

    variable: int
    power: int
    # Where the model holds all lower powers, the centred power spans the same and loses no digits.
    shift: float
    spread: float


def curvature_terms(solution: Solution) -> list[CurvatureTerm]:
    design, sums = solution.design, solution.sums
    in_model = {column.monomial for column in design.columns if not column.pattern}
    terms, means = [], sums.means
    for variable in range(design.schema.covariates):
        highest = 0
        while (variable,) * (highest + 1) in in_model:
            highest += 1
        spread = sums.norms[1 + variable] / sums.total_weight**0.5
        shift = means[variable] if highest and solution.constant is not None else 0.0
        terms.append(CurvatureTerm(variable, max(highest, 1) + 1, shift, spread + abs(means[variable] - shift) or 1.0))
    return terms


@dataclass(frozen=True)
class CurvatureSums:
    """Of the added columns: each curvature term, then the square and the cube of the fitted values, for RESET."""

    by_q: Floats
    by_e: Floats
    squares: Floats
    square_by_cube: float

    @staticmethod
    def of(rows: Rows, terms: list[CurvatureTerm], e: Floats, fitted: Floats) -> CurvatureSums:
        added = np.empty((len(terms) + 2, len(e)))
        for row, term in zip(added, terms):
            np.subtract(rows.frame.values[term.variable], term.shift, out=row)
            row *= 1 / term.spread
            row **= term.power
        np.square(fitted, out=added[-2])
        np.multiply(added[-2], fitted, out=added[-1])
        added = rows.weighted(added)
        return CurvatureSums(rows.q.cross(added), added @ e, np.einsum("ij,ij->i", added, added), added[-2] @ added[-1])

    def merge(self, later: CurvatureSums) -> CurvatureSums:
        return CurvatureSums(
            self.by_q + later.by_q,
            self.by_e + later.by_e,
            self.squares + later.squares,
            self.square_by_cube + later.square_by_cube,
        )

"""The sums that the tests of `diagnose` need.

Each test is an auxiliary regression of the residuals e, or of their squares, on the model's columns and some more. So
these are products of e, those added columns and the rows of Q. In them e is √w times the residual, over σ.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.diagnose.curvature import CurvatureTerm
from lmcli.analysis.diagnose.measures import Measures
from lmcli.core.types import Bools, Floats
from lmcli.estimators.projection import Meat, ProjectedRows, RowProjector
from lmcli.estimators.rows import Rows
from lmcli.frozen import Frozen

# The rows and columns of `MomentSums.products`.
ONE, E, E_SQUARED, FITTED = range(4)


def added_columns(terms: Sequence[CurvatureTerm], values: Floats, fitted: Floats) -> Floats:
    added = np.empty((len(terms) + 2, len(fitted)))
    for row, term in zip(added, terms):
        np.subtract(values[term.position], term.shift, out=row)
        row *= 1 / term.spread
        row **= term.power
    np.square(fitted, out=added[-2])
    np.multiply(added[-2], fitted, out=added[-1])
    return added


class CurvatureSums(Frozen):
    """Of the added columns: each curvature term, then the square and the cube of the fitted values, for RESET."""

    terms: Sequence[CurvatureTerm]
    by_q: Floats
    by_e: Floats
    squares: Floats
    square_by_cube: float

    @staticmethod
    def of(rows: Rows, terms: Sequence[CurvatureTerm], values: Floats, e: Floats, fitted: Floats) -> CurvatureSums:
        added = added_columns(terms, values, fitted)
        if rows.root_weights is not None:
            added *= rows.root_weights
        return CurvatureSums.of_columns(rows.q, terms, added, e)

    @staticmethod
    def of_columns(q: ProjectedRows, terms: Sequence[CurvatureTerm], added: Floats, e: Floats) -> CurvatureSums:
        squares = np.einsum("ij,ij->i", added, added)
        return CurvatureSums(terms, q.cross(added), added @ e, squares, added[-2] @ added[-1])

    def merge(self, later: CurvatureSums) -> CurvatureSums:
        return CurvatureSums(
            self.terms,
            self.by_q + later.by_q,
            self.by_e + later.by_e,
            self.squares + later.squares,
            self.square_by_cube + later.square_by_cube,
        )


class MomentSums(Frozen):
    """Unweighted, for the tests of normality and of equal variance."""

    # (4, 4): among 1, e, e² and the standardized fitted values.
    products: Floats
    # (coordinates, 4): the rows of Q by those.
    by_q: Floats
    # Q'Q without the weights; None where there are none, so that it is the identity.
    q_by_q: Meat | None

    @staticmethod
    def of(rows: Rows, e: Floats, fitted: Floats) -> MomentSums:
        return MomentSums.of_columns(rows.unweighted_q, e, fitted, is_orthonormal=rows.root_weights is None)

    @staticmethod
    def of_columns(q: ProjectedRows, e: Floats, fitted: Floats, is_orthonormal: bool) -> MomentSums:
        columns = np.array([np.ones(len(e)), e, e**2, fitted])
        return MomentSums(columns @ columns.T, q.cross(columns), None if is_orthonormal else q.meat())

    def merge(self, later: MomentSums) -> MomentSums:
        q_by_q = self.q_by_q and later.q_by_q and self.q_by_q.merge(later.q_by_q)
        return MomentSums(self.products + later.products, self.by_q + later.by_q, q_by_q)


class LaggedSums(Frozen):
    """Over pairs of neighbouring rows. In the file's order, the ends are kept for a pair that spans two blocks."""

    pairs: int
    # The earlier row's e: squared, and by the later one's e and q. Then the squared differences.
    squares: float
    by_e: float
    by_q: Floats
    differences: float
    # The first row's e and q, and the last row's e.
    ends: tuple[float, Floats, float] | None

    @staticmethod
    def of(q: ProjectedRows, e: Floats, follows: Bools | None = None) -> LaggedSums:
        """`follows` tells, for each row but the first, whether the row before is its neighbour."""
        paired = np.r_[False, np.ones(len(e) - 1, dtype=bool) if follows is None else follows]
        lagged = np.roll(e, 1) * paired
        changes, by_q = e * paired - lagged, q.cross(lagged[None])[:, 0]
        ends = (e[0], q.full([0])[:, 0], e[-1]) if follows is None else None
        return LaggedSums(
            int(paired.sum()), float(lagged @ lagged), float(e @ lagged), by_q, float(changes @ changes), ends
        )

    def merge(self, later: LaggedSums) -> LaggedSums:
        if not (self.ends and later.ends):
            return self._plus(later)
        (first, first_q, last), (e, q, end) = self.ends, later.ends
        seam = LaggedSums(1, last**2, last * e, last * q, (e - last) ** 2, None)
        return replace(self._plus(later)._plus(seam), ends=(first, first_q, end))

    def _plus(self, other: LaggedSums) -> LaggedSums:
        return LaggedSums(
            self.pairs + other.pairs,
            self.squares + other.squares,
            self.by_e + other.by_e,
            self.by_q + other.by_q,
            self.differences + other.differences,
            None,
        )


def outlier_sums(measures: Measures) -> tuple[int, float]:
    outliers = measures.studentized_internal[measures.is_outlier]
    return len(outliers), float(outliers @ outliers)


class ResidualSums(Frozen):
    curvature: CurvatureSums
    moments: MomentSums
    lagged: LaggedSums | None
    # How many rows are outliers, and the sum of their squared studentized residuals.
    outliers: int
    outlier_squares: float

    @staticmethod
    def of(
        rows: Rows, measures: Measures, terms: Sequence[CurvatureTerm], values: Floats, fitted: Floats, ordered: bool
    ) -> ResidualSums:
        """`fitted` is standardized, so that its powers keep their digits, or zero if it does not vary."""
        e = np.nan_to_num(measures.standardized)
        return ResidualSums(
            CurvatureSums.of(rows, terms, values, e, fitted),
            MomentSums.of(rows, e, fitted),
            LaggedSums.of(rows.q, e) if ordered else None,
            *outlier_sums(measures),
        )

    def merge(self, later: ResidualSums) -> ResidualSums:
        return ResidualSums(
            self.curvature.merge(later.curvature),
            self.moments.merge(later.moments),
            self.lagged and later.lagged and self.lagged.merge(later.lagged),
            self.outliers + later.outliers,
            self.outlier_squares + later.outlier_squares,
        )

    def in_q(self, projector: RowProjector) -> ResidualSums:
        """A pass makes them in the projector's coordinates, and the tests want them in Q."""
        curvature, moments, lagged = self.curvature, self.moments, self.lagged
        q_by_q = moments.q_by_q and Meat(projector.meat_in_q(moments.q_by_q))
        return replace(
            self,
            curvature=replace(curvature, by_q=projector.in_q(curvature.by_q)),
            moments=MomentSums(moments.products, projector.in_q(moments.by_q), q_by_q),
            lagged=lagged and replace(lagged, by_q=projector.in_q(lagged.by_q)),
        )

    @property
    def n(self) -> int:
        return int(self.moments.products[ONE, ONE])

"""The second pass of `diagnose`: the sums that its tests need, the notable rows, and a bounded sample.

Each test is an auxiliary regression of the residuals e, or of their squares, on the model's columns and some more. So
the pass sums products of e, those added columns and the rows of Q. In these sums e is √w times the residual, over σ.
"""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace

import numpy as np

from lmcli.analysis.diagnose.curvature import CurvatureSums, curvature_terms
from lmcli.analysis.diagnose.measures import Measures, ResidualScale
from lmcli.analysis.diagnose.row_set import RowSet, notable
from lmcli.core.scramble import scrambled
from lmcli.core.types import Floats, Ints
from lmcli.data import arrow
from lmcli.estimators.projection import Meat
from lmcli.estimators.rows import Rows
from lmcli.estimators.solution import Solution
from lmcli.inference.sandwich import RowScores

SAMPLE_ROWS = 5_000
# The rows and columns of `MomentSums.products`.
ONE, E, E_SQUARED, FITTED = range(4)


@dataclass(frozen=True)
class MomentSums:
    """Unweighted, for the tests of normality and of equal variance."""

    # (4, 4): among 1, e, e² and the standardized fitted values.
    products: Floats
    # (coordinates, 4): the rows of Q by those.
    by_q: Floats
    # Q'Q without the weights; None where there are none, so that it is the identity.
    q_by_q: Meat | None

    @staticmethod
    def of(rows: Rows, e: Floats, fitted: Floats) -> MomentSums:
        columns, q = np.array([np.ones(len(e)), e, e**2, fitted]), rows.unweighted_q
        return MomentSums(columns @ columns.T, q.cross(columns), None if rows.root_weights is None else q.meat())

    def merge(self, later: MomentSums) -> MomentSums:
        q_by_q = self.q_by_q and later.q_by_q and self.q_by_q.merge(later.q_by_q)
        return MomentSums(self.products + later.products, self.by_q + later.by_q, q_by_q)


@dataclass(frozen=True)
class LaggedSums:
    """Of the previous row's e, by e and by q. The ends are kept for the pair of rows that straddles two blocks."""

    by_e: float
    by_q: Floats
    first_e: float
    first_q: Floats
    last_e: float

    @staticmethod
    def of(rows: Rows, e: Floats) -> LaggedSums:
        lagged = np.r_[0, e[:-1]]
        return LaggedSums(float(e @ lagged), rows.q.cross(lagged[None])[:, 0], e[0], rows.q.full([0])[:, 0], e[-1])

    def merge(self, later: LaggedSums) -> LaggedSums:
        return replace(
            self,
            by_e=self.by_e + later.by_e + self.last_e * later.first_e,
            by_q=self.by_q + later.by_q + self.last_e * later.first_q,
            last_e=later.last_e,
        )


@dataclass(frozen=True)
class Evidence:
    scale: ResidualScale
    # How many influential rows the user wants listed.
    top: int
    curvature: CurvatureSums
    moments: MomentSums
    lagged: LaggedSums | None
    hc3: RowScores
    # How many rows are outliers, and the sum of their squared studentized residuals.
    outliers: int
    outlier_squares: float
    least_response: float
    notable: RowSet
    sampled: list[RowSet]

    def merge(self, later: Evidence) -> Evidence:
        candidates = RowSet.joined([self.notable, later.notable])
        return replace(
            self,
            curvature=self.curvature.merge(later.curvature),
            moments=self.moments.merge(later.moments),
            lagged=self.lagged and later.lagged and self.lagged.merge(later.lagged),
            hc3=self.hc3.merge(later.hc3),
            outliers=self.outliers + later.outliers,
            outlier_squares=self.outlier_squares + later.outlier_squares,
            least_response=min(self.least_response, later.least_response),
            notable=candidates[notable(candidates.measures(self.scale), self.top)],
            sampled=self.sampled + later.sampled,
        )


class EvidencePass:
    """Takes the evidence from a block. It holds no more of the fit than a worker needs."""

    def __init__(self, solution: Solution, top: int, ordered: bool, outlying: float) -> None:
        """Rows whose internally studentized residual is beyond `outlying` are counted as outliers."""
        design, total_weight = solution.design, solution.sums.total_weight
        self._scale, self._top, self._ordered, self._outlying = ResidualScale.of(solution), top, ordered, outlying
        self._curvature_terms = curvature_terms(solution)
        self._response = design.schema.position_of(design.formula.response)
        self._share_sampled = SAMPLE_ROWS / solution.n
        # The fitted values are standardized, so that their powers keep their digits.
        self._fitted_sd = (solution.explained / total_weight) ** 0.5 or 1.0
        self._fitted_mean = 0.0
        if solution.constant is not None:
            self._fitted_mean = float(solution.constant @ solution.effects) / total_weight**0.5
        self._centred_fitted_in_basis = solution.fitted_in_basis.copy()
        self._centred_fitted_in_basis[0] -= self._fitted_mean

    def __call__(self, rows: Rows) -> Evidence:
        measures = Measures(self._scale, rows.weighted_residuals, rows.leverage)
        e, centred = np.nan_to_num(measures.standardized), rows.in_basis.times(self._centred_fitted_in_basis)
        standardized, fitted = centred / self._fitted_sd, centred + self._fitted_mean
        outliers = measures.studentized_internal[np.abs(measures.studentized_internal) > self._outlying]
        return Evidence(
            scale=self._scale,
            top=self._top,
            curvature=CurvatureSums.of(rows, self._curvature_terms, e, standardized),
            moments=MomentSums.of(rows, e, standardized),
            lagged=LaggedSums.of(rows, e) if self._ordered else None,
            hc3=RowScores.of(rows, "hc3"),
            outliers=len(outliers),
            outlier_squares=float(outliers @ outliers),
            least_response=float(rows.frame.values[self._response].min()),
            notable=_row_set(rows, fitted, notable(measures, self._top), in_full=True),
            sampled=[_row_set(rows, fitted, self._sampled(rows), in_full=False)],
        )

    def _sampled(self, rows: Rows) -> Ints:
        block = rows.frame.block
        if self._share_sampled >= 1:
            return np.arange(len(rows.frame))
        salt = zlib.crc32(repr(block.file.sample(0)).encode(errors="replace"))
        draws = scrambled(block.lines[rows.frame.rows] - block.file.first_line, salt)
        return np.flatnonzero(draws < self._share_sampled * 2**31)


def _row_set(rows: Rows, fitted: Floats, index: Ints, in_full: bool) -> RowSet:
    """Only rows kept in full have their IDs and their rows of Q."""
    block, in_block = rows.frame.block, rows.frame.rows[index]
    ids = [arrow.text_at(block.texts[0], row).strip() for row in in_block] if in_full and block.texts else None
    widths = list(map(len, rows.projector.basis.recipe.groupings.values()))
    return RowSet(
        files=np.full(len(index), block.file.input.name, dtype=object),
        lines=block.lines[in_block],
        ids=np.array(ids or [""] * len(index), dtype=object),
        weighted_residuals=np.where(rows.leverage[index] < 1, rows.weighted_residuals[index], 0),
        leverage=rows.leverage[index],
        fitted=fitted[index],
        root_weights=np.ones(len(index)) if rows.root_weights is None else rows.root_weights[index],
        values=rows.frame.values[:, index],
        cells=rows.in_basis.places[np.cumsum([0, *widths])[:-1]][:, index],
        q=rows.q.full(index) if in_full else np.zeros((0, len(index))),
    )

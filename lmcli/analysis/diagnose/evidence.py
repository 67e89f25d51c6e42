"""The second pass of `diagnose`: sums for every test, the notable rows, and a bounded sample."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lmcli.analysis.diagnose.measures import Measures, Scale
from lmcli.analysis.diagnose.row_set import RowSet, notable
from lmcli.core.scramble import scrambled
from lmcli.core.types import Floats, Ints, Keyed
from lmcli.data import arrow
from lmcli.estimation.fit import Fit
from lmcli.estimation.robust import RowScores
from lmcli.estimation.rows import Rows, Scatter

SAMPLE_ROWS = 5_000


@dataclass(frozen=True)
class Bend:
    """The power of a covariate that is tried as one more column."""

    variable: int
    power: int
    # Where the model holds all lower powers, the centred power spans the same and loses no digits.
    shift: float
    spread: float


@dataclass(frozen=True)
class Total:
    value: Any

    def merge(self, later: Total) -> Total:
        return Total(self.value + later.value)


@dataclass(frozen=True)
class Lagged:
    """Sums over neighbouring rows, with the ends kept for the pair that straddles two blocks."""

    products: float
    by_features: Floats
    first_error: float
    first_features: Floats
    last_error: float

    @staticmethod
    def of(rows: Rows, errors: Floats) -> Lagged:
        lagged = np.r_[0, errors[:-1]]
        by_features = rows.features.cross(lagged[None])[:, 0]
        return Lagged(float(errors @ lagged), by_features, errors[0], rows.features.full([0])[:, 0], errors[-1])

    def merge(self, later: Lagged) -> Lagged:
        return replace(
            self,
            products=self.products + later.products + self.last_error * later.first_error,
            by_features=self.by_features + later.by_features + self.last_error * later.first_features,
            last_error=later.last_error,
        )


@dataclass
class Evidence:
    """Residuals in these sums are in units of σ."""

    scale: Scale
    top: int
    totals: Keyed
    hc3: RowScores
    unweighted: Scatter | None
    lagged: Lagged | None
    notable: RowSet
    sampled: list[RowSet]
    least_response: float

    def __getitem__(self, name: str) -> Any:
        return self.totals[name].value

    def merge(self, later: Evidence) -> Evidence:
        rows = RowSet.joined([self.notable, later.notable])
        self.notable = rows[notable(rows.measures(self.scale), self.top)]
        self.totals.merge(later.totals)
        self.hc3 = self.hc3.merge(later.hc3)
        self.unweighted = self.unweighted and later.unweighted and self.unweighted.merge(later.unweighted)
        self.lagged = self.lagged and later.lagged and self.lagged.merge(later.lagged)
        self.sampled += later.sampled
        self.least_response = min(self.least_response, later.least_response)
        return self


class Gatherer:
    """Takes the evidence from a block. It holds no more of the fit than a worker needs."""

    def __init__(self, fit: Fit, top: int, ordered: bool, outlying: float) -> None:
        """Rows whose internally studentized residual is beyond `outlying` are counted as outliers."""
        self.scale, self.top, self.ordered, self.outlying = Scale.of(fit), top, ordered, outlying
        self.bends = _bends(fit)
        self._response = fit.design.schema.position_of(fit.design.formula.response)
        self._share_sampled = SAMPLE_ROWS / fit.n
        self._fitted_spread = (fit.explained / fit.sample.total_weight) ** 0.5 or 1.0
        self._fitted_centre = 0.0
        if fit.constant is not None:
            self._fitted_centre = float(fit.constant @ fit.effects) / fit.sample.total_weight**0.5
        self._fitted_weights = fit.fitted_weights.copy()
        self._fitted_weights[0] -= self._fitted_centre

    def __call__(self, rows: Rows) -> Evidence:
        measures = Measures(self.scale, rows.errors, rows.leverage)
        errors = np.nan_to_num(measures.standardized)
        fitted = rows.embedded.times(self._fitted_weights)
        totals = self._added_columns(rows, errors, fitted / self._fitted_spread)
        totals |= self._spread(rows, errors, fitted / self._fitted_spread)
        outliers = measures.studentized_internal[np.abs(measures.studentized_internal) > self.outlying]
        totals["outliers"] = np.array([len(outliers), outliers @ outliers])
        return Evidence(
            self.scale,
            self.top,
            Keyed((name, Total(value)) for name, value in totals.items()),
            RowScores.of(rows, "hc3"),
            None if rows.root_weights is None else rows.unweighted_features.scatter(),
            Lagged.of(rows, errors) if self.ordered else None,
            self._row_set(rows, fitted, notable(measures, self.top), in_full=True),
            [self._row_set(rows, fitted, self._sampled(rows), in_full=False)],
            float(rows.frame.values[self._response].min()),
        )

    def _added_columns(self, rows: Rows, errors: Floats, fitted: Floats) -> dict[str, Any]:
        """Each bend, then the square and cube of the fitted values."""
        added = np.empty((len(self.bends) + 2, len(errors)))
        for row, bend in zip(added, self.bends):
            np.subtract(rows.frame.values[bend.variable], bend.shift, out=row)
            row *= 1 / bend.spread
            row **= bend.power
        np.square(fitted, out=added[-2])
        np.multiply(added[-2], fitted, out=added[-1])
        added = rows.weighted(added)
        return {
            "added by features": rows.features.cross(added),
            "added by errors": added @ errors,
            "added squares": np.einsum("ij,ij->i", added, added),
            "square by cube": added[-2] @ added[-1],
        }

    def _spread(self, rows: Rows, errors: Floats, fitted: Floats) -> dict[str, Any]:
        """Unweighted products of 1, e, e² and the fitted values."""
        columns = np.array([np.ones(len(errors)), errors, errors**2, fitted])
        return {"moments": columns @ columns.T, "moments by features": rows.unweighted_features.cross(columns)}

    def _sampled(self, rows: Rows) -> Ints:
        block = rows.frame.block
        if self._share_sampled >= 1:
            return np.arange(len(rows.frame))
        salt = zlib.crc32(repr(block.file.sample(0)).encode(errors="replace"))
        draws = scrambled(block.lines[rows.frame.rows] - block.file.first_line, salt)
        return np.flatnonzero(draws < self._share_sampled * 2**31)

    def _row_set(self, rows: Rows, fitted: Floats, index: Ints, in_full: bool) -> RowSet:
        block, in_block = rows.frame.block, rows.frame.rows[index]
        ids = [arrow.text_at(block.texts[0], row).strip() for row in in_block] if in_full and block.texts else None
        widths = list(map(len, rows.lens.basis.recipe.groupings.values()))
        return RowSet(
            np.full(len(index), block.file.input.name, dtype=object),
            block.lines[in_block],
            np.array(ids or [""] * len(index), dtype=object),
            np.where(rows.leverage[index] < 1, rows.errors[index], 0),
            rows.leverage[index],
            fitted[index] + self._fitted_centre,
            np.ones(len(index)) if rows.root_weights is None else rows.root_weights[index],
            rows.frame.values[:, index],
            rows.embedded.places[np.cumsum([0, *widths])[:-1]][:, index],
            rows.features.full(index) if in_full else np.zeros((0, len(index))),
        )


def _bends(fit: Fit) -> list[Bend]:
    alone = {column.monomial for column in fit.design.columns if not column.pattern}
    bends, means, weight = [], fit.sample.means, fit.sample.total_weight
    for variable in range(fit.design.schema.covariates):
        highest = 0
        while (variable,) * (highest + 1) in alone:
            highest += 1
        spread = fit.sample.norms[1 + variable] / weight**0.5
        shift = means[variable] if highest and fit.constant is not None else 0.0
        bends.append(Bend(variable, max(highest, 1) + 1, shift, spread + abs(means[variable] - shift) or 1.0))
    return bends

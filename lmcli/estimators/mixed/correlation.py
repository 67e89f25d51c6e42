"""Correlations R among the errors of one unit's rows.

Each can whiten columns, a (c, n) array for each stretch of the held rows: multiply them by a matrix P with P'P = R⁻¹.
Each can also sum the rows once, so that A'R⁻¹A is a weighted total of a few (k, k) matrices, whatever its parameter.
Only AR(1) lets a unit run on from one stretch into the next.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat

import numpy as np

from lmcli.core.factors import Cells
from lmcli.core.types import Bools, Floats, Ints
from lmcli.estimators.mixed.held_rows import HeldRows, with_previous
from lmcli.estimators.mixed.parameters import Free, Parameter

# From a parameter's value to A'R⁻¹A and log|R|.
Summary = Callable[[Floats], tuple[Floats, float]]

# Sums by gap may take the memory of this many rows.
_MOST_SUMS = 2**18
# Of a parameter. Much further, and its correlation would round to an end of its range.
_FURTHEST = 15


class Correlation(ABC):
    start: Parameter
    label: str

    @abstractmethod
    def whitened(self, value: Floats, stretches: Iterable[Floats]) -> Iterator[tuple[Floats, float]]:
        """Each with its part of log|R|."""

    @abstractmethod
    def summary(self) -> Summary | None:
        """None where the sums would be larger than the rows."""

    def linked(self, value: Floats) -> dict[str, float]:
        """Its correlations, on a scale where their estimates are about normal."""
        return {"rho": float(value[0])}

    @abstractmethod
    def unlinked(self, value: Floats, linked: float) -> float:
        """The correlation at a point of that scale, near the estimate `value`."""

    def sds(self, value: Floats) -> dict[str, dict[str, float]]:
        """Where each time has its own: the column of times, with each one's over σ."""
        return {}

    def variances(self, value: Floats) -> Iterator[Floats]:
        """Each row's, over σ²."""
        return repeat(np.ones(1))


class AR1(Correlation):
    """ρ^gap. A row's innovation is what the row before does not predict."""

    label = "AR(1) correlation"

    def __init__(self, rows: HeldRows) -> None:
        # For each stretch: the distinct times since the row before, rising; each row's among them; and their counts.
        self._gaps, self._rows = rows.scratch.spool(_gaps(rows)), rows
        self._shortest = min(gaps[0] for gaps, _, _ in self._gaps)
        self._may_alternate = self._shortest % 2 == 1 and all(
            (gaps == np.floor(gaps)).all() for gaps, _, _ in self._gaps
        )
        sums, medians = np.zeros(3), []
        for (gaps, index, counts), (now, before) in zip(self._gaps, with_previous(rows.residuals)):
            follows = np.isfinite(gaps)[index]
            sums += now @ (before * follows), now @ now, follows.sum()
            medians += [gaps[counts.cumsum().searchsorted(follows.sum() / 2)]] if follows.any() else []
        neighbours = sums[0] / sums[1] * (sum(rows.sizes) - 1) / sums[2]
        nearest = np.clip(neighbours, 0.1, 0.95) ** (self._shortest / np.median(medians))
        self.start = Free(np.arctanh([nearest if self._may_alternate else nearest**0.5]))

    def _at(self, value: Floats, gaps: Floats) -> Floats:
        """The parameter sets the correlation over the shortest gap, since ρ itself may be all but 0 or 1."""
        nearest = float(np.tanh(value[0])) ** (1 if self._may_alternate else 2)
        if abs(nearest) == 1:
            raise np.linalg.LinAlgError
        sizes = abs(nearest) ** (gaps / self._shortest)
        return np.where(np.nan_to_num(gaps, posinf=0) % 2, -sizes, sizes) if nearest < 0 else sizes

    def whitened(self, value: Floats, stretches: Iterable[Floats]) -> Iterator[tuple[Floats, float]]:
        for (gaps, index, counts), (now, innovations) in zip(self._gaps, with_previous(stretches)):
            carried = self._at(value, gaps)
            variances = 1 - carried**2
            innovations *= -carried.take(index)
            innovations += now
            innovations *= (variances**-0.5).take(index)
            yield innovations, float(counts @ np.log(variances))

    def summary(self) -> Summary | None:
        n, k, gaps = sum(self._rows.sizes), self._rows.columns.matrix.shape[1], np.zeros(0)
        for own, _, _ in self._gaps:
            if 4 * k * len(gaps := np.union1d(gaps, own)) > min(n, max(_MOST_SUMS, 40 * k)):
                return None
        sums, counts = np.zeros((len(gaps), 2, k, 2, k)), np.zeros(len(gaps))
        for (own, index, its_counts), (now, before) in zip(self._gaps, with_previous(self._rows.values)):
            # Changes and not levels, so that nothing cancels where ρ is near 1.
            both, places = np.vstack([now - before, before]), gaps.searchsorted(own)
            sums[places] += Cells(list(own), index).products(both, both).reshape(-1, 2, k, 2, k)
            counts[places] += its_counts

        def products(value: Floats) -> tuple[Floats, float]:
            carried = self._at(value, gaps)
            variances = 1 - carried**2
            weights = np.array([np.ones(len(carried)), 1 - carried]) / np.sqrt(variances)
            return np.einsum("ag,bg,gaibj->ij", weights, weights, sums), float(counts @ np.log(variances))

        return products

    def unlinked(self, value: Floats, linked: float) -> float:
        # Where ρ cannot be negative, the parameter's sign means nothing, and an interval stops at 0.
        linked = linked if self._may_alternate else max(linked * np.copysign(1, value[0]), 0)
        return float(self._at(np.clip([linked], -_FURTHEST, _FURTHEST), np.ones(1))[0])


class Exchangeable(Correlation):
    """In a unit of m rows, R has the eigenvalue 1 + (m - 1)ρ along their mean, and 1 - ρ across it."""

    label = "exchangeable correlation"
    start = Free(np.array([0.5]))

    def __init__(self, rows: HeldRows) -> None:
        self._units, self._rows = rows.scratch.spool(units_of(rows)), rows
        sizes = np.concatenate([np.bincount(units) for units in self._units])
        self._sizes, self._counts = np.unique(sizes, return_counts=True)

    def _eigenvalues(self, value: Floats) -> tuple[Floats, float, Floats]:
        """Along the mean for each size, and across it; and a unit's log|R|. The parameter sets their largest ratio."""
        ratio, largest = float(np.exp(2 * value[0])), self._sizes[-1]
        across = largest / (ratio + largest - 1)
        along = across * (1 + (ratio - 1) * self._sizes / largest)
        if not along.min() > 0:
            raise np.linalg.LinAlgError
        return along, across, np.log(along) + (self._sizes - 1) * np.log(across)

    def _means(self, units: Ints, columns: Floats) -> tuple[Floats, Ints]:
        """Each unit's, and its size's place among all the sizes."""
        sizes = np.bincount(units)
        return np.add.reduceat(columns, sizes.cumsum() - sizes, axis=1) / sizes, self._sizes.searchsorted(sizes)

    def whitened(self, value: Floats, stretches: Iterable[Floats]) -> Iterator[tuple[Floats, float]]:
        along, across, log_dets = self._eigenvalues(value)
        for units, columns in zip(self._units, stretches):
            means, index = self._means(units, columns)
            changes = means * (along**-0.5 - across**-0.5)[index]
            yield columns * across**-0.5 + changes.take(units, axis=1), float(log_dets[index].sum())

    def summary(self) -> Summary:
        within = between = np.zeros(())
        for units, columns in zip(self._units, self._rows.values):
            means, index = self._means(units, columns)
            deviations = columns - means.take(units, axis=1)
            within = within + deviations @ deviations.T
            between = between + Cells(list(self._sizes), index).products(means, means)

        def products(value: Floats) -> tuple[Floats, float]:
            along, across, log_dets = self._eigenvalues(value)
            return within / across + np.tensordot(self._sizes / along, between, 1), float(self._counts @ log_dets)

        return products

    def unlinked(self, value: Floats, linked: float) -> float:
        return 1 - self._eigenvalues(np.clip([linked], -_FURTHEST, _FURTHEST))[1]


def units_of(rows: HeldRows) -> Iterator[Ints]:
    """Numbered from 0 in each stretch."""
    return (np.cumsum(np.diff(stretch.units, prepend=stretch.units[0]) != 0) for stretch in rows.stretches)


def follows_in(rows: HeldRows) -> Iterator[Bools]:
    """Whether each row is of the same unit as the row before."""
    return (now == before for now, before in with_previous((stretch.units for stretch in rows.stretches), first=-1))


def _gaps(rows: HeldRows) -> Iterator[tuple[Floats, Ints, Ints]]:
    """A unit's first row has inf."""
    for follows, (now, before) in zip(follows_in(rows), with_previous(stretch.times for stretch in rows.stretches)):
        gaps = np.where(follows, now - before, np.inf)
        distinct = np.unique(gaps)
        yield distinct, (index := distinct.searchsorted(gaps)).astype(np.int32), np.bincount(index)

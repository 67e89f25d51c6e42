"""Correlations R among the errors of one unit's rows.

Each can whiten columns, (c, n): multiply them by a matrix P with P'P = R⁻¹. Each can also sum the rows once, so that
A'R⁻¹A is a weighted total of a few (k, k) matrices, whatever its parameter.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmcli.core.factors import Cells
from lmcli.core.types import Floats, Ints
from lmcli.estimators.mixed.parameters import Definite, Free, Parameter

# From a parameter's value to A'R⁻¹A and log|R|.
Summary = Callable[[Floats], tuple[Floats, float]]

_ROWS_AT_ONCE = 2**14
# Of a parameter. Much further, and its correlation would round to an end of its range.
_FURTHEST = 15


@dataclass(frozen=True)
class Series:
    """The units and times of n rows, which are in that order. Units are numbered from 0."""

    units: Ints
    times: Floats

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.units)

    @cached_property
    def gaps(self) -> tuple[Floats, Ints]:
        """The distinct times since the row before, rising, and each row's among them. A unit's first row has inf."""
        gaps = np.where(np.diff(self.units, prepend=-1), np.inf, np.diff(self.times, prepend=0))
        distinct = np.unique(gaps)
        return distinct, distinct.searchsorted(gaps)


class Correlation(ABC):
    start: Parameter
    label: str

    @abstractmethod
    def whitened(self, value: Floats, columns: Floats) -> tuple[Floats, float]:
        """And log|R|."""

    @abstractmethod
    def summary(self, columns: Floats) -> Summary | None:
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

    def variances(self, value: Floats) -> Floats | float:
        """Each row's, over σ²."""
        return 1.0


class AR1(Correlation):
    """ρ^gap. A row's innovation is what the row before does not predict."""

    label = "AR(1) correlation"

    def __init__(self, series: Series, residuals: Floats) -> None:
        self._gaps, self._index = series.gaps
        self._counts = np.bincount(self._index)
        self._may_alternate = self._gaps[0] % 2 == 1 and bool((self._gaps == np.floor(self._gaps)).all())
        follows = self._index[1:] < len(self._gaps) - 1
        neighbours = residuals[1:] @ (residuals[:-1] * follows) / follows.mean() / (residuals @ residuals)
        typical = self._gaps[self._counts.cumsum().searchsorted(follows.sum() / 2)]
        nearest = np.clip(neighbours, 0.1, 0.95) ** (self._gaps[0] / typical)
        self.start = Free(np.arctanh([nearest if self._may_alternate else nearest**0.5]))

    def _at(self, value: Floats, gaps: Floats) -> Floats:
        """The parameter sets the correlation over the shortest gap, since ρ itself may be all but 0 or 1."""
        nearest = float(np.tanh(value[0])) ** (1 if self._may_alternate else 2)
        if abs(nearest) == 1:
            raise np.linalg.LinAlgError
        sizes = abs(nearest) ** (gaps / self._gaps[0])
        return np.where(np.nan_to_num(gaps, posinf=0) % 2, -sizes, sizes) if nearest < 0 else sizes

    def whitened(self, value: Floats, columns: Floats) -> tuple[Floats, float]:
        carried = self._at(value, self._gaps)
        variances, innovations = 1 - carried**2, columns.copy()
        innovations[:, 1:] -= carried[self._index[1:]] * columns[:, :-1]
        innovations *= (variances**-0.5)[self._index]
        return innovations, float(self._counts @ np.log(variances))

    def summary(self, columns: Floats) -> Summary | None:
        if 4 * len(self._gaps) * len(columns) > len(self._index):
            return None
        # Changes and not levels, so that nothing cancels where ρ is near 1.
        sums = np.zeros((len(self._gaps), 2, len(columns), 2, len(columns)))
        for start in range(0, len(self._index), step := max(_ROWS_AT_ONCE, 10 * len(self._gaps))):
            now = columns[:, start : start + step]
            before = np.hstack([columns[:, [start - 1]], now[:, :-1]])
            both, cells = np.vstack([now - before, before]), Cells(list(self._gaps), self._index[start : start + step])
            sums += cells.products(both, both).reshape(sums.shape)

        def products(value: Floats) -> tuple[Floats, float]:
            carried = self._at(value, self._gaps)
            variances = 1 - carried**2
            weights = np.array([np.ones(len(carried)), 1 - carried]) / np.sqrt(variances)
            return np.einsum("ag,bg,gaibj->ij", weights, weights, sums), float(self._counts @ np.log(variances))

        return products

    def unlinked(self, value: Floats, linked: float) -> float:
        # Where ρ cannot be negative, the parameter's sign means nothing, and an interval stops at 0.
        linked = linked if self._may_alternate else max(linked * np.copysign(1, value[0]), 0)
        return float(self._at(np.clip([linked], -_FURTHEST, _FURTHEST), np.ones(1))[0])


class Exchangeable(Correlation):
    """In a unit of m rows, R has the eigenvalue 1 + (m - 1)ρ along their mean, and 1 - ρ across it."""

    label = "exchangeable correlation"
    start = Free(np.array([0.5]))

    def __init__(self, series: Series) -> None:
        self._units, self._sizes = series.units, series.sizes
        self._distinct, self._index, self._counts = np.unique(series.sizes, return_inverse=True, return_counts=True)

    def _eigenvalues(self, value: Floats) -> tuple[Floats, float, float]:
        """Along the mean for each size, and across it; and log|R|. The parameter sets their ratio in the largest."""
        ratio, largest = float(np.exp(2 * value[0])), self._distinct[-1]
        across = largest / (ratio + largest - 1)
        along = across * (1 + (ratio - 1) * self._distinct / largest)
        if not along.min() > 0:
            raise np.linalg.LinAlgError
        return along, across, float(self._counts @ (np.log(along) + (self._distinct - 1) * np.log(across)))

    def _means(self, columns: Floats) -> Floats:
        return np.array([np.bincount(self._units, column) for column in columns]) / self._sizes

    def whitened(self, value: Floats, columns: Floats) -> tuple[Floats, float]:
        along, across, log_det = self._eigenvalues(value)
        changes = self._means(columns) * (along**-0.5 - across**-0.5)[self._index]
        return columns * across**-0.5 + changes[:, self._units], log_det

    def summary(self, columns: Floats) -> Summary:
        means = self._means(columns)
        deviations = columns - means[:, self._units]
        within = deviations @ deviations.T
        between = Cells(list(self._distinct), self._index).products(means, means)

        def products(value: Floats) -> tuple[Floats, float]:
            along, across, log_det = self._eigenvalues(value)
            return within / across + np.tensordot(self._distinct / along, between, 1), log_det

        return products

    def unlinked(self, value: Floats, linked: float) -> float:
        return 1 - self._eigenvalues(np.clip([linked], -_FURTHEST, _FURTHEST))[1]


class Unstructured(Correlation):
    """Any covariance among T times. Units that have the same times share a pattern, and with it their P."""

    label = "unstructured covariance"

    def __init__(self, column: str, names: list[str], series: Series, residuals: Floats) -> None:
        self._column, self._names, self._units = column, names, series.units
        self._times = np.unique(series.times).searchsorted(series.times)
        masks = np.bincount(series.units, 2.0**self._times).astype(np.int64)
        masks, self._index, self._counts = np.unique(masks, return_inverse=True, return_counts=True)
        present = (masks[:, None] >> np.arange(len(names))) % 2 == 1
        self._both_present = present[:, :, None] & present[:, None, :]
        # (T, T): how many units have each pair of times.
        self.together = np.tensordot(self._counts, self._both_present, 1)
        wide = self._wide(residuals[None])[:, :, 0]
        values, vectors = np.linalg.eigh(wide.T @ wide / np.maximum(self.together, 1))
        self.start = Definite.of(vectors * np.sqrt(np.maximum(values, 1e-3 * values.mean())))

    def _wide(self, columns: Floats) -> Floats:
        """(units, T, c), with zeros for the times that a unit lacks."""
        wide = np.zeros((len(self._index), len(self._names), len(columns)))
        wide[self._units, self._times] = columns.T
        return wide

    def _whiteners(self, value: Floats) -> tuple[Floats, float]:
        lower = np.linalg.cholesky(np.where(self._both_present, value @ value.T, np.eye(len(value))))
        log_dets = 2 * np.log(np.einsum("ptt->pt", lower)).sum(axis=1)
        return np.linalg.inv(lower) * self._both_present, float(self._counts @ log_dets)

    def gradient(self, value: Floats, columns: Floats) -> Floats:
        """Of log|R| + tr(A'R⁻¹A), in the steps of `Definite`, for these columns A."""
        whiteners, _ = self._whiteners(value)
        carried = whiteners @ value
        scores = (carried.swapaxes(1, 2) @ whiteners)[self._index] @ self._wide(columns)
        slopes = np.einsum("p,pst,psu->tu", self._counts, carried, carried) - np.tensordot(
            scores, scores, ([0, 2], [0, 2])
        )
        return Definite.along_steps(slopes)

    def whitened(self, value: Floats, columns: Floats) -> tuple[Floats, float]:
        whiteners, log_det = self._whiteners(value)
        return (whiteners[self._index] @ self._wide(columns))[self._units, self._times].T, log_det

    def summary(self, columns: Floats) -> Summary | None:
        k, times = len(columns), len(self._names)
        if len(self._counts) * times * k > 4 * max(len(self._index), 1000):
            return None
        wide = self._wide(columns).reshape(-1, times * k).T
        sums = Cells(list(self._counts), self._index).products(wide, wide).reshape(-1, times, k, times, k)
        sums = sums.swapaxes(2, 3)[self._both_present].reshape(-1, k * k)

        def products(value: Floats) -> tuple[Floats, float]:
            whiteners, log_det = self._whiteners(value)
            return ((whiteners.swapaxes(1, 2) @ whiteners)[self._both_present] @ sums).reshape(k, k), log_det

        return products

    def linked(self, value: Floats) -> dict[str, float]:
        rows, names = value / np.linalg.norm(value, axis=1, keepdims=True), self._names
        pairs = zip(*np.triu_indices(len(names), 1))
        return {f"rho[{names[s]},{names[t]}]": np.arctanh(rows[s] @ rows[t]) for s, t in pairs}

    def unlinked(self, value: Floats, linked: float) -> float:
        return float(np.tanh(linked))

    def sds(self, value: Floats) -> dict[str, dict[str, float]]:
        return {self._column: dict(zip(self._names, np.linalg.norm(value, axis=1).tolist()))}

    def variances(self, value: Floats) -> Floats:
        return (value**2).sum(axis=1)[self._times]

"""Any covariance among T times. Units that have the same times share a pattern, and with it their whitener P."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from lmcli.core.factors import Cells
from lmcli.core.types import Floats, Ints
from lmcli.estimators.mixed.correlation import Correlation, Summary, units_of
from lmcli.estimators.mixed.held_rows import HeldRows
from lmcli.estimators.mixed.parameters import Definite


class Unstructured(Correlation):
    label = "unstructured covariance"

    def __init__(self, column: str, names: list[str], times: Floats, rows: HeldRows) -> None:
        """`names` are those of the `times`, which rise."""
        self._column, self._names, self._rows = column, names, rows
        # Each row's place in a table of units by times: its unit times T, plus its time.
        self._slots = rows.scratch.spool(
            units * len(names) + times.searchsorted(its.times) for units, its in zip(units_of(rows), rows.stretches)
        )
        masks = [np.bincount(its // len(names), 2.0 ** (its % len(names))).astype(np.int32) for its in self._slots]
        patterns, self._counts = np.unique(np.concatenate(masks), return_counts=True)
        # Each unit's pattern.
        self._index = rows.scratch.spool(patterns.searchsorted(its) for its in masks)
        present = (patterns[:, None] >> np.arange(len(names))) % 2 == 1
        self._both_present = present[:, :, None] & present[:, None, :]
        # (T, T): how many units have each pair of times.
        self.together = np.tensordot(self._counts, self._both_present, 1)
        squares = sum(wide[:, :, 0].T @ wide[:, :, 0] for _, wide in self._wide(e[None] for e in rows.residuals))
        values, vectors = np.linalg.eigh(squares / np.maximum(self.together, 1))
        self.start = Definite.of(vectors * np.sqrt(np.maximum(values, 1e-3 * values.mean())))

    def _wide(self, stretches: Iterable[Floats]) -> Iterator[tuple[Ints, Floats]]:
        """Each unit's pattern; and (units, T, c), with zeros for the times that a unit lacks."""
        for index, slots, columns in zip(self._index, self._slots, stretches):
            wide = np.zeros((len(index) * len(self._names), len(columns)))
            wide[slots] = columns.T
            yield index, wide.reshape(len(index), len(self._names), -1)

    def _whiteners(self, value: Floats) -> tuple[Floats, Floats]:
        """Each pattern's, and its log|R|."""
        lower = np.linalg.cholesky(np.where(self._both_present, value @ value.T, np.eye(len(value))))
        return np.linalg.inv(lower) * self._both_present, 2 * np.log(np.einsum("ptt->pt", lower)).sum(axis=1)

    def gradient(self, value: Floats, factor: Floats) -> Floats:
        """Of log|R| + tr(F'A'R⁻¹AF), in the steps of `Definite`."""
        whiteners, _ = self._whiteners(value)
        carried = whiteners @ value
        slopes, scorers = np.einsum("p,pst,psu->tu", self._counts, carried, carried), carried.swapaxes(1, 2) @ whiteners
        if self._sums is not None:
            squares = np.zeros(self._both_present.shape)
            squares[self._both_present] = self._sums @ (factor @ factor.T).ravel()
            return Definite.along_steps(slopes - np.tensordot(scorers @ squares, scorers, ([0, 2], [0, 2])))
        for index, wide in self._wide(factor.T @ values for values in self._rows.values):
            scores = scorers[index] @ wide
            slopes -= np.tensordot(scores, scores, ([0, 2], [0, 2]))
        return Definite.along_steps(slopes)

    def whitened(self, value: Floats, stretches: Iterable[Floats]) -> Iterator[tuple[Floats, float]]:
        whiteners, log_dets = self._whiteners(value)
        for slots, (index, wide) in zip(self._slots, self._wide(stretches)):
            whitened = (whiteners.take(index, axis=0) @ wide).reshape(-1, wide.shape[-1])
            yield whitened.take(slots, axis=0).T, float(log_dets[index].sum())

    @cached_property
    def _sums(self) -> Floats | None:
        """For each pair of times in each pattern, its k² products of A."""
        k, times = self._rows.columns.matrix.shape[1], len(self._names)
        if len(self._counts) * times * k > 4 * max(self._counts.sum(), 1000):
            return None
        sums = np.zeros((len(self._counts), times, k, times, k))
        for index, wide in self._wide(self._rows.values):
            (patterns, index), wide = np.unique(index, return_inverse=True), wide.reshape(-1, times * k).T
            sums[patterns] += Cells(list(patterns), index).products(wide, wide).reshape(-1, times, k, times, k)
        return sums.swapaxes(2, 3)[self._both_present].reshape(-1, k * k)

    def summary(self) -> Summary | None:
        if (sums := self._sums) is None:
            return None

        def products(value: Floats) -> tuple[Floats, float]:
            whiteners, log_dets = self._whiteners(value)
            inverses = (whiteners.swapaxes(1, 2) @ whiteners)[self._both_present]
            return (inverses @ sums).reshape(self._rows.columns.matrix.shape[1], -1), float(self._counts @ log_dets)

        return products

    def linked(self, value: Floats) -> dict[str, float]:
        rows, names = value / np.linalg.norm(value, axis=1, keepdims=True), self._names
        pairs = zip(*np.triu_indices(len(names), 1))
        return {f"rho[{names[s]},{names[t]}]": np.arctanh(rows[s] @ rows[t]) for s, t in pairs}

    def unlinked(self, value: Floats, linked: float) -> float:
        return float(np.tanh(linked))

    def sds(self, value: Floats) -> dict[str, dict[str, float]]:
        return {self._column: dict(zip(self._names, np.linalg.norm(value, axis=1).tolist()))}

    def variances(self, value: Floats) -> Iterator[Floats]:
        return ((value**2).sum(axis=1)[slots % len(value)] for slots in self._slots)

"""Errors whose standard deviation differs from row to row."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Protocol

import numpy as np

from lmcli.core.factors import Cells
from lmcli.core.types import Floats, Ints
from lmcli.data.passes.scratch import Spool
from lmcli.estimators.mixed.correlation import Summary
from lmcli.estimators.mixed.held_rows import HeldRows, mean_and_sd
from lmcli.estimators.mixed.parameters import Free, Parameter
from lmcli.estimators.mixed.spread import Spread
from lmcli.formula.syntax import Node


class VarianceFunction(Protocol):
    @property
    def start(self) -> Parameter: ...

    @property
    def label(self) -> str: ...

    def sds(self, value: Floats) -> Iterator[Floats]:
        """Each row's, over σ, a stretch at a time."""

    def log_det(self, value: Floats) -> float:
        """The sum of the logs of their squares."""

    def summary(self) -> Summary | None: ...

    def spread(self, value: Floats) -> Spread: ...


class ByLevel:
    """The parameters are the logs of the levels' SDs, over that of the level with the most rows."""

    def __init__(self, factor: str, names: list[str], codes: Spool[Ints], rows: HeldRows) -> None:
        self.label, self._factor, self._names, self._codes = f"an SD for each {factor}", factor, names, codes
        self._rows = rows
        # Of each level: its rows, and its squared residuals.
        self.counts, self.squares = np.zeros((2, len(names)))
        for its, residuals in zip(codes, rows.residuals):
            self.counts += np.bincount(its, minlength=len(names))
            self.squares += np.bincount(its, residuals**2, len(names))
        self._anchor, variances = int(self.counts.argmax()), self.squares / self.counts
        logs = np.log(np.maximum(variances, 1e-6 * variances.max())) / 2
        self.start = Free(np.delete(logs - logs[self._anchor], self._anchor))

    def _logs(self, value: Floats) -> Floats:
        return np.concatenate([value[: self._anchor], [0], value[self._anchor :]])

    def sds(self, value: Floats) -> Iterator[Floats]:
        return map(np.exp(self._logs(value)).take, self._codes)

    def log_det(self, value: Floats) -> float:
        return 2 * float(self.counts @ self._logs(value))

    @cached_property
    def _sums(self) -> Floats:
        """(levels, k, k): each level's products of A."""
        parts = zip(self._codes, self._rows.values)
        return reduce(np.add, (Cells(self._names, codes).products(each, each) for codes, each in parts))

    def summary(self) -> Summary:
        return lambda value: (np.tensordot(np.exp(-2 * self._logs(value)), self._sums, 1), self.log_det(value))

    def gradient(self, value: Floats, factor: Floats) -> Floats:
        """Of log|R| + tr(F'A'R⁻¹AF)."""
        squares = np.tensordot(self._sums, factor @ factor.T) * np.exp(-2 * self._logs(value))
        return np.delete(2 * (self.counts - squares), self._anchor)

    def spread(self, value: Floats) -> Spread:
        sds = np.exp(self._logs(value))
        return Spread(float(sds[0]), {self._factor: dict(zip(self._names, (sds / sds[0]).tolist()))})


class Power:
    """|v|^power. The parameter is the slope of log SD on log|v|, standardized."""

    start = Free(np.zeros(1))

    def __init__(self, logs: Spool[Floats], variable: Node | None) -> None:
        """`logs` has log|v|."""
        self.label, self._variable = f"SD as a power of {variable or 'the fitted value'}", variable
        self._logs, (self._mean, self._sd) = logs, mean_and_sd(logs)

    def sds(self, value: Floats) -> Iterator[Floats]:
        return (np.exp(value[0] / self._sd * (logs - self._mean)) for logs in self._logs)

    def log_det(self, value: Floats) -> float:
        return 0.0

    def summary(self) -> None:
        return None

    def spread(self, value: Floats) -> Spread:
        return Spread(power=float(value[0]) / self._sd, variable=self._variable, centre=float(np.exp(self._mean)))

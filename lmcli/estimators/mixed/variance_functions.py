"""Errors whose standard deviation differs from row to row."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from lmcli.core.factors import Cells
from lmcli.core.types import Floats, Ints
from lmcli.estimators.mixed.correlation import Summary
from lmcli.estimators.mixed.parameters import Free, Parameter
from lmcli.estimators.mixed.spread import Spread
from lmcli.formula.syntax import Node


class VarianceFunction(Protocol):
    @property
    def start(self) -> Parameter: ...

    @property
    def label(self) -> str: ...

    def log_sds(self, value: Floats) -> Floats:
        """Each row's, over σ."""

    def summary(self, columns: Floats) -> Summary | None: ...

    def spread(self, value: Floats) -> Spread: ...


class ByLevel:
    """The parameters are the logs of the levels' SDs, over that of the level with the most rows."""

    def __init__(self, factor: str, names: list[str], codes: Ints, residuals: Floats) -> None:
        self.label, self._factor = f"an SD for each {factor}", factor
        self._cells, self._counts = Cells(names, codes), np.bincount(codes)
        self._anchor = int(self._counts.argmax())
        variances = np.bincount(codes, residuals**2) / self._counts
        logs = np.log(np.maximum(variances, 1e-6 * variances.max())) / 2
        self.start = Free(np.delete(logs - logs[self._anchor], self._anchor))

    def _logs(self, value: Floats) -> Floats:
        return np.concatenate([value[: self._anchor], [0], value[self._anchor :]])

    def log_sds(self, value: Floats) -> Floats:
        return self._logs(value)[self._cells.index]

    def summary(self, columns: Floats) -> Summary:
        sums = self._cells.products(columns, columns)

        def products(value: Floats) -> tuple[Floats, float]:
            logs = 2 * self._logs(value)
            return np.tensordot(np.exp(-logs), sums, 1), float(self._counts @ logs)

        return products

    def spread(self, value: Floats) -> Spread:
        sds = np.exp(self._logs(value))
        return Spread(float(sds[0]), {self._factor: dict(zip(self._cells.keys, (sds / sds[0]).tolist()))})


class Power:
    """|v|^power. The parameter is the slope of log SD on log|v|, standardized."""

    start = Free(np.zeros(1))

    def __init__(self, covariate: Floats, variable: Node | None) -> None:
        self.label, self._variable = f"SD as a power of {variable or 'the fitted value'}", variable
        logs = np.log(np.abs(covariate))
        self._mean, self._sd = float(logs.mean()), float(logs.std())
        self._standardized = (logs - self._mean) / self._sd

    def log_sds(self, value: Floats) -> Floats:
        return value[0] * self._standardized

    def summary(self, columns: Floats) -> None:
        return None

    def spread(self, value: Floats) -> Spread:
        return Spread(power=float(value[0]) / self._sd, variable=self._variable, centre=float(np.exp(self._mean)))

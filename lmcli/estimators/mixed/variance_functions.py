"""Errors whose standard deviation differs from row to row."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from lmcli.core.factors import Cells
from lmcli.core.types import Floats, Ints
from lmcli.estimators.mixed.correlation import Summary
from lmcli.estimators.mixed.parameters import Free, Parameter


class VarianceFunction(Protocol):
    @property
    def start(self) -> Parameter: ...

    def log_sds(self, value: Floats) -> Floats:
        """Each row's, over σ."""

    def summary(self, columns: Floats) -> Summary | None: ...

    def unit(self, value: Floats) -> float:
        """The σ that users see, over the search's own."""

    def sds(self, value: Floats) -> dict[str, float]:
        """Over the σ that users see."""

    def powers(self, value: Floats) -> dict[str, float]: ...


class ByLevel:
    """The parameters are the logs of the levels' SDs, over that of the level with the most rows."""

    def __init__(self, codes: Ints, names: list[str], residuals: Floats) -> None:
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

    def unit(self, value: Floats) -> float:
        return float(np.exp(self._logs(value)[0]))

    def sds(self, value: Floats) -> dict[str, float]:
        sds = np.exp(self._logs(value)) / self.unit(value)
        return {f"sd[{name}]": sd for name, sd in zip(self._cells.keys, sds.tolist())}

    def powers(self, value: Floats) -> dict[str, float]:
        return {}


class Power:
    """|v|^power. The parameter is the slope of log SD on log|v|, standardized."""

    start = Free(np.zeros(1))

    def __init__(self, covariate: Floats) -> None:
        logs = np.log(np.abs(covariate))
        self._mean, self._sd = float(logs.mean()), float(logs.std()) or 1.0
        self._standardized = (logs - self._mean) / self._sd

    def log_sds(self, value: Floats) -> Floats:
        return value[0] * self._standardized

    def summary(self, columns: Floats) -> None:
        return None

    def unit(self, value: Floats) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp(-value[0] * self._mean / self._sd))

    def sds(self, value: Floats) -> dict[str, float]:
        return {}

    def powers(self, value: Floats) -> dict[str, float]:
        return {"power": float(value[0]) / self._sd}

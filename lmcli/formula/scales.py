"""Responses that are a log or a square root of something, and the way back."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lmcli.formula.syntax import Call, Node

_LOG_OF_BASE = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


@dataclass(frozen=True)
class Scale:
    function: str
    original: Node

    @staticmethod
    def of(node: Node) -> "Scale | None":
        if isinstance(node, Call) and node.function in (*_LOG_OF_BASE, "sqrt"):
            return Scale(node.function, node.arguments[0])
        return None

    @property
    def log_of_base(self) -> float | None:
        """If differences on this scale are ratios on the original one."""
        return None if self.function == "log1p" else _LOG_OF_BASE.get(self.function)

    def back(self, values: Any) -> Any:
        if self.function == "sqrt":
            return np.maximum(values, 0) ** 2
        with np.errstate(over="ignore"):
            return np.expm1(values) if self.function == "log1p" else np.exp(values * _LOG_OF_BASE[self.function])

    @property
    def logged(self) -> Node:
        """What must be summed over the rows for the Jacobian."""
        return Call("log1p" if self.function == "log1p" else "log", (self.original,))

    def log_jacobian(self, total: float, n: int) -> float:
        if self.function == "sqrt":
            return -total / 2 - n * math.log(2)
        return -total - n * math.log(_LOG_OF_BASE[self.function])

"""Responses that are a log or a square root of something, and the way back."""

import math

import numpy as np

from lmcli.core.types import Floats
from lmcli.formula.arithmetic import evaluate
from lmcli.formula.syntax import Call, Chain, Name, Node, columns_in
from lmcli.frozen import Frozen

_LOG_OF_BASE = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


class Scale(Frozen):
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

    @property
    def is_invertible(self) -> bool:
        """Whether there is one column to go back to, as in log(y + 1) and not in log(y / size)."""
        return _line(self.original) is not None

    @property
    def is_increasing(self) -> bool:
        line = _line(self.original)
        return line is None or line[1] > 0

    @property
    def back_name(self) -> str:
        return columns_in(self.original)[0] if self.is_invertible else str(self.original)

    def back(self, values: Floats) -> Floats:
        """To the scale of the response's own column or, if there is no such one, of the function's argument."""
        with np.errstate(over="ignore"):
            if self.function == "sqrt":
                inner = np.maximum(values, 0) ** 2
            else:
                inner = np.expm1(values) if self.function == "log1p" else np.exp(values * _LOG_OF_BASE[self.function])
            intercept, slope = _line(self.original) or (0, 1)
            return (inner - intercept) / slope

    @property
    def logged(self) -> Node:
        """What must be summed over the rows for the Jacobian."""
        return Call("log1p" if self.function == "log1p" else "log", (self.original,))

    def log_jacobian(self, total: float, n: int) -> float:
        if self.function == "sqrt":
            return -total / 2 - n * math.log(2)
        return -total - n * math.log(_LOG_OF_BASE[self.function])


def _line(node: Node) -> tuple[float, float] | None:
    """The intercept and slope of an expression that is a straight line in one column."""
    line = _linear_form(node) if len(columns_in(node)) == 1 else None
    return line if line and line[1] and np.isfinite(line).all() else None


def _linear_form(node: Node) -> tuple[float, float] | None:
    if not columns_in(node):
        return float(evaluate(node, float)), 0.0
    match node:
        case Name():
            return 0.0, 1.0
        case Call("" | "I" | "-" as function, (inner,)) if line := _linear_form(inner):
            return (-line[0], -line[1]) if function == "-" else line
        case Chain(first, rest):
            line = _linear_form(first)
            for operator, operand in rest:
                other = _linear_form(operand)
                line = _combined(line, operator, other) if line and other else None
            return line
    return None


def _combined(left: tuple[float, float], operator: str, right: tuple[float, float]) -> tuple[float, float] | None:
    (a, b), (c, d) = left, right
    match operator:
        case "+":
            return a + c, b + d
        case "-":
            return a - c, b - d
        case "*" if not (b and d):
            return a * c, a * d + b * c
        case "/" if c and not d:
            return a / c, b / c
    return None

"""The value of an arithmetic expression."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lmcli.formula.syntax import FUNCTIONS, Call, Chain, Literal, Name, Node

_UNARY: dict[str, Any] = {name: getattr(np, name) for name in FUNCTIONS} | {
    "-": np.negative,
    "": np.asarray,
    "I": np.asarray,
}
_BINARY = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}


def evaluate(node: Node, column: Callable[[str], Any]) -> Any:
    """NaN wherever any step leaves its domain, even if a later step would hide that."""
    with np.errstate(all="ignore"):
        match node:
            case Name(text):
                return column(text)
            case Literal(text):
                return np.float64(text)
            case Call(function, arguments):
                return _finite(_UNARY[function](evaluate(arguments[0], column)))
            case Chain(first, rest):
                value = evaluate(first, column)
                for operator, operand in rest:
                    value = _finite(_BINARY[operator](value, evaluate(operand, column)))
                return value
    raise AssertionError(node)


def _finite(value: Any) -> Any:
    infinite = np.isinf(value)
    return np.where(infinite, np.nan, value) if infinite.any() else value

"""The value of an expression. A condition is 1, 0, or NaN where it is unknown; a date counts days since 1970."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from lmcli.core.types import Floats
from lmcli.formula.inputs import is_input, operands
from lmcli.formula.syntax import FUNCTIONS, LEARNED, Call, Chain, Literal, Node, Text, days_in, label

# Gives the value of scale, center or a column of ns, from that of its argument.
Transform = Callable[[Call, Floats], Floats]


def evaluate(node: Node, column: Callable[[str], Any], learned: Transform | None = None) -> Any:
    """`column` gives the value of each of its inputs, by label."""
    if is_input(node):
        return column(label(node))
    values = [evaluate(operand, column, learned) for operand in operands(node)]
    if isinstance(node, Call) and node.function in LEARNED:
        assert learned is not None
        with np.errstate(all="ignore"):
            return _finite(learned(node, values[0]))
    return operate(node, values)


@np.errstate(all="ignore")
def operate(node: Node, values: list[Any]) -> Any:
    """From the values of its operands. NaN wherever any step leaves its domain, even if a later one would hide that."""
    match node:
        case Literal(text):
            return np.float64(text)
        case Text(text):
            return np.float64(days_in(text))
        case Call("diff"):
            return _finite(values[0] - values[1])
        case Call(function):
            return _finite(_UNARY[function](values[0]))
        case Chain(_, (("in", _),)):
            return reduce(_either, (_compared(np.equal, values[0], each) for each in values[1:]))
    assert isinstance(node, Chain)
    value = values[0]
    for (operator, _), other in zip(node.rest, values[1:]):
        value = _finite(_BINARY[operator](value, other))
    return value


def _finite(value: Any) -> Any:
    infinite = np.isinf(value)
    return np.where(infinite, np.nan, value) if infinite.any() else value


def _compared(test: np.ufunc, left: Floats, right: Floats) -> Floats:
    return np.where(np.isnan(left) | np.isnan(right), np.nan, test(left, right))


def _negated(value: Floats) -> Floats:
    return 1 - np.sign(np.abs(value))


def _both(left: Floats, right: Floats) -> Floats:
    return np.where((left == 0) | (right == 0), 0, np.abs(np.sign(left) * np.sign(right)))


def _either(left: Floats, right: Floats) -> Floats:
    return _negated(_both(_negated(left), _negated(right)))


def months_since_1970(days: Floats) -> Floats:
    known = np.abs(days) < 1e15
    months = np.floor(np.where(known, days, 0)).astype(np.int64).astype("M8[D]").astype("M8[M]")
    return np.where(known, months.astype(np.int64), np.nan)


_UNARY: dict[str, Callable[[Floats], Floats]] = {
    **{name: getattr(np, name) for name in FUNCTIONS},
    **dict.fromkeys(("", "I", "lag"), np.asarray),
    "-": np.negative,
    "!": _negated,
    "year": lambda days: np.floor(months_since_1970(days) / 12) + 1970,
    "month": lambda days: months_since_1970(days) % 12 + 1,
    # 1970-01-01 was a Thursday.
    "weekday": lambda days: (np.floor(days) + 3) % 7 + 1,
    # A whole hour is no exact fraction of a day, so it is rounded to milliseconds.
    "hour": lambda days: np.floor(np.round(days * 86_400e3) / 3_600e3) % 24,
}
_TESTS = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
_BINARY: dict[str, Callable[[Floats, Floats], Floats]] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power},
    **{operator: partial(_compared, test) for operator, test in _TESTS.items()},
    **{"&": _both, "&&": _both, "|": _either, "||": _either},
}

"""What an expression may hold, whatever the data."""

import math
import re

from lmcli import limits
from lmcli.errors import UsageError
from lmcli.formula.inputs import may_compare_labels, operands
from lmcli.formula.syntax import (
    COMPARISONS,
    DOT,
    LEARNED,
    LOGICAL,
    SERIES,
    TERMS_ONLY,
    Call,
    Literal,
    Name,
    Node,
    Text,
    calls_in,
    columns_in,
    days_in,
    operator_of,
    walk,
)


def check_arithmetic(node: Node) -> None:
    _check(node, node, lags_around=0)
    if not columns_in(node):
        raise UsageError(f"{node} names no column", "Put a column whose name is a number in `backticks`")


def check_row_by_row(node: Node, place: str) -> None:
    """For what is worked out before the rows used are known."""
    if learned := calls_in(LEARNED, node):
        raise UsageError(
            f"{place} cannot hold {learned[0]}, which depends on the rows used",
            "Write it with numbers, as in (x - 10) / 2",
        )


def is_condition(node: Node) -> bool:
    """Or a column, which may be one of TRUE and FALSE."""
    match node:
        case Call("" | "I" | "lag", (inner, *_)):
            return is_condition(inner)
        case Name() | Call("!"):
            return True
    return operator_of(node) in COMPARISONS + LOGICAL


def whole_number(node: Node, most: int = limits.POWER) -> int | None:
    """The value of an exponent or degree, if it is one that lmcli expands."""
    if isinstance(node, Literal) and node != DOT and float(node.text) in range(1, most + 1):
        return int(float(node.text))
    return None


def _check(node: Node, whole: Node, lags_around: int) -> None:
    if (isinstance(node, Call) and node.function in TERMS_ONLY) or operator_of(node) in (":", "~") or node == DOT:
        raise UsageError(f"{node} has no meaning as arithmetic in {whole}", "Use columns, numbers, + - * / ^")
    if isinstance(node, Text):
        raise UsageError(f"the text {node} is not compared with anything", "A column's name goes in `backticks`")
    if isinstance(node, Call) and node.function in SERIES + LEARNED:
        _check_call(node, lags_around := lags_around + (node.function in SERIES))
    parts = list(node.arguments[:1]) if isinstance(node, Call) else operands(node)
    if operator_of(node) in LOGICAL and (other := next((part for part in parts if not is_condition(part)), None)):
        raise UsageError(f"{other} is not a condition, in {node}", "Compare each side, or write x in (1, 2)")
    for part in parts:
        if not isinstance(part, Text) or operator_of(node) not in COMPARISONS:
            _check(part, whole, lags_around)
        elif not may_compare_labels(node) and math.isnan(days_in(part.text)):
            raise UsageError(f"{part} is not a date, in {node}", 'Compare a column with text, as in g == "a"')


def _check_call(call: Call, lags: int) -> None:
    if not any(isinstance(part, Name) for part in walk(call.arguments[0])):
        raise UsageError(f"{call} names no column", "Put a column whose name is a number in `backticks`")
    if call.function not in SERIES:
        return
    check_row_by_row(call.arguments[0], f"{call.function}()")
    if not all(re.fullmatch("-?[0-9]{1,9}", str(count)) for count in call.arguments[1:]):
        raise UsageError(f"the periods in {call} must be a whole number", "Write it like lag(x, 2)")
    if lags > limits.LAG_DEPTH:
        raise UsageError(f"lag and diff are nested deeper than the limit of {limits.LAG_DEPTH}", "Write lag(x, 5)")

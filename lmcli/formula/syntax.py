"""Expressions, as formulas, conditions and hypotheses are parsed to them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime

from lmcli.frozen import Frozen

FUNCTIONS = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
CALENDAR = ("year", "month", "weekday", "hour")
SERIES = ("lag", "diff")
LEARNED = ("center", "scale", "ns")
TERMS_ONLY = ("factor", "C", "offset", "poly", "ns")
ALL_FUNCTIONS = tuple(dict.fromkeys(("I", *FUNCTIONS, *CALENDAR, *SERIES, *LEARNED, *TERMS_ONLY)))
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")
BARS = ("|", "||")
LOGICAL = ("&", "&&", *BARS)
PLAIN_NAME = re.compile(r"(?!\.?\d|\.$)[\w.]+")


class Name(Frozen):
    text: str

    def __str__(self) -> str:
        if PLAIN_NAME.fullmatch(self.text):
            return self.text
        return "`" + self.text.replace("\\", "\\\\").replace("`", "\\`") + "`"


class Literal(Frozen):
    """A number, or the dot that stands for all other columns."""

    text: str

    def __str__(self) -> str:
        return self.text


class Text(Frozen):
    """Quoted text: a level, or a date."""

    text: str

    def __str__(self) -> str:
        return '"' + self.text.replace("\\", "\\\\").replace('"', '\\"') + '"'


class Call(Frozen):
    """A function call. Brackets are the function "", negation is "-", and not is "!"."""

    function: str
    arguments: tuple[Node, ...]

    def __str__(self) -> str:
        inside = ", ".join(map(str, self.arguments))
        return self.function + inside if self.function in ("-", "!") else f"{self.function}({inside})"


class Chain(Frozen):
    """Operands of one precedence. It is flat, so a sum of a thousand terms is not a thousand deep."""

    first: Node
    rest: tuple[tuple[str, Node], ...]

    def __str__(self) -> str:
        return str(self.first) + "".join(
            f"{operator}{node}" if operator in "/:^" else f" {operator} {node}" for operator, node in self.rest
        )

    @property
    def operands(self) -> list[Node]:
        return [self.first, *(operand for _, operand in self.rest)]


Node = Name | Literal | Text | Call | Chain
DOT = Literal(".")


def label(node: Node) -> str:
    """How tables name an expression: a bare column needs no backticks there."""
    return node.text if isinstance(node, Name) else str(node)


def operator_of(node: Node) -> str:
    """A chain's first operator, which tells its precedence: "|" for `x | g`. Other nodes have none."""
    return node.rest[0][0] if isinstance(node, Chain) else ""


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Call):
        for argument in node.arguments:
            yield from walk(argument)
    elif isinstance(node, Chain):
        for operand in node.operands:
            yield from walk(operand)


def columns_in(*nodes: Node) -> list[str]:
    return list(dict.fromkeys(part.text for node in nodes for part in walk(node) if isinstance(part, Name)))


def calls_in(functions: tuple[str, ...], *nodes: Node) -> list[Call]:
    return [part for node in nodes for part in walk(node) if isinstance(part, Call) and part.function in functions]


def days_in(text: str) -> float:
    """Since 1970, of a date such as 2024-01-31 or 2024-01-31 09:30. NaN for other text."""
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        return math.nan
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    return float(since // since.resolution) / 86_400e6


def split_outside(text: str, separators: str) -> list[str]:
    """Not inside brackets, backticks or quotes."""
    parts, depth = [""], 0
    for piece in re.findall(r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'|.""", text, re.DOTALL):
        depth += (piece == "(") - (piece == ")")
        if piece in separators and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return parts

"""The inputs of an expression: what must have a value in a row, and what is held at its mean for marginal means.

Most are columns. The others are worked out before incomplete rows are dropped: the lag of a column; a comparison of
labels; and conditions joined by & or |, which may be known though a part is not.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from lmcli.formula.syntax import (
    COMPARISONS,
    LEARNED,
    LOGICAL,
    Call,
    Chain,
    Literal,
    Name,
    Node,
    Text,
    calls_in,
    label,
    operator_of,
)


def inputs_of(*nodes: Node) -> dict[str, Node]:
    return {label(each): each for node in nodes for each in _inputs(node)}


def is_input(node: Node) -> bool:
    if operator_of(node) in LOGICAL:
        return not calls_in(LEARNED, node)
    return isinstance(node, Name) or may_compare_labels(node) or is_lagged_column(node)


def is_lagged_column(node: Node) -> bool:
    match node:
        case Call("lag", (inner, *_)):
            return isinstance(inner, Name) or may_compare_labels(inner)
    return False


def may_compare_labels(node: Node) -> bool:
    """A column with quoted text, or with another column."""
    if operator_of(node) not in COMPARISONS:
        return False
    kinds = list(map(type, operands(node)))
    if kinds == [Name, Name]:
        return operator_of(node) in ("==", "!=")
    return Text in kinds and kinds.count(Name) == 1 and set(kinds) <= {Name, Text, Literal}


def operands(node: Node) -> list[Node]:
    """What its value is computed from. The lag of an expression is that expression of lagged columns."""
    match node:
        case Chain(first, (("in", Call(_, values)),)):
            return [first, *values]
        case Chain():
            return node.operands
        case Call("lag", (inner, *_)):
            return [_lagged(inner, periods(node))]
        case Call("diff", (inner,)):
            return [inner, _lagged(inner, 1)]
        case Call(_, (inner, *_)):
            return [inner]
    return []


def periods(lag: Call) -> int:
    return int(str(lag.arguments[1])) if lag.arguments[1:] else 1


def _inputs(node: Node) -> Iterator[Node]:
    if is_input(node):
        yield node
    else:
        for operand in operands(node):
            yield from _inputs(operand)


def _lagged(node: Node, by: int) -> Node:
    match node:
        case _ if isinstance(node, Name) or may_compare_labels(node):
            count = Literal(str(abs(by)))
            return Call("lag", (node,) if by == 1 else (node, count if by >= 0 else Call("-", (count,))))
        case Call("lag", (inner, *_)):
            return _lagged(inner, by + periods(node))
        case Call(_, arguments):
            return replace(node, arguments=tuple(_lagged(each, by) for each in arguments))
        case Chain(first, rest):
            return Chain(_lagged(first, by), tuple((operator, _lagged(each, by)) for operator, each in rest))
    return node

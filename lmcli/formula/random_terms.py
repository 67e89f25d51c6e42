"""Random effects in lme4's notation: (1 | g), (x || g), (1 | a/b)."""

from __future__ import annotations

from collections.abc import Iterator

from lmcli.errors import UsageError
from lmcli.formula.syntax import BARS, DOT, Call, Chain, Literal, Name, Node, operator_of, walk
from lmcli.formula.terms import Formula, Term, expand
from lmcli.frozen import Frozen


class RandomTerm(Frozen):
    """The columns of some terms, whose coefficients vary from level to level of a grouping."""

    terms: tuple[Term, ...]
    intercept: bool
    grouping: tuple[str, ...]
    correlated: bool = True

    @property
    def label(self) -> str:
        return ":".join(self.grouping)

    def formula(self, response: Node) -> Formula:
        """One that has these columns."""
        return Formula(response, self.terms, self.intercept)

    def __str__(self) -> str:
        left = " + ".join([*["0"] * (not self.intercept), *map(str, self.terms)]) or "1"
        return f"({left} {'|' if self.correlated else '||'} {':'.join(str(Name(name)) for name in self.grouping)})"


def split_random(response: Node, right: Node) -> tuple[Node, list[RandomTerm]]:
    """The fixed part of a formula's right side, and its random terms."""
    bars: list[Chain] = []
    fixed = _without_bars(right, bars) or Literal("1")
    return fixed, [term for bar in bars for term in _random_terms(response, bar)]


def _without_bars(node: Node, bars: list[Chain]) -> Node | None:
    match node:
        case Call("", (Chain() as inner,)) if operator_of(inner) in BARS:
            bars.append(inner)
            return None
        case Chain(first, rest) if operator_of(node) in ("+", "-"):
            found = len(bars)
            parts = [(sign, _without_bars(each, bars) if sign == "+" else each) for sign, each in (("+", first), *rest)]
            left = tuple((sign, each) for sign, each in parts if each)
            return node if len(bars) == found else Chain(Literal("1"), left) if left else None
        case Chain() if any(isinstance(each, Call) and _without_bars(each, []) is None for each in node.operands):
            raise UsageError(
                f"a random term can only be added, not as in {node}", "Write x + (x | g) for a random slope"
            )
    return node


def _random_terms(response: Node, bar: Chain) -> Iterator[RandomTerm]:
    (operator, right), *more = bar.rest
    if more or DOT in walk(bar):
        raise UsageError(f"({bar}) is not a random term", "Write (1 | g), or (x | g) for a slope too")
    left, groupings = expand(response, bar.first, list), expand(response, right, list)
    if left.offsets or not (left.terms or left.intercept):
        raise UsageError(f"({bar}) has nothing that could vary", "Before the bar put 1, or terms")
    if not groupings.terms or groupings.offsets:
        raise _not_a_grouping(right, bar)
    for grouping in groupings.terms:
        names = tuple(_column(part, bar) for part in grouping.parts)
        yield RandomTerm(left.terms, left.intercept, names, operator == "|")


def _column(part: Node, bar: Chain) -> str:
    match part:
        case Name(name) | Call("factor", (Name(name),)):
            return name
    raise _not_a_grouping(part, bar)


def _not_a_grouping(node: Node, bar: Chain) -> UsageError:
    return UsageError(f"{node} in ({bar}) is not a grouping", "After the bar put a column, or a:b, or a/b for nesting")

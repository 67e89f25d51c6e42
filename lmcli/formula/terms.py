"""R's formula algebra: from an expression to an ordered list of terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lmcli import limits
from lmcli.errors import DataError, UsageError
from lmcli.formula.checks import check_arithmetic, check_row_by_row, is_condition, whole_number
from lmcli.formula.syntax import BARS, DOT, Call, Chain, Literal, Name, Node, Text, label, operator_of, walk
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from lmcli.formula.error_terms import ErrorTerms
    from lmcli.formula.random_terms import RandomTerm


class Term(Frozen):
    """One part, or the interaction of several."""

    parts: tuple[Node, ...]

    @property
    def label(self) -> str:
        return ":".join(map(label, self.parts))

    def __str__(self) -> str:
        return ":".join(map(str, self.parts))

    def is_margin_of(self, other: Term) -> bool:
        return len(self.parts) < len(other.parts) and set(self.parts) < set(other.parts)


class Formula(Frozen):
    response: Node
    terms: tuple[Term, ...]
    intercept: bool = True
    offsets: tuple[Node, ...] = ()
    random: tuple[RandomTerm, ...] = ()
    errors: ErrorTerms | None = None
    # The columns of each absorbed term. These take the place of the intercept.
    absorbed: tuple[tuple[str, ...], ...] = ()
    # The last of `terms`, and their instruments.
    instrumented: tuple[Term, ...] = ()
    instruments: tuple[Term, ...] = ()

    @property
    def has_variances(self) -> bool:
        """Beyond that of independent, equal errors."""
        return bool(self.random or self.errors)

    @property
    def exogenous(self) -> tuple[Term, ...]:
        return self.terms[: len(self.terms) - len(self.instrumented)]

    @property
    def with_instruments(self) -> Formula:
        """With the instruments among the terms, before those that they instrument."""
        return replace(
            self, terms=(*self.exogenous, *self.instruments, *self.instrumented), instrumented=(), instruments=()
        )

    @property
    def with_variance_columns(self) -> list[Formula]:
        """This, and formulas for the columns of each random term and of what the errors' spread follows."""
        spreads = [Formula(self.response, (term,)) for term in self.errors.terms] if self.errors else []
        return [self, *(term.formula(self.response) for term in self.random), *spreads]

    def __str__(self) -> str:
        right = [] if self.intercept or self.absorbed else ["0"]
        right += [*map(str, self.exogenous), *(f"offset({offset})" for offset in self.offsets), *map(str, self.random)]
        parts = [" + ".join(right) or "1", " + ".join(map(grouping_text, self.absorbed))]
        if self.instruments:
            parts.append(" ~ ".join(" + ".join(map(str, side)) for side in (self.instrumented, self.instruments)))
        return f"{self.response} ~ {' | '.join(filter(None, parts))}"


def grouping_text(columns: Sequence[str]) -> str:
    """As a formula or an option would take it."""
    return ":".join(str(Name(name)) for name in columns)


def expand(response: Node, right: Node, others: Callable[[], Sequence[str]]) -> Formula:
    """The formula `response ~ right`. `others` gives the columns that a dot stands for."""
    check_arithmetic(response)
    expansion = _Expansion(others)
    found = sorted(expansion.terms(right), key=len)
    parts = list(expansion.parts)
    terms = tuple(Term(tuple(parts[index] for index in sorted(term))) for term in found)
    if Term((response,)) in terms:
        raise UsageError(f"{response} is both the response and a term", "Take it out of the terms")
    return Formula(response, terms, expansion.intercept, tuple(dict.fromkeys(expansion.offsets)))


# A term is the set of its parts' numbers. Dicts serve as ordered sets.
_Terms = dict[frozenset[int], None]


class _Expansion:
    def __init__(self, others: Callable[[], Sequence[str]]) -> None:
        self.others = others
        self.parts: dict[Node, int] = {}
        self.offsets: list[Node] = []
        self.intercept = True

    def terms(self, node: Node, adding: bool = True) -> _Terms:
        match node:
            case Literal("."):
                return _bounded(term for name in self.others() for term in self._part(Name(name)))
            case Literal("0" | "1"):
                self.intercept = adding == (node.text == "1")
                return {}
            case Literal():
                raise UsageError(f"the number {node} is not a term", "Arithmetic goes inside I(), as in I(2 * x)")
            case Call("", (inner,)):
                return self.terms(inner, adding)
            case Call("-", (inner,)):
                self.terms(inner, not adding)
                return {}
            case Call("offset", (inner,)):
                check_arithmetic(inner)
                if not adding:
                    raise UsageError(f"{node} cannot be subtracted", f"Write + offset(-({inner}))")
                self.offsets.append(inner)
                return {}
            case Chain(base, (("^", exponent),)):
                return self._power(node, base, exponent)
            case Chain() if operator_of(node) in "+-*/:":
                return self._chain(node, adding)
            case Chain() | Call("!") if is_condition(node) and operator_of(node) not in BARS:
                raise UsageError(f"{node} is a condition, and not a term", f"For 1 where it holds, write I({node})")
            case Chain() | Text():
                raise UsageError(f"{node} is not a term", "Join terms with + - * / :")
        return self._part(node)

    def _chain(self, chain: Chain, adding: bool) -> _Terms:
        left = self.terms(chain.first, adding)
        for operator, operand in chain.rest:
            right = self.terms(operand, adding != (operator == "-"))
            if operator == "+":
                left.update(right)
            elif operator == "-":
                for term in right:
                    left.pop(term, None)
            elif not left or not right:
                raise UsageError(f"{chain} crosses something that is not a term", "Add 0, 1 and offsets with +")
            elif operator == ":":
                left = _crossed(left, right)
            elif operator == "*":
                left = left | right | _crossed(left, right)
            else:
                left |= _crossed({frozenset().union(*left): None}, right)
            _check_size(left)
        return left

    def _power(self, node: Node, base: Node, exponent: Node) -> _Terms:
        power = _degree(node, exponent)
        single = self.terms(base)
        if len(single) == 1 and len(*single) == 1 and DOT not in walk(base):
            return single if power == 1 else self._part(node)
        terms = single
        for _ in range(power - 1):
            terms = _crossed(single, terms)
        return terms

    def _part(self, node: Node) -> _Terms:
        match node:
            case Call("factor" | "C", (inner,)):
                check_arithmetic(inner)
                check_row_by_row(inner, "factor()")
                node = Call("factor", (inner,))
            case Call("poly", (inner, degree)):
                check_arithmetic(inner)
                _degree(node, degree)
            case Call("ns", (inner, df, *more)):
                check_arithmetic(inner)
                if more or not whole_number(df, limits.SPLINE_DF):
                    problem = f"{node} must end with its df, a whole number from 1 to {limits.SPLINE_DF}"
                    raise UsageError(problem, f"Write it like ns({inner}, 4)")
            case Call("month" | "weekday" | "hour" as function):
                check_arithmetic(node)
                check_row_by_row(node, f"{function}()")
            case _:
                check_arithmetic(node)
        return {frozenset([self.parts.setdefault(node, len(self.parts))]): None}


def _degree(node: Node, exponent: Node) -> int:
    if power := whole_number(exponent):
        return power
    raise UsageError(
        f"the power in {node} must be a whole number from 1 to {limits.POWER}",
        "Other powers go inside I(), as in I(x^0.5)",
    )


def _crossed(left: _Terms, right: _Terms) -> _Terms:
    if len(left) * len(right) > 100 * limits.MODEL_COLUMNS:
        raise _too_many_terms()
    return _bounded(a | b for a in left for b in right)


def _bounded(terms: Iterable[frozenset[int]]) -> _Terms:
    found: _Terms = {}
    for term in terms:
        found[term] = None
        _check_size(found)
    return found


def _check_size(terms: _Terms) -> None:
    if len(terms) > limits.MODEL_COLUMNS:
        raise _too_many_terms()


def _too_many_terms() -> DataError:
    return DataError(
        f"the formula expands to more than the limit of {limits.MODEL_COLUMNS:,} terms",
        "Cross fewer columns, or to a lower power",
    )

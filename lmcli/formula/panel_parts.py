"""Absorbed terms and instruments, in fixest's notation: y ~ x | worker + firm:year | educ ~ near2 + near4."""

from __future__ import annotations

from itertools import product

from msgspec.structs import replace

from lmcli.errors import UsageError
from lmcli.formula.inputs import inputs_of
from lmcli.formula.syntax import DOT, Call, Chain, Literal, Name, Node, columns_in, walk
from lmcli.formula.terms import Formula, Term, expand
from lmcli.frozen import Frozen

_FORM = "A formula reads: y ~ x | absorbed | instrumented ~ instruments"


class PanelParts(Frozen):
    """What may follow a formula's own terms."""

    absorbed: Node | None = None
    # The instrumented terms, and their instruments.
    iv: tuple[Node, Node] | None = None

    @staticmethod
    def split(right: Node) -> tuple[Node, PanelParts]:
        """A formula's right side, as its own terms and these."""
        sides, iv = _operands(right, "~"), None
        terms, *rest = _operands(sides[0], "|")
        if len(sides) == 2 and rest:
            iv, sides = (rest.pop(), sides[1]), sides[:1]
        if len(sides) > 1 or len(rest) > 1:
            raise UsageError(f"{right} has a misplaced | or ~", _FORM)
        # As in fixest, 0 holds the place of absorbed terms where there are none.
        return terms, PanelParts(rest[0] if rest and rest != [Literal("0")] else None, iv)

    def joined(self, options: PanelParts) -> PanelParts:
        if (self.absorbed and options.absorbed) or (self.iv and options.iv):
            option = "--absorb" if self.absorbed and options.absorbed else "--iv"
            raise UsageError(f"{option} and the formula's own | both say the same thing", "Give one of them")
        return PanelParts(self.absorbed or options.absorbed, self.iv or options.iv)

    @property
    def columns(self) -> list[str]:
        """A dot among the terms leaves these out."""
        return columns_in(*filter(None, [self.absorbed]), *(self.iv or ()))

    def added_to(self, formula: Formula) -> Formula:
        if self.absorbed:
            formula = replace(formula, absorbed=groupings_of(self.absorbed, "absorbed"), intercept=False)
        if not self.iv:
            return formula
        instrumented, instruments = (_terms(formula.response, side) for side in self.iv)
        if twice := _among(instruments, instrumented):
            raise UsageError(f"{twice[0]} is its own instrument", "Take it from one side of the ~")
        if twice := _among(instruments, formula.terms):
            raise UsageError(
                f"the instrument {twice[0]} is also a term of the model",
                "An instrument must be left out of the terms. Each term that is not instrumented serves as its own",
            )
        exogenous = [term for term in formula.terms if term not in _among(formula.terms, instrumented)]
        _check_exogenous(exogenous, instrumented)
        return replace(formula, terms=(*exogenous, *instrumented), instrumented=instrumented, instruments=instruments)


def _check_exogenous(exogenous: list[Term], instrumented: tuple[Term, ...]) -> None:
    """A product or function of an instrumented variable shares its bias, and cannot serve as its own instrument."""
    variables = [term.parts[0] for term in instrumented if len(term.parts) == 1]
    for term, variable in product(exogenous, variables):
        if variable in (*term.parts, *inputs_of(*term.parts).values()):
            raise UsageError(
                f"{term} holds {variable}, which is instrumented, so it needs an instrument too",
                f"Put {term} before the ~ of the instruments, and add one for it, as in 'x + x:g ~ z + z:g'",
            )


def groupings_of(node: Node, purpose: str) -> tuple[tuple[str, ...], ...]:
    """The columns of each term, for terms that only name groups of rows. fixest's a^b is a:b."""
    # One by one, so that they keep the order in which they were written.
    added = [each for each in _operands(node, "+") if each != Literal("1")]
    terms = [term for each in added or [node] for term in _terms(Name(""), _with_colons(each))]
    found: dict[frozenset[str], tuple[str, ...]] = {}
    for term in terms:
        names = tuple(columns_in(*term.parts))
        if not set(term.parts) <= {part for name in names for part in (Name(name), Call("factor", (Name(name),)))}:
            otherwise = ". Any other factor goes among the terms" * (purpose == "absorbed")
            raise UsageError(
                f"{term} cannot be {purpose}", f"Name columns, or their interactions, such as firm:year{otherwise}"
            )
        found.setdefault(frozenset(names), names)
    return tuple(found.values())


def _with_colons(node: Node) -> Node:
    if not isinstance(node, Chain):
        return node
    rest = tuple((":" if operator == "^" else operator, _with_colons(operand)) for operator, operand in node.rest)
    return Chain(_with_colons(node.first), rest)


def _terms(response: Node, node: Node) -> tuple[Term, ...]:
    formula = expand(response, node, list)
    if not formula.terms or formula.offsets or not formula.intercept or DOT in walk(node):
        raise UsageError(f"{str(node).removeprefix('1 + ')} must name terms, and only those", _FORM)
    return formula.terms


def _among(terms: tuple[Term, ...], others: tuple[Term, ...]) -> list[Term]:
    return [term for term in terms if any(set(term.parts) == set(other.parts) for other in others)]


def _operands(node: Node, operator: str) -> list[Node]:
    return node.operands if isinstance(node, Chain) and all(each == operator for each, _ in node.rest) else [node]

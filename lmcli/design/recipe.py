"""Which columns the first pass sums, so that every candidate model can be answered from them.

Each numeric column of a model is a product of variables: x, log(x), x^2, a:b. The pass sums products
of centred variables, overall and within each cell of each term's factors. A model's own columns are
exact combinations of those, which is why timestamps and raw powers of years lose no digits.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from math import prod

from msgspec import field

from lmcli import limits
from lmcli.errors import DataError
from lmcli.formula.checks import whole_number
from lmcli.formula.learned import spline_columns
from lmcli.formula.syntax import Call, Chain, Name, Node, columns_in, label
from lmcli.formula.terms import Formula, Term
from lmcli.frozen import Frozen

# The numbers of the variables to multiply, sorted, with repeats for powers. () is the constant.
Monomial = tuple[int, ...]
# The sorted names of a term's factors.
Grouping = tuple[str, ...]
# A part of a term is a factor's name, or numeric columns with their labels.
Part = str | list[tuple[str, Monomial]]


class Recipe(Frozen):
    variables: tuple[Node, ...]
    # The constant, each variable in turn, and then the products, each after all its divisors.
    monomials: tuple[Monomial, ...]
    # The monomials that are summed within the cells of each grouping.
    groupings: dict[Grouping, tuple[Monomial, ...]]
    # The order of levels, for the factors and --by columns that are given one.
    orders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @cached_property
    def position(self) -> dict[Monomial, int]:
        return {monomial: at for at, monomial in enumerate(self.monomials)}

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(name for grouping in self.groupings for name in grouping))

    @property
    def width(self) -> int:
        """How many values of a row are not known to be zero."""
        return len(self.monomials) + sum(map(len, self.groupings.values()))

    def monomials_of(self, grouping: Grouping) -> tuple[Monomial, ...]:
        return self.groupings[grouping] if grouping else self.monomials


class TermSchema(Frozen):
    """Terms in the words of a recipe."""

    recipe: Recipe
    parts: dict[Term, list[Part]]
    # The first so many variables are those of the terms. Offsets and responses follow.
    covariates: int

    def factors_of(self, term: Term) -> list[str]:
        return [part for part in self.parts[term] if isinstance(part, str)]

    def one_way_factor(self, formula: Formula) -> str | None:
        parts = [part for term in formula.terms for part in self.parts[term]]
        return parts[0] if len(parts) == 1 and isinstance(parts[0], str) and not formula.absorbed else None

    def position_of(self, variable: Node) -> int:
        return self.recipe.variables.index(variable)


def factor_named(part: Node, is_factor: Callable[[str], bool] = lambda name: True) -> str | None:
    """The factor's name, if a term's part is one. By default any bare column is taken for one."""
    match part:
        case Call("factor", (Name(name),)):
            return name
        case Name(name) if is_factor(name):
            return name
    if node := computed_factor(part):
        return f"({node})" if isinstance(node, Chain) else str(node)
    return None


def computed_factor(part: Node) -> Node | None:
    """The expression whose values are its levels, if it is a factor and no column."""
    match part:
        case Call("factor", (inner,)) if not isinstance(inner, Name):
            return inner
        case Call("month" | "weekday" | "hour"):
            return part
    return None


def schema_of(formulas: Sequence[Formula], is_factor: Callable[[str], bool], with_responses: bool = True) -> TermSchema:
    numbers: dict[Node, int] = {}

    def monomial(node: Node) -> Monomial:
        return tuple(sorted(numbers.setdefault(variable, len(numbers)) for variable in _multiplicands(node)))

    def part_of(node: Node) -> Part:
        if name := factor_named(node, is_factor):
            return name
        if isinstance(node, Call) and node.function == "poly":
            inner, degree = node.arguments
            base = f"({inner})" if isinstance(inner, Chain) else label(inner)
            powers = range(1, (whole_number(degree) or 1) + 1)
            return [(f"{base}^{power}" if power > 1 else base, monomial(inner) * power) for power in powers]
        if isinstance(node, Call) and node.function == "ns":
            return [(f"{node}[{at}]", monomial(column)) for at, column in enumerate(spline_columns(node), start=1)]
        return [(label(node), monomial(node))]

    parts = {term: list(map(part_of, term.parts)) for formula in formulas for term in formula.terms}
    covariates = len(numbers)
    offsets = [offset for formula in formulas for offset in formula.offsets]
    for node in offsets + [formula.response for formula in formulas if with_responses]:
        numbers.setdefault(node, len(numbers))

    monomials: set[Monomial] = {(), *((number,) for number in numbers.values())}
    groupings: dict[Grouping, set[Monomial]] = {}
    for term, its_parts in parts.items():
        grouping = tuple(sorted(part for part in its_parts if isinstance(part, str)))
        if len(set(grouping)) < len(grouping):
            raise DataError(f"{term} crosses a factor with itself", "Name each factor once in a term")
        summed = groupings.setdefault(grouping, {()})
        for choice in product(*(part for part in its_parts if not isinstance(part, str))):
            for divisor, _ in divisors(tuple(sorted(number for _, each in choice for number in each))):
                summed.add(divisor)
                monomials.add(divisor)
                if len(monomials) > limits.MODEL_COLUMNS + 2:
                    raise too_many_columns(f"{term} and its lower powers make", "Use fewer or lower products")
    groupings.pop((), None)
    recipe = Recipe(tuple(numbers), _ordered(monomials), {key: _ordered(each) for key, each in groupings.items()})
    return TermSchema(recipe, parts, covariates)


def divisors(monomial: Monomial) -> Iterator[tuple[Monomial, Monomial]]:
    """Each divisor with its quotient."""
    powers = Counter(monomial)
    for kept in product(*(range(power + 1) for power in powers.values())):
        divisor = tuple(number for number, times in zip(powers, kept) for _ in range(times))
        yield (divisor, tuple(number for number, times in zip(powers, kept) for _ in range(powers[number] - times)))


def too_many_columns(subject: str, hint: str) -> DataError:
    return DataError(f"{subject} more than the limit of {limits.MODEL_COLUMNS:,} model columns", hint)


def _ordered(monomials: Iterable[Monomial]) -> tuple[Monomial, ...]:
    return tuple(sorted(monomials, key=lambda monomial: (len(monomial), monomial)))


def _multiplicands(node: Node) -> list[Node]:
    """So that I(x^2) and I(a * b) are as accurate as x^2 and a:b."""
    found = [node]
    match node:
        case Call("I" | "", (inner,)):
            return _multiplicands(inner)
        case Chain(base, (("^", exponent),)) if power := whole_number(exponent):
            found = _multiplicands(base) * power
        case Chain(first, rest) if all(operator == "*" for operator, _ in rest):
            found = [each for operand in (first, *(operand for _, operand in rest)) for each in _multiplicands(operand)]
    expandable = len(found) <= limits.POWER and prod(power + 1 for power in Counter(found).values()) <= 100
    return found if expandable and all(map(columns_in, found)) else [node]

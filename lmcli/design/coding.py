"""A formula's columns as R names and codes them."""

from collections.abc import Iterator, Mapping
from enum import Enum, auto
from itertools import product
from math import prod

from lmcli import limits
from lmcli.data.cells.levels import numeral
from lmcli.data.cells.looks import clean
from lmcli.design.recipe import Monomial, TermSchema, too_many_columns
from lmcli.errors import DataError, listed, quoted
from lmcli.formula.syntax import Node
from lmcli.formula.terms import Formula, Term
from lmcli.frozen import Frozen

INTERCEPT = "(Intercept)"

# For each factor, in order of name: a level, and the level whose indicator is subtracted from it, if any.
Pattern = tuple[tuple[str, str, str | None], ...]


class Coding(Enum):
    TREATMENT = auto()
    SUM_TO_ZERO = auto()
    # Each term's columns suit every subset of terms that respects margins.
    SEARCH = auto()


class Column(Frozen):
    name: str
    term: Term | None
    monomial: Monomial = ()
    pattern: Pattern = ()


def reference_levels(levels: Mapping[str, list[str]], asked: Mapping[str, str]) -> dict[str, str]:
    references = {}
    for name, its_levels in levels.items():
        wanted = clean(asked.get(name, its_levels[0]))
        references[name] = wanted if wanted in its_levels else numeral(wanted)
        if references[name] not in its_levels:
            raise DataError(
                f"--ref: {quoted(name)} has no level {quoted(wanted)} in the rows used",
                f"Its levels are {listed(map(quoted, its_levels), 12)}",
            )
    return references


def columns_of(
    formula: Formula, schema: TermSchema, levels: Mapping[str, list[str]], references: Mapping[str, str], coding: Coding
) -> list[Column]:
    columns = [Column(INTERCEPT, None)] * formula.intercept
    for term, contrasted in zip(formula.terms, _contrasted(formula, schema, coding)):
        choices = []
        for part in schema.parts[term]:
            if not isinstance(part, str):
                choices.append([Column(name, term, monomial) for name, monomial in part])
                continue
            reference = references[part] if part in contrasted else None
            against = reference if coding is Coding.SUM_TO_ZERO else None
            kept = [level for level in levels[part] if level != reference]
            choices.append([Column(f"{part}[{level}]", term, (), ((part, level, against),)) for level in kept])
        if len(columns) + prod(map(len, choices)) > limits.MODEL_COLUMNS:
            raise too_many_columns(f"with {term}, the terms make", "Use fewer or coarser factors")
        # The first part varies fastest.
        for backwards in product(*reversed(choices)):
            name = ":".join(each.name for each in reversed(backwards))
            monomial = tuple(sorted(number for each in backwards for number in each.monomial))
            columns.append(
                Column(name, term, monomial, tuple(sorted(pick for each in backwards for pick in each.pattern)))
            )
    return columns


def _contrasted(formula: Formula, schema: TermSchema, coding: Coding) -> Iterator[set[str]]:
    """For each term, the factors that lose their reference level: those without which it is in the model.

    A term is also in the model where factors split it: x:g holds x. But x:z does not, though R takes it to."""
    factors = {
        node: part
        for term in formula.terms
        for node, part in zip(term.parts, schema.parts[term])
        if isinstance(part, str)
    }
    earlier: list[set[Node]] = [set()] if formula.intercept else []
    earlier += [{node for node, name in factors.items() if name in term} for term in formula.absorbed]
    # As in R, with no intercept the first factor keeps all its levels, whichever term it is in.
    keeps_all = not earlier and coding is not Coding.SEARCH
    for term in formula.terms:
        contrasted, parts = set(), set(term.parts)
        for node in (node for node in term.parts if node in factors):
            rest = parts - {node}
            # A search may drop any term but a margin.
            others = [other for other in earlier if other < parts] if coding is Coding.SEARCH else earlier
            is_held = any(rest <= other and other - rest <= factors.keys() for other in others)
            if is_held and not keeps_all:
                contrasted.add(factors[node])
            keeps_all &= bool(rest) and not is_held
        earlier.append(parts)
        yield contrasted

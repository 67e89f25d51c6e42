"""Which columns some formulas need, and whether each is read as numbers or as a factor."""

from collections.abc import Sequence
from dataclasses import replace

from lmcli.data.blocks import Reading
from lmcli.data.dataset import Dataset
from lmcli.data.kinds import Kind
from lmcli.design.frame import FrameBuilder
from lmcli.design.level_orders import level_orders
from lmcli.design.recipe import TermSchema, factor_named, schema_of
from lmcli.errors import DataError, quoted
from lmcli.formula.spec import Roles
from lmcli.formula.syntax import Name, Node, columns_in
from lmcli.formula.terms import Formula


def plan(data: Dataset, formulas: Sequence[Formula], roles: Roles) -> tuple[TermSchema, FrameBuilder]:
    groupings = [name for formula in formulas for term in formula.random for name in term.grouping]
    formulas = [each for formula in formulas for each in formula.with_random]
    parts = [part for formula in formulas for term in formula.terms for part in term.parts]
    computed: list[Node] = [part for part in parts if not isinstance(part, Name) and not factor_named(part, bool)]
    computed += [node for formula in formulas for node in (formula.response, *formula.offsets)]
    # A column in arithmetic must be numbers, so nothing is guessed of it.
    numeric = {*columns_in(*computed), *filter(None, [roles.weights])}
    declared = {*roles.factors, *roles.texts, *dict(roles.levels)}
    guessed = {
        part.text: data.kind(part.text)
        for part in parts
        if isinstance(part, Name) and part.text not in numeric and part.text not in declared
    }

    def is_factor(name: str) -> bool:
        return name in declared or (name in guessed and not guessed[name].is_numeric)

    def factor_kind(name: str) -> Kind:
        if name in roles.texts:
            return Kind.LABELS
        return guessed[name] if name in guessed and is_factor(name) else data.factor_kind(name)

    schema = schema_of(formulas, is_factor)
    for name, _ in roles.references:
        if name not in schema.recipe.factors:
            raise DataError(
                f"--ref: {quoted(name)} is not a factor of the model", "Name it among the terms and in --factor"
            )
    numbers = [*columns_in(*schema.recipe.variables), *filter(None, [roles.weights])]
    factors = [*schema.recipe.factors, *roles.by, *groupings, *filter(None, [roles.cluster])]
    reading = Reading(
        data.source.spelling,
        {name: guessed.get(name, Kind.NUMBERS) for name in numbers},
        {name: factor_kind(name) for name in factors},
        (roles.id,) if roles.id else (),
    )
    schema = replace(schema, recipe=replace(schema.recipe, orders=level_orders(data, reading, roles)))
    return schema, FrameBuilder(reading, schema.recipe.variables, roles.weights, roles.by)

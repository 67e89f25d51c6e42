"""Which columns some formulas need, and whether each is read as numbers, as dates or as a factor."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from lmcli.data.cells.kinds import Kind
from lmcli.data.dataset import Dataset
from lmcli.design.frame import FrameBuilder
from lmcli.design.inputs.binding import expression_of
from lmcli.design.inputs.level_orders import level_orders
from lmcli.design.inputs.needs import ColumnTypes, check_types, plan_reading
from lmcli.design.inputs.where import Where
from lmcli.design.recipe import TermSchema, computed_factor, factor_named, schema_of
from lmcli.design.time.spec import ClockSpec, clock_columns
from lmcli.errors import DataError, quoted
from lmcli.formula.spec import Roles
from lmcli.formula.syntax import Name, columns_in
from lmcli.formula.terms import Formula


def plan(data: Dataset, formulas: Sequence[Formula], roles: Roles) -> tuple[TermSchema, FrameBuilder]:
    """Lags go before --where, so with both this takes a pass."""
    groupings = [name for formula in formulas for term in formula.random for name in term.grouping]
    groupings += [name for term in formulas[0].absorbed for name in term]
    formulas = [each for formula in formulas for each in formula.with_instruments.with_variance_columns]
    parts = [part for formula in formulas for term in formula.terms for part in term.parts]
    weights, where = (expression_of(text, data) if text else None for text in (roles.weights, roles.where))
    computed = {str(factor_named(part)): node for part in parts if (node := computed_factor(part))}
    expressions = [part for part in parts if not factor_named(part)]
    expressions += [node for formula in formulas for node in (formula.response, *formula.offsets)]
    expressions += [*computed.values(), *filter(None, [weights])]
    with_where, named = [*expressions, *filter(None, [where])], [part.text for part in parts if isinstance(part, Name)]

    if data.source.date_format:
        data.samples.read([*columns_in(*parts, *with_where), *filter(None, [roles.time])], None)
    kinds = _Kinds(data, roles, ColumnTypes.of(data, roles.texts))
    clock, lags = kinds.clock(), None
    if where:
        from lmcli.design.time.lags import find_lags

        check_types(kinds.types, where)
        lags = find_lags(data, with_where, clock, kinds.types, kinds.of_factor)
        data.where = Where.of(where, kinds.types, {name: kinds.of_factor(name) for name in roles.by}, lags)
        data.samples.read([*columns_in(*parts, *expressions), *groupings], data.where)
    check_types(kinds.types, *expressions)

    # A column in arithmetic must be numbers, so nothing is guessed of it.
    numeric = plan_reading(kinds.types, expressions, {})[0].numbers
    kinds.guess(name for name in (*named, *filter(None, [roles.time])) if name not in numeric)
    schema = schema_of(formulas, kinds.is_factor)
    for name, _ in roles.references:
        if name not in schema.recipe.factors:
            raise DataError(
                f"--ref: {quoted(name)} is not a factor of the model", "Name it among the terms and in --factor"
            )
    times, timed = clock_columns(clock)
    factors = [*schema.recipe.factors, *roles.by, *groupings, *timed, *roles.cluster_columns]
    reading, derivation = plan_reading(
        kinds.types,
        [*schema.recipe.variables, *filter(None, [weights]), *times],
        {name: kinds.of_factor(name) for name in factors if name not in computed},
        computed,
        lags,
    )
    numbers = {name: kinds.of_numbers(name) for name in reading.numbers}
    reading = replace(reading, numbers=numbers, texts=(roles.id,) if roles.id else (), where=data.where)
    orders = level_orders(data, {**reading.factors, **dict.fromkeys(computed, Kind.NUMERALS)}, roles)
    schema = replace(schema, recipe=replace(schema.recipe, orders=orders))
    return schema, FrameBuilder(reading, derivation, schema.recipe.variables, weights, roles.by, clock)


class _Kinds:
    """What the user declares of a column, and else what is guessed of it."""

    def __init__(self, data: Dataset, roles: Roles, types: ColumnTypes) -> None:
        self._data, self._roles, self.types = data, roles, types
        self._declared = {*roles.factors, *roles.texts, *dict(roles.levels)}
        self._guessed: dict[str, Kind] = {}

    def guess(self, names: Iterable[str]) -> None:
        for name in (name for name in names if name not in self._declared):
            # Only a file's own types, or a count of the whole column, give these two.
            if (kind := self._data.kind(name)) in (Kind.LABELS, Kind.NUMERALS) or not self.types.date_format(name):
                self._guessed[name] = kind

    def is_factor(self, name: str) -> bool:
        return name in self._declared or not self._guessed.get(name, Kind.NUMBERS).is_numeric

    def of_numbers(self, name: str) -> Kind:
        return Kind.NUMBERS if self.is_factor(name) else self._guessed.get(name, Kind.NUMBERS)

    def of_factor(self, name: str) -> Kind:
        if name in self._roles.texts:
            return Kind.LABELS
        return self._guessed[name] if name in self._guessed and self.is_factor(name) else self._data.factor_kind(name)

    def clock(self) -> ClockSpec:
        roles, time = self._roles, self._roles.time
        if not time:
            return ClockSpec(None, roles.unit, roles.by)
        levels = level_orders(self._data, {time: self.of_factor(time)}, roles).get(time, ())
        is_date = not levels and bool(self.types.date_format(time))
        is_factor = time in self._declared or not (is_date or self._data.kind(time).is_numeric)
        return ClockSpec(time, roles.unit, roles.by, is_factor, levels, is_date)

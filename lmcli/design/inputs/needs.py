"""Which columns some expressions need, and whether as numbers, dates or labels."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, partial

from msgspec import Struct, field

from lmcli.data.blocks import Reading
from lmcli.data.cells.kinds import Kind
from lmcli.data.dataset import Dataset
from lmcli.data.date_columns import date_format_of
from lmcli.data.source import Spelling
from lmcli.design.inputs.derivation import LONG_ID, Derivation, Lagged
from lmcli.errors import DataError, quoted
from lmcli.formula.inputs import inputs_of, is_lagged_column, may_compare_labels, operands
from lmcli.formula.syntax import (
    CALENDAR,
    COMPARISONS,
    Call,
    Literal,
    Name,
    Node,
    Text,
    columns_in,
    days_in,
    operator_of,
    walk,
)
from lmcli.frozen import Frozen


class ColumnTypes(Frozen):
    spelling: Spelling
    # None for a column that holds no dates.
    date_format: Callable[[str], str | None]
    holds_text: Callable[[str], bool]

    @staticmethod
    def of(data: Dataset, texts: Collection[str]) -> ColumnTypes:
        """`texts` are the columns of --text."""
        formats = cache(partial(date_format_of, data))
        return ColumnTypes(data.source.spelling, formats, lambda name: name in texts or not data.kind(name).is_numeric)

    def is_date(self, node: Node) -> bool:
        """A date with days added is one. A difference of two, or a part of one, is not."""
        match node:
            case Name(name):
                return bool(self.date_format(name))
            case Call(function, (inner, *_)):
                return function in ("", "I", "lag") and self.is_date(inner)
        return operator_of(node) in ("+", "-") and sum(map(self.is_date, operands(node))) == 1


def plan_reading(
    types: ColumnTypes,
    expressions: Iterable[Node],
    columns: Mapping[str, Kind],
    computed: Mapping[str, Node] | None = None,
    lagged: Lagged | None = None,
) -> tuple[Reading, Derivation]:
    """For some numeric expressions, some columns that are factors, and some factors that are computed."""
    inputs, needs = inputs_of(*expressions), NeededColumns(types)
    for node in (*inputs.values(), *(computed or {}).values()):
        needs.add(node)
    reading = Reading(types.spelling, needs.numbers, needs.labels | dict(columns), dates=needs.dates)
    compared_only = frozenset(needs.labels.keys() - columns.keys())
    numerals = frozenset(name for name, kind in columns.items() if kind is Kind.NUMERALS)
    return reading, Derivation(
        tuple(needs.numbers), inputs, computed or {}, frozenset(needs.comparisons), compared_only, lagged, numerals
    )


class NeededColumns(Struct):
    types: ColumnTypes
    numbers: dict[str, Kind] = field(default_factory=dict)
    labels: dict[str, Kind] = field(default_factory=dict)
    dates: dict[str, str] = field(default_factory=dict)
    comparisons: set[Node] = field(default_factory=set)

    def add(self, node: Node) -> None:
        if isinstance(node, Name) and (date_format := self.types.date_format(node.text)):
            self.dates[node.text] = date_format
        elif isinstance(node, Name):
            self.numbers[node.text] = Kind.NUMBERS
        elif _compares_labels(node, self.types):
            self.comparisons.add(node)
            self.labels |= dict.fromkeys(columns_in(node), Kind.LABELS)
        elif isinstance(node, Call) and is_lagged_column(node):
            self.add(node.arguments[0])
        else:
            for operand in operands(node):
                self.add(operand)


def check_types(types: ColumnTypes, *nodes: Node) -> None:
    """Days since 1970 would pass for any other number."""
    for node in (part for whole in nodes for part in walk(whole)):
        if isinstance(node, Call) and node.function in CALENDAR and not types.is_date(node.arguments[0]):
            raise DataError(
                f"{node} needs dates, and lmcli finds none in {node.arguments[0]}",
                "Say how they are written, as in --date-format '%Y%m%d'",
            )
        if operator_of(node) in COMPARISONS:
            _check_comparison(node, types)


def dates_as_days(variables: Iterable[Node], reading: Reading) -> tuple[str, ...]:
    """The dates that some variables take as numbers, and do not just compare or take a part of."""

    def counted(node: Node) -> list[str]:
        if operator_of(node) in COMPARISONS or (isinstance(node, Call) and node.function in CALENDAR):
            return []
        parts = node.arguments if isinstance(node, Call) else operands(node)
        return [node.text] if isinstance(node, Name) else [name for part in parts for name in counted(part)]

    return tuple(dict.fromkeys(name for node in variables for name in counted(node) if name in reading.dates))


def _compares_labels(node: Node, types: ColumnTypes) -> bool:
    if not may_compare_labels(node) or any(map(types.date_format, names := columns_in(node))):
        return False
    return any(isinstance(part, Text) for part in operands(node)) or any(map(types.holds_text, names))


def _check_comparison(node: Node, types: ColumnTypes) -> None:
    parts = operands(node)
    if _compares_labels(node, types):
        if operator_of(node) not in ("==", "!=", "in"):
            raise DataError(
                f"{node} orders text, and lmcli finds no dates in {quoted(columns_in(node)[0])}",
                'Leave the quotes off a number, list labels as in g in ("a", "b"), or add --date-format',
            )
        return
    _check_long_ids(node)
    example = 'Write a date in quotes, as "2024-01-31" or "2024-01-31 09:30"'
    if wrong := [part for part in parts if isinstance(part, Text) and math.isnan(days_in(part.text))]:
        raise DataError(f"{wrong[0]} is not a date, in {node}", example)
    if len({isinstance(part, Text) or types.is_date(part) for part in parts}) > 1:
        raise DataError(f"{node} compares a date with a number", f"{example}, or take its year()")


def _check_long_ids(comparison: Node) -> None:
    parts = operands(comparison)
    columns = [part for part in parts if isinstance(part, Name)]
    digits = (part.text for part in parts if isinstance(part, Literal) and part.text.isdigit())
    long = next((text for text in digits if float(text) >= LONG_ID), None)
    if long and columns and operator_of(comparison) in ("==", "!=", "in"):
        raise DataError(
            f"{long} has too many digits to tell from its neighbours as a number, in {comparison}",
            f"Compare IDs as text, in quotes: {columns[0]} == {Text(long)}",
        )

"""Orders of levels that are given, in place of the sorted one."""

import shlex
from collections.abc import Collection, Iterable, Mapping

from lmcli.core.types import Cell
from lmcli.data.cells.kinds import Kind
from lmcli.data.cells.levels import in_order, numeral
from lmcli.data.cells.looks import clean, number_in
from lmcli.data.dataset import Dataset
from lmcli.errors import DataError, UsageError, listed, quoted
from lmcli.formula.spec import Roles, levels_text


def level_orders(data: Dataset, kinds: Mapping[str, Kind], roles: Roles) -> dict[str, tuple[str, ...]]:
    """For each factor that has one, spelled as its levels are. --levels overrides the order that a file declares."""
    orders = {name: order for name in kinds if name in data.header and (order := _declared(data, name))}
    for name, given in roles.levels:
        if kind := kinds.get(name):
            orders[name] = tuple(numeral(clean(level)) if kind is Kind.NUMERALS else clean(level) for level in given)
            if len(set(orders[name])) < len(given):
                raise UsageError(f"--levels names a level of {quoted(name)} twice", "Name each once")
    return orders


def _declared(data: Dataset, name: str) -> tuple[str, ...]:
    """A code in one file and its label in another would be two levels."""
    orders = [file.declared_levels(file.header.position(name)) for file in data.files]
    if labels := [level for order in orders for level in order if not number_in(level)]:
        for file in (file for file, order in zip(data.files, orders) if not order):
            cells = [cell for cell in map(clean, file.sample(file.header.position(name))) if cell]
            if any(map(number_in, cells)) and set(labels).isdisjoint(cells):
                raise DataError(
                    f"{file.input.name} has numbers in {quoted(name)}, where another file has labels "
                    f"such as {quoted(labels[0])}",
                    "Save every file with the same labels, or with none",
                )
    return tuple(dict.fromkeys(level for order in orders for level in order)) if all(orders) else ()


def check_named(name: str, order: Collection[str], present: Iterable[str]) -> None:
    """A level that --levels leaves out has no place, and may be one that it misspells."""
    present = set(present)
    if unnamed := in_order(present.difference(order)):
        whole = levels_text(name, [*filter(present.__contains__, order), *unnamed])
        raise DataError(
            f"--levels leaves out {listed(map(quoted, unnamed))} of {quoted(name)}",
            f"Name every level: --levels {shlex.quote(whole)}",
        )


def levels_in(names: tuple[str, ...], cells: Iterable[Cell]) -> dict[str, set[str]]:
    return dict(zip(names, map(set, zip(*cells))))

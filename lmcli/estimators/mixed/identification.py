"""Random effects that no search could estimate, or that would take too long; and how the groupings relate."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from lmcli import limits
from lmcli.design.crossing import too_many_crossed
from lmcli.design.recipe import Grouping
from lmcli.errors import DataError, listed, quoted
from lmcli.estimators.mixed.elimination import LevelProducts
from lmcli.frozen import Frozen


class Crossing(Frozen):
    first: Grouping
    second: Grouping
    # Whether the second may only number the units within each level of the first, as classes 1 to 4 in each school.
    may_be_nested: bool


class Relations(Frozen):
    levels: dict[Grouping, int]
    # The finest grouping that each is nested in, if any.
    within: dict[Grouping, Grouping]
    crossings: list[Crossing]

    @staticmethod
    def of(groupings: Sequence[Grouping], products: LevelProducts, n: int) -> Relations:
        counts = [own.shape[-1] for own in products.by_level]
        within: dict[Grouping, Grouping] = {}
        crossings = []
        for g, h in combinations(sorted(range(len(counts)), key=lambda at: -counts[at]), 2):
            cells, first, second = len(products.cells(g, h).first), groupings[g], groupings[h]
            if products.is_nested(g, h):
                within.setdefault(first, second)
                continue
            is_modelled = {*first, *second} in map(set, groupings) or len(first + second) > 2
            recurs = 4 * cells > counts[g] * counts[h] and n >= 2 * cells and not is_modelled
            crossings.append(Crossing(first, second, recurs))
        return Relations(dict(zip(groupings, counts)), within, crossings)


def check_groupings(groupings: Sequence[Grouping], products: LevelProducts, n: int) -> None:
    names = [quoted(":".join(grouping)) for grouping in groupings]
    for name, own in zip(names, products.by_level):
        if own.shape[-1] == 1:
            raise DataError(
                f"{name} has only one level in the rows used, so it has no variance to estimate",
                "Take its random term out of the model",
            )
        if own.shape[-1] == n:
            raise DataError(
                f"{name} has one row to each level, so its variance cannot be told from the residuals'",
                "Take its random term out of the model, or group by something that repeats",
            )
    nested, crossed = products.order
    if (effects := sum(map(products.effects, crossed))) > limits.CROSSED_EFFECTS:
        raise too_many_crossed(f"{effects:,}", listed(names[at] for at in crossed), names[nested[0]])

"""Random groupings that the rows so far prove to be crossed past the limit.

More rows never take a level away, nor nest two groupings that cross. Of two that cross, only one can be eliminated
level by level. So if both have more effects than the limit, no more need be read.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct

from lmcli import limits
from lmcli.core.types import Ints
from lmcli.data.dictionary import Dictionary
from lmcli.design.frame import ModelFrame
from lmcli.design.recipe import Grouping
from lmcli.errors import DataError, quoted
from lmcli.formula.terms import Formula

# A grouping, and the fewest effects that each of its levels can have.
Effects = tuple[Grouping, int]


def pairs_that_may_cross(formulas: Sequence[Formula]) -> tuple[tuple[Effects, Effects], ...]:
    pairs = []
    for formula in formulas:
        widths: Counter[Grouping] = Counter()
        for term in formula.random:
            widths[term.grouping] += term.intercept + len(term.terms)
        pairs += [(a, b) for a, b in combinations(widths.items(), 2) if not _is_nested_by_name(a[0], b[0])]
    return tuple(pairs)


def too_many_crossed(effects: str, others: str, largest: str) -> DataError:
    return DataError(
        f"{effects} effects of {others} are crossed with {largest}, past the limit of {limits.CROSSED_EFFECTS:,}",
        "If the groupings are nested, write (1 | a/b). Otherwise use coarser ones, or fewer slopes",
    )


class Crossings(Struct):
    pairs: tuple[tuple[Effects, Effects], ...]
    # They are no longer added to once they pass the limit.
    levels: dict[Grouping, Dictionary]
    # Where one block has a level of the first in two levels of the second.
    not_nested: set[tuple[Grouping, Grouping]]

    @staticmethod
    def of(pairs: tuple[tuple[Effects, Effects], ...], frame: ModelFrame) -> Crossings:
        levels, codes = {}, {}
        for grouping in {grouping for pair in pairs for grouping, _ in pair}:
            levels[grouping], codes[grouping] = Dictionary.of([frame.factors[name] for name in grouping])
        both_ways = (each for (g, _), (h, _) in pairs for each in ((g, h), (h, g)))
        return Crossings(pairs, levels, {(g, h) for g, h in both_ways if not _is_nested(codes[g], codes[h])})

    def merge(self, later: Crossings) -> Crossings:
        for grouping, levels in self.levels.items():
            if len(levels) <= limits.CROSSED_EFFECTS:
                self.levels[grouping] = Dictionary.union([levels, later.levels[grouping]])[0]
        self.not_nested |= later.not_nested
        for (g, p), (h, q) in self.pairs:
            fewer = min(p * len(self.levels[g]), q * len(self.levels[h]))
            if fewer > limits.CROSSED_EFFECTS and {(g, h), (h, g)} <= self.not_nested:
                first, second = (quoted(":".join(each)) for each in (g, h))
                raise too_many_crossed(f"at least {fewer:,}", second, f"as many of {first}")
        return self


def _is_nested_by_name(first: Grouping, second: Grouping) -> bool:
    return set(first) <= set(second) or set(second) <= set(first)


def _is_nested(inner: Ints, outer: Ints) -> bool:
    parents = np.empty(inner.max() + 1, dtype=outer.dtype)
    parents[inner] = outer
    return bool((parents[inner] == outer).all())

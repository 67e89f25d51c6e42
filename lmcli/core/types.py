"""Names for the arrays and values that every stage passes on."""

from collections.abc import Iterable
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from lmcli.frozen import Frozen

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
# Whatever numpy takes between square brackets.
Index = Any

# One label from each of some factors: a cell of their table, or a group of --by.
Cell = tuple[str, ...]


def all_positions(parts: Iterable[Ints]) -> Ints:
    """End to end. There may be no parts."""
    return np.concatenate([np.zeros(0, dtype=int), *parts])


class Mergeable(Protocol):
    """What a pass keeps of some rows. `merge` takes the rows that follow, and may reuse both."""

    def merge(self, later: Self) -> Self: ...


class Unavailable(Frozen):
    """Stands for a statistic that is not defined."""

    reason: str


K = TypeVar("K")
M = TypeVar("M", bound=Mergeable)


class Keyed(dict[K, M]):
    """Mergeable things by key."""

    def merge(self, later: Self) -> Self:
        for key, value in later.items():
            self[key] = self[key].merge(value) if key in self else value
        return self


class Listed(list[K]):
    """Things that are kept as they are, in order."""

    def merge(self, later: Self) -> Self:
        self.extend(later)
        return self


class Total(Frozen):
    """An array that is added up over the rows."""

    value: Floats

    def merge(self, later: "Total") -> "Total":
        return Total(self.value + later.value)

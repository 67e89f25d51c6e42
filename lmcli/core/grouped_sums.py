"""Sums kept for each cell of some factors, and merged by the cells' labels."""

from __future__ import annotations

from functools import partial
from itertools import count, repeat
from typing import Any

import numpy as np

from lmcli.core.double_double import DoubleDouble, row_products
from lmcli.core.factors import Cells
from lmcli.core.types import Cell, Floats, Ints


class GroupedSums:
    """An array of sums for each key. It grows in place, so a merge costs only the size of the later sums."""

    def __init__(self, keys: list[Cell], sums: Floats | DoubleDouble) -> None:
        self.keys = keys
        self._sums: Any = sums
        self._positions: dict[Cell, int] = {}

    @staticmethod
    def of_products(cells: Cells, left: Any, right: Any) -> GroupedSums:
        multiply = partial(row_products, multiply=cells.products) if isinstance(left, DoubleDouble) else cells.products
        return GroupedSums(list(cells.keys), multiply(left, right))

    @property
    def sums(self) -> Any:
        return self._sums[: len(self.keys)]

    def merge(self, later: GroupedSums) -> GroupedSums:
        if later.keys == self.keys:
            self._sums[: len(self.keys)] += later.sums
        else:
            self.add(later)
        return self

    def add(self, later: GroupedSums) -> Ints:
        """Merges, and gives the positions that the later keys have here."""
        positions = self._positions = self._positions or dict(zip(self.keys, count()))
        places = np.fromiter(map(positions.get, later.keys, repeat(-1)), np.intp, len(later.keys))
        if len(new := np.flatnonzero(places < 0)):
            places[new] = len(self.keys) + np.arange(len(new))
            keys = list(map(later.keys.__getitem__, new.tolist()))
            positions.update(zip(keys, count(len(self.keys))))
            self.keys.extend(keys)
            self._sums = _with_room(self._sums, len(self.keys))
        self._sums[places] += later.sums
        return places


def _with_room(sums: Any, size: int) -> Any:
    if isinstance(sums, DoubleDouble):
        return DoubleDouble(_with_room(sums.high, size), _with_room(sums.low, size))
    if size <= len(sums):
        return sums
    larger = np.zeros((size + size // 2, *sums.shape[1:]))
    larger[: len(sums)] = sums
    return larger

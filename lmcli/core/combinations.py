"""A sparse matrix of exact numbers, each of whose columns combines a few others."""

from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from lmcli.core.double_double import DoubleDouble
from lmcli.core.types import Floats

Exact = int | Fraction
Combination = Mapping[int, Exact]


def nearest_double_double(values: Collection[Exact]) -> DoubleDouble:
    high = [float(value) for value in values]
    low = [0.0 if value == near else float(value - Fraction(near)) for value, near in zip(values, high)]
    return DoubleDouble(np.array(high), np.array(low))


class Combinations:
    """Kept in layers: every column's first entry, every column's second, and so on."""

    def __init__(self, columns: Sequence[Combination], rows: int) -> None:
        self.shape = rows, len(columns)
        layers: list[list[tuple[int, int, Exact]]] = [[] for _ in range(max(map(len, columns), default=0))]
        for column, entries in enumerate(columns):
            for layer, (row, value) in zip(layers, entries.items()):
                layer.append((row, column, value))
        self._layers = []
        for layer in layers:
            its_rows, its_columns, values = zip(*layer)
            self._layers.append(
                (np.array(its_rows), np.array(its_columns), nearest_double_double(values), set(values) == {1})
            )

    def combine(self, rows: Any) -> Any:
        """self.T @ rows, in the precision of the rows."""
        precise = isinstance(rows, DoubleDouble)
        shape = (self.shape[1], (rows.high if precise else rows).shape[1])
        result: Any = DoubleDouble.of(np.zeros(shape)) if precise else np.zeros(shape)
        for depth, (its_rows, columns, weights, are_ones) in enumerate(self._layers):
            part = rows[its_rows]
            part = part if are_ones else part * (weights if precise else weights.high)[:, None]
            result[columns] = result[columns] + part if depth else part
        return result

    def sizes(self, norms: Floats) -> Floats:
        """Each column's size if nothing in it cancelled."""
        result = np.zeros(self.shape[1])
        for rows, columns, weights, _ in self._layers:
            result[columns] += np.abs(weights.high) * norms[rows]
        return result

    def __matmul__(self, matrix: Floats) -> Floats:
        """The matrix may lack rows for the last columns."""
        result = np.zeros((self.shape[0], *matrix.shape[1:]))
        for rows, columns, weights, _ in self._layers:
            given = columns < len(matrix)
            part = (matrix[columns[given]].T * weights.high[given]).T
            if len(set(rows.tolist())) == len(rows):
                result[rows[given]] += part
            else:
                np.add.at(result, rows[given], part)
        return result

"""A sparse matrix of exact numbers, each of whose columns combines a few others."""

from collections.abc import Collection, Mapping, Sequence
from fractions import Fraction
from typing import TypeVar

import numpy as np

from lmcli.core.double_double import DoubleDouble
from lmcli.core.types import Floats

Exact = int | Fraction
Precision = TypeVar("Precision", Floats, DoubleDouble)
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

    def combine(self, rows: Precision) -> Precision:
        """self.T @ rows, in the precision of the rows."""
        if isinstance(rows, DoubleDouble):
            result = DoubleDouble.of(np.zeros((self.shape[1], rows.high.shape[1])))
        else:
            result = np.zeros((self.shape[1], rows.shape[1]))
        for depth, (its_rows, columns, weights, are_ones) in enumerate(self._layers):
            part = rows[its_rows]
            if not are_ones:
                part = part * weights[:, None] if isinstance(part, DoubleDouble) else part * weights.high[:, None]
            result[columns] = result[columns] + part if depth else part
        return result

    def congruence(self, gram: Floats | DoubleDouble) -> Floats | DoubleDouble:
        """self.T @ gram @ self: the cross-products of the combinations."""
        if isinstance(gram, DoubleDouble):
            return self.combine(self.combine(gram).T)
        return self.combine(self.combine(gram).T)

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

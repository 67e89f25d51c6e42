"""How the levels of the absorbed terms are joined by the rows that they share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array

from lmcli.core.types import Bools, Floats, Ints
from lmcli.frozen import Frozen

# For each pair of terms, by position and the earlier first: a sum for each of their cells that has rows.
Tables = Mapping[tuple[int, int], csr_array]


def table_of(tables: Tables, a: int, b: int) -> csr_array:
    return tables[a, b] if a < b else tables[b, a].T.tocsr()


def singleton_levels(counts: Sequence[Floats], tables: Tables) -> list[Bools]:
    """The levels that have no rows left, once rows alone in a level have been dropped until none is.

    Each level keeps the sum of its rows' codes in every other term. With one row left, that is the row's own code."""
    if all((each != 1).all() for each in counts):
        return [np.zeros(len(each), dtype=bool) for each in counts]
    terms, left = range(len(counts)), [each.copy() for each in counts]
    code_sums = {
        (a, b): table_of(tables, a, b) @ np.arange(len(counts[b]), dtype=float) for a in terms for b in terms if a != b
    }
    suspects = [[np.flatnonzero(each == 1)] for each in counts]
    while any(suspects):
        for a in filter(suspects.__getitem__, terms):
            alone, suspects[a] = np.unique(np.concatenate(suspects[a])), []
            if not len(alone := alone[left[a][alone] == 1]):
                continue
            codes = [alone if b == a else code_sums[a, b][alone].astype(np.intp) for b in terms]
            for b in terms:
                np.subtract.at(left[b], codes[b], 1.0)
                suspects[b].append(codes[b])
            for (b, c), sums in code_sums.items():
                np.subtract.at(sums, codes[b], codes[c].astype(float))
    return [each == 0 for each in left]


class Components(Frozen):
    """The sets of two terms' levels that rows connect. Each set makes one of their indicators redundant."""

    count: int
    # The set of each level.
    first: Ints
    second: Ints

    @staticmethod
    def of(table: csr_array) -> Components:
        rows, columns = table.shape
        if np.diff(table.indptr).max() == columns:
            return Components(1, np.zeros(rows, dtype=np.int32), np.zeros(columns, dtype=np.int32))
        from scipy.sparse.csgraph import connected_components

        starts = np.pad(table.indptr, (0, columns), mode="edge")
        graph = csr_array((table.data, table.indices + rows, starts), shape=(rows + columns,) * 2)
        count, sets = connected_components(graph, directed=False)
        return Components(count, sets[:rows], sets[rows:])


class LevelGraph(Frozen):
    sizes: list[int]
    components: dict[tuple[int, int], Components]

    def rank(self, terms: Sequence[int]) -> int:
        """Of the indicators of these terms and the constant: exact for up to two terms, and never too small."""
        redundant = [max(self.components[a, b].count for a in terms[:at]) for at, b in enumerate(terms) if at]
        return max(sum(self.sizes[term] for term in terms) - sum(redundant), 1)

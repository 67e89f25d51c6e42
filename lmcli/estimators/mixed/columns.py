"""A model's columns in any rows, and their sums by level.

Z has the random terms' columns. A = [Q e] stands for [X y]: the Q of least squares, and its residuals at length 1.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct

from lmcli.core.types import Floats
from lmcli.data.dictionary import Dictionary
from lmcli.design.basis import Basis
from lmcli.design.frame import ModelFrame
from lmcli.design.level_sums import LevelAccumulator
from lmcli.design.recipe import Grouping
from lmcli.design.study import Study
from lmcli.errors import DataError, listed
from lmcli.estimators.mixed.elimination import CellProducts, LevelProducts
from lmcli.estimators.mixed.random_structure import Block, RandomStructure
from lmcli.estimators.solution import Solution
from lmcli.formula.random_terms import RandomTerm
from lmcli.frozen import Frozen


class ModelColumns(Frozen):
    basis: Basis
    # (basis, columns)
    matrix: Floats
    groupings: list[Grouping]
    widths: list[int]

    def values(self, frame: ModelFrame) -> Floats:
        """Times the roots of the weights."""
        values = self.basis.rows(frame).times(self.matrix)
        return values if frame.weights is None else values * np.sqrt(frame.weights)

    def parts(self, values: Floats) -> list[Floats]:
        """Each grouping's columns of Z, and then the rest."""
        return np.split(values, np.cumsum(self.widths, dtype=int))

    def sums(self, frame: ModelFrame) -> ColumnSums:
        *parts, a = self.parts(self.values(frame))
        z = dict(zip(self.groupings, parts))
        by_level = {grouping: _products(its, [*its, *a]) for grouping, its in z.items()}
        by_cell = {(g, h): _products(z[g], list(z[h])) for g, h in combinations(z, 2)}
        return ColumnSums(self, a @ a.T, LevelAccumulator.of(frame, by_level, by_cell))


def _products(left: Floats, right: Sequence[Floats]) -> list[Floats]:
    return [one * other for one in left for other in right]


class ColumnSums(Struct):
    columns: ModelColumns
    total: Floats
    accumulator: LevelAccumulator

    def merge(self, later: ColumnSums) -> ColumnSums:
        return ColumnSums(self.columns, self.total + later.total, self.accumulator.merge(later.accumulator))

    @property
    def levels(self) -> list[Dictionary]:
        return list(self.accumulator.total().levels.values())

    @property
    def products(self) -> LevelProducts:
        sums, groupings, widths = self.accumulator.total(), self.columns.groupings, self.columns.widths
        by_level = [sums.sums[each].reshape(q, q + len(self.total), -1) for each, q in zip(groupings, widths)]
        by_cell = {}
        for g, h in combinations(range(len(groupings)), 2):
            tables = sums.crossed[groupings[g], groupings[h]]
            cells, values = tables[0].tocoo(), np.array([table.data for table in tables])
            by_cell[g, h] = CellProducts(cells.row, cells.col, values.reshape(widths[g], widths[h], -1))
        return LevelProducts(self.total, by_level, by_cell)


class MixedDesign:
    """What is known of a model before its levels are: the columns of each random term, grouping by grouping."""

    def __init__(self, study: Study, solution: Solution) -> None:
        if solution.is_exact:
            raise DataError(
                "the fixed terms fit the response exactly, so there is no residual variance to model",
                "Use fewer terms, or fit them alone",
            )
        self.solution, terms = solution, solution.design.formula.random
        self._terms = {term: _columns_of(term, study, solution) for term in terms}
        by_grouping: dict[frozenset[str], list[RandomTerm]] = {}
        for term in terms:
            by_grouping.setdefault(frozenset(term.grouping), []).append(term)
        self._by_grouping = list(by_grouping.values())
        z = [np.hstack([self._terms[term].q_in_basis for term in its]) for its in self._by_grouping]
        matrix = np.column_stack([*z, solution.q_in_basis, solution.residual_in_basis / solution.rss**0.5])
        groupings = [its[0].grouping for its in self._by_grouping]
        self.columns = ModelColumns(solution.sums.basis, matrix, groupings, [its.shape[1] for its in z])

    def structure(self, levels: Sequence[Dictionary]) -> RandomStructure:
        blocks = {}
        for grouping, terms in enumerate(self._by_grouping):
            end = 0
            for term in terms:
                own, places = self._terms[term], slice(end, end := end + self._terms[term].rank)
                names, owners = own.design.names, [column.term for column in own.design.columns]
                blocks[term] = Block(term, names, owners, grouping, len(levels[grouping]), places, own.cov_factor)
        return RandomStructure([blocks[term] for term in self._terms])


def _columns_of(term: RandomTerm, study: Study, fixed: Solution) -> Solution:
    """The Q of a fit on them makes them orthonormal."""
    own = Solution.of(study.design(term.formula(fixed.design.formula.response), fixed.sums.basis), fixed.sums)
    if not own.kept.all():
        names = listed(name for name, is_kept in zip(own.design.names, own.kept) if not is_kept)
        raise DataError(f"in {term}, {names} is zero or depends on the columns before it", "Take it out of the term")
    return own

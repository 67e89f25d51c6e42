"""The points at which marginal means are taken: an average over the other factors' levels, at the covariates' means.

Crossed factors weigh every level alike. A factor that the formula nests in others, as route/drug does, weighs alike the
levels that it has within each of theirs.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product
from math import prod

import numpy as np

from lmcli import limits
from lmcli.core.types import Bools, Cell, Floats, Ints
from lmcli.design.design import Design
from lmcli.design.recipe import Grouping
from lmcli.errors import DataError
from lmcli.formula.arithmetic import evaluate
from lmcli.formula.learned import Learned
from lmcli.formula.syntax import label

# Factors that nesting ties together, and the weight of each combination of their levels.
Nest = tuple[Grouping, dict[Cell, float]]


class ReferenceGrid:
    """The cells of some factors, each averaged over the other factors. With no factors there is one cell."""

    def __init__(self, design: Design, factors: Grouping) -> None:
        self.design, self.factors, self._nests = design, factors, _nests(design)

    @cached_property
    def cells(self) -> list[Cell]:
        """The first factor varies fastest. A nested factor has only the levels that it has there."""
        parts = [self._own(nest) for nest in self._nests]
        choices = [{_picked(cell, nest[0], own) for cell in nest[1]} for nest, own in zip(self._nests, parts)]
        if prod(map(len, choices)) > limits.LEVELS:
            raise DataError(
                f"{':'.join(self.factors)} has more than the limit of {limits.LEVELS:,} cells", "Name fewer factors"
            )
        names = tuple(name for own in parts for name in own)
        ranks = [{level: at for at, level in enumerate(self.design.levels[name])} for name in self.factors]
        cells = (_picked(sum(choice, ()), names, self.factors) for choice in product(*choices))
        return sorted(cells, key=lambda cell: [rank[level] for rank, level in zip(ranks, cell)][::-1])

    def points(self, cells: Ints, columns: Mapping[str, Floats | float], learned: Learned) -> tuple[Floats, Floats]:
        """(basis, n): the average row of each of these cells, where each numeric column has one value or n of them.
        Then the offsets there. A variable such as I(a / b) may be given values of its own."""
        design, basis, recipe = self.design, self.design.basis, self.design.basis.recipe
        offsets = list(map(design.schema.position_of, design.formula.offsets))
        values = np.repeat(basis.centring.centres, len(cells), axis=1)
        transform = learned.transform()
        for at in (*range(design.schema.covariates), *offsets):
            node = recipe.variables[at]
            values[at] = (
                columns[label(node)] if label(node) in columns else evaluate(node, columns.__getitem__, transform)
            )
        dense = basis.centring.expand(recipe, values)
        points = np.zeros((len(basis), len(cells)))
        points[: len(dense)] = dense
        for grouping, monomials in recipe.groupings.items():
            starts, weights = np.array(list(basis.starts[grouping].values())), self._weights[grouping][:, cells]
            for at, monomial in enumerate(monomials):
                points[starts + at] = weights * dense[recipe.position[monomial]]
        return points, design.offset_in(values)

    def has_data(self, compared: Sequence[str] | None = None) -> Bools:
        """For each cell, whether all that it averages has rows; or all of it that tells apart these factors' levels."""
        tied = {name for names, _ in self._nests if compared is None or set(names) & set(compared) for name in names}
        has_data = np.ones(len(self.cells), dtype=bool)
        for grouping, weights in self._weights.items():
            if tied & set(grouping):
                has_data &= np.abs(weights.sum(axis=0) - 1) < 1e-9
        return has_data

    @cached_property
    def _weights(self) -> dict[Grouping, Floats]:
        """(its cells that have rows, our cells), for each grouping."""
        weights = {}
        for grouping, cells in self.design.basis.cells.items():
            shares = (self._shares(nest, grouping, cells) for nest in self._nests if set(nest[0]) & set(grouping))
            weights[grouping] = np.broadcast_to(prod(shares), (len(cells), len(self.cells)))
        return weights

    def _shares(self, nest: Nest, grouping: Grouping, cells: list[Cell]) -> Floats:
        """One nest's part in those weights. It has one column if the nest holds none of our factors."""
        (names, weights), own = nest, self._own(nest)
        shared = [name for name in grouping if name in names]
        rows: dict[Cell, int] = {}
        columns: dict[Cell, int] = {}
        at_rows = [rows.setdefault(_picked(cell, names, shared), len(rows)) for cell in weights]
        at_columns = [columns.setdefault(_picked(cell, names, own), len(columns)) for cell in weights]
        shares = np.zeros((len(rows), len(columns)))
        np.add.at(shares, (at_rows, at_columns), list(weights.values()))
        shares = (shares / shares.sum(axis=0))[[rows[_picked(cell, grouping, shared)] for cell in cells]]
        return shares[:, [columns[_picked(cell, self.factors, own)] for cell in self.cells]] if own else shares

    def _own(self, nest: Nest) -> list[str]:
        return [name for name in self.factors if name in nest[0]]


def _nests(design: Design) -> list[Nest]:
    groupings = design.basis.cells
    # A factor is nested in those that it never appears without, unless they never appear without it either.
    beside = {name: set.intersection(*(set(each) for each in groupings if name in each)) for name in design.levels}
    parents = {name: sorted(other for other in beside[name] if name not in beside[other]) for name in beside}
    nests: list[Nest] = []
    for name in sorted(parents, key=lambda name: len(parents[name])):
        within: dict[Cell, dict[str, None]] = defaultdict(dict)
        for grouping in (each for each in groupings if name in each):
            for cell in groupings[grouping]:
                within[_picked(cell, grouping, parents[name])][cell[grouping.index(name)]] = None
        names: Grouping = ()
        weights: dict[Cell, float] = {(): 1.0}
        for nest in [nest for nest in nests if set(nest[0]) & set(parents[name])]:
            nests.remove(nest)
            names, weights = names + nest[0], {a + b: u * v for a, u in weights.items() for b, v in nest[1].items()}
        finer: dict[Cell, float] = {}
        for cell, weight in weights.items():
            # Where the parents' cell is empty, any level keeps its weight, and so leaves the mean not estimable.
            levels = within.get(_picked(cell, names, parents[name])) or design.levels[name][:1]
            finer |= {(*cell, level): weight / len(levels) for level in levels}
        nests.append(((*names, name), finer))
    return nests


def _picked(cell: Cell, names: Grouping, wanted: Sequence[str]) -> Cell:
    return tuple(cell[names.index(name)] for name in wanted)

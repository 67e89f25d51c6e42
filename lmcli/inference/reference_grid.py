"""The points at which marginal means are taken: an average over the other factors' levels, at the covariates' means.

Crossed factors weigh every level alike. A factor that the formula nests in others, as route/drug does, weighs alike the
levels that it has within each of theirs.
"""

from collections import defaultdict

import numpy as np

from lmcli.core.types import Bools, Cell, Floats
from lmcli.design.cross_products import CrossProducts
from lmcli.design.design import Design
from lmcli.design.recipe import Grouping
from lmcli.formula.arithmetic import evaluate
from lmcli.formula.syntax import Name

# Factors that nesting ties together, and the weight of each combination of their levels.
Nest = tuple[Grouping, dict[Cell, float]]


def marginal_points(design: Design, sums: CrossProducts, factor: str) -> tuple[Floats, Bools, Bools]:
    """(basis, levels): each level's average row. Then whether every cell of that average has data, and whether every
    cell has that tells the level from the others."""
    basis, recipe, position = (
        design.basis,
        design.basis.recipe,
        {level: at for at, level in enumerate(design.levels[factor])},
    )
    covariates = recipe.variables[: design.schema.covariates]
    means = [[evaluate(node, lambda name: sums.totals[Name(name)] / sums.n)] for node in covariates]
    dense = basis.centring.expand(recipe, np.vstack([*means, basis.centring.centres[len(covariates) :]]))
    points = np.zeros((len(basis), len(position)))
    points[: len(dense)] = dense
    whole, comparable = np.ones((2, len(position)), dtype=bool)
    nests = _nests(design)
    for grouping, monomials in recipe.groupings.items():
        cells = list(basis.starts[grouping])
        weights = np.ones((len(cells), 1))
        for nest in nests:
            if set(nest[0]) & set(grouping):
                weights = weights * _shares(nest, grouping, cells, factor, position)
        starts = np.array(list(basis.starts[grouping].values()))
        for at, monomial in enumerate(monomials):
            points[starts + at] = weights * dense[recipe.position[monomial]]
        is_full = np.abs(weights.sum(axis=0) - 1) < 1e-9
        whole &= is_full
        comparable &= is_full | (weights.shape[1] == 1)
    return points, whole, comparable


def _shares(nest: Nest, grouping: Grouping, cells: list[Cell], factor: str, position: dict[str, int]) -> Floats:
    """The weight that a nest gives to each cell: (cells, levels) if it holds the factor, and else (cells, 1)."""
    names, weights = nest
    shared = [name for name in grouping if name in names]
    found: dict[Cell, int] = {}
    for levels in weights:
        found.setdefault(_picked(levels, names, shared), len(found))
    shares = np.zeros((len(found), len(position) if factor in names else 1))
    for levels, weight in weights.items():
        column = position[levels[names.index(factor)]] if factor in names else 0
        shares[found[_picked(levels, names, shared)], column] += weight
    shares /= shares.sum(axis=0)
    return shares[[found[_picked(cell, grouping, shared)] for cell in cells]]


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


def _picked(cell: Cell, names: Grouping, wanted: list[str]) -> Cell:
    return tuple(cell[names.index(name)] for name in wanted)

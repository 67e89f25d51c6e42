"""Welch's test that the means of one factor's levels are equal, when their variances may differ."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from lmcli.core.grouped_sums import GroupedSums
from lmcli.core.types import Cell, Floats, Unavailable
from lmcli.design.basis import Basis
from lmcli.design.frame import ModelFrame
from lmcli.design.study import Study
from lmcli.estimators.solution import Solution
from lmcli.inference.wald import FTest, Test


def welch_tests(study: Study, solutions: Mapping[Cell, Solution], factor: str) -> dict[Cell, Test]:
    """Of models of that factor alone. The levels' own variances take a pass."""
    if study.roles.weights:
        return dict.fromkeys(solutions, Unavailable("it has no weighted form"))
    work = {
        group: partial(_residual_sums, solution.sums.basis, solution.residual_in_basis, factor)
        for group, solution in solutions.items()
    }
    return {group: _welch(solutions[group], factor, sums) for group, sums in study.revisit(work).items()}


def _residual_sums(basis: Basis, residual_in_basis: Floats, factor: str, frame: ModelFrame) -> GroupedSums:
    """For each level: its rows, Σe and Σe²."""
    residuals, cells = basis.rows(frame).times(residual_in_basis), frame.cells((factor,))
    return GroupedSums(list(cells.keys), cells.totals(np.array([np.ones(len(frame)), residuals, residuals**2])))


def _welch(solution: Solution, factor: str, sums: GroupedSums) -> Test:
    counts, totals, squares = sums.sums.T
    squares = squares - totals**2 / counts
    if len(counts) < 2 or counts.min() < 2 or (squares <= solution.noise**2 * counts / solution.n).any():
        return Unavailable("it needs two or more groups, each of which varies")
    # These leave out the constant, which all the means share.
    means = solution.fitted_in_basis[[solution.sums.basis.starts[factor,][level] for level in sums.keys]]
    levels, precisions = len(counts), counts * (counts - 1) / squares
    shares = precisions / precisions.sum()
    imbalance = ((1 - shares) ** 2 / (counts - 1)).sum() / (levels**2 - 1)
    between = precisions @ (means - shares @ means) ** 2
    return FTest.of(float(between / (1 + 2 * (levels - 2) * imbalance)), levels - 1, float(1 / (3 * imbalance)))

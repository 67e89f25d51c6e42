"""Clustered covariances, of up to three ways.

The meat of one clustering is Σ ss', for the sum s of the scores in each cluster. For several, Cameron, Gelbach and
Miller's is the sum of theirs, less that of each pair's cells, plus that of the cells of all three.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np
from msgspec.structs import replace

from lmcli.core.types import Floats
from lmcli.data.dictionary import Dictionary
from lmcli.design.frame import ModelFrame
from lmcli.design.level_sums import LevelAccumulator, Pair
from lmcli.design.recipe import Grouping
from lmcli.errors import DataError
from lmcli.estimators.covariance import Sandwich
from lmcli.estimators.model import Regression
from lmcli.estimators.projection import ProjectedRows, RowProjector
from lmcli.estimators.rows import Rows
from lmcli.estimators.solution import Solution
from lmcli.frozen import Frozen

# Of the largest eigenvalue: one that is negative by less is rounding.
_NEGATIVE = 1e-10


class ClusterScores(Frozen):
    clusterings: tuple[Grouping, ...]
    accumulator: LevelAccumulator
    nesting: _Nesting

    @staticmethod
    def of(rows: Rows, clusterings: tuple[Grouping, ...], terms: Sequence[Grouping]) -> ClusterScores:
        """It also finds which of `terms` are nested in a clustering."""
        scores = rows.q.scaled(rows.weighted_residuals)
        accumulator = LevelAccumulator.of(
            rows.frame, dict.fromkeys(_inclusion_exclusion(clusterings), scores.dense), sparse=scores.sparse
        )
        return ClusterScores(clusterings, accumulator, _Nesting.of(rows.frame, terms, clusterings))

    def merge(self, later: ClusterScores) -> ClusterScores:
        return ClusterScores(
            self.clusterings, self.accumulator.merge(later.accumulator), self.nesting.merge(later.nesting)
        )

    def covariance(self, fit: Regression, projector: RowProjector) -> Sandwich:
        total, nested = self.accumulator.total(), self.nesting.terms
        clusters, fewest = min((len(total.levels[tuple(sorted(each))]), each) for each in self.clusterings)
        if clusters < 2:
            raise DataError(
                f"--cluster {':'.join(fewest)} has only one cluster in the rows used", "It needs two or more"
            )
        matrix = np.add.reduce(
            [
                sign * projector.meat_in_q(ProjectedRows(total.sums[cells], total.sparse.get(cells)).meat())
                for cells, sign in _inclusion_exclusion(self.clusterings).items()
            ]
        )
        # The effects of a nested term take nothing from the variation between clusters.
        df = fit.df_residual + fit.sums.absorbed_rank() - fit.sums.absorbed_rank(without=nested)
        matrix *= clusters / (clusters - 1) * (fit.n - 1) / df
        label = f"clustered by {' and '.join(map(':'.join, self.clusterings))}"
        return Sandwich(fit.residual_variance, clusters - 1, label, matrix, clusters=clusters, nested=nested)


def _inclusion_exclusion(clusterings: Sequence[Grouping]) -> dict[Grouping, int]:
    """How often the meat of each set of cells is added."""
    signs: dict[Grouping, int] = {}
    for size in range(1, len(clusterings) + 1):
        for chosen in combinations(clusterings, size):
            cells = tuple(sorted(set().union(*chosen)))
            signs[cells] = signs.get(cells, 0) - (-1) ** size
    return signs


def positive_semidefinite(sandwich: Sandwich, solution: Solution) -> Sandwich:
    """With the negative eigenvalues of the coefficients' covariance set to 0, if it has any."""
    values = np.linalg.eigvalsh(sandwich.meat)
    if values[0] >= -_NEGATIVE * values[-1]:
        return sandwich
    factor = solution.cov_factor[solution.kept]
    added = np.linalg.solve(factor, _negative_root(factor @ sandwich.meat @ factor.T))
    meat = sandwich.meat + added @ added.T
    # Where the coefficients differ widely in size, the smaller ones' eigenvalues were lost in rounding.
    missed = _negative_root(meat)
    return replace(sandwich, meat=meat + missed @ missed.T, was_indefinite=True)


def _negative_root(matrix: Floats) -> Floats:
    """U such that adding UU' takes the negative eigenvalues to 0."""
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(np.maximum(-values, 0))


class _Nesting(Frozen):
    """A term is nested in a clustering if none of its levels has rows in two clusters."""

    # By their names alone, as firm:year is in firm.
    known: tuple[Grouping, ...]
    # The cells of each term and clustering, for as long as no block has shown that it is not.
    possible: dict[Pair, LevelAccumulator]

    @staticmethod
    def of(frame: ModelFrame, terms: Sequence[Grouping], clusterings: Sequence[Grouping]) -> _Nesting:
        known = tuple(term for term in terms if any(set(each) <= set(term) for each in clusterings))
        possible = {}
        for pair in product((term for term in terms if term not in known), clusterings):
            (levels, codes), (_, clusters) = (Dictionary.of([frame.factors[name] for name in each]) for each in pair)
            cluster_of = np.empty(len(levels), dtype=np.intp)
            cluster_of[codes] = clusters
            if (cluster_of[codes] == clusters).all():
                possible[pair] = LevelAccumulator.of(frame, dict.fromkeys(pair, ()), {pair: [np.ones(len(frame))]})
        return _Nesting(known, possible)

    def merge(self, later: _Nesting) -> _Nesting:
        both = {
            pair: each.merge(later.possible[pair]) for pair, each in self.possible.items() if pair in later.possible
        }
        return _Nesting(self.known, both)

    @property
    def terms(self) -> tuple[Grouping, ...]:
        tables = {pair: accumulator.total().crossed[pair][0] for pair, accumulator in self.possible.items()}
        found = (term for (term, _), table in tables.items() if table.nnz == table.shape[0])
        return tuple(dict.fromkeys([*self.known, *found]))

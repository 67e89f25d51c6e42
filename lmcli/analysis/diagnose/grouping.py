"""Whether rows that share an ID are alike, from sums of their residuals e within each group.

Only the groups whose IDs have the smallest hashes are kept. That is a random sample of whole groups, which no block
size changes, and it bounds the memory where every row has an ID of its own.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lmcli.analysis.diagnose.curvature import CurvatureTerm
from lmcli.analysis.diagnose.measures import Measures
from lmcli.core.types import Floats, Ints
from lmcli.data import arrow
from lmcli.data.dictionary import Dictionary, hashed
from lmcli.design.frame import ModelFrame
from lmcli.frozen import Frozen

_MOST_GROUPS = 5_000
_MOST_SLOPES = 4
NO_GROUP = 0


def level_keys(frame: ModelFrame, grouping: Sequence[str]) -> Ints:
    if not len(frame):
        return np.zeros(0, dtype=np.uint64)
    dictionary, codes = Dictionary.of([frame.factors[name] for name in grouping])
    return hashed(dictionary.array, 0)[codes]


def group_keys(frame: ModelFrame, unit: str | None) -> Ints | None:
    """A hash of each row's unit or else its ID, or NO_GROUP where that is empty."""
    if unit:
        return level_keys(frame, (unit,))
    if not frame.block.texts:
        return None
    ids = frame.block.texts[0]
    return (hashed(ids, 0) * (np.diff(arrow.bytes_of(ids)[1]) > 0))[frame.rows]


def slope_terms(terms: Sequence[CurvatureTerm]) -> Sequence[CurvatureTerm]:
    """The covariates whose slopes may be found to differ by group."""
    return [term for term in terms if term.covariate == term.variable][:_MOST_SLOPES]


def _group_columns(root_weights: Floats, slopes: Sequence[CurvatureTerm], values: Floats) -> Floats:
    """Z: √w times the constant and each standardized covariate."""
    return np.array(
        [root_weights, *((values[each.position] - each.shift) / each.spread * root_weights for each in slopes)]
    )


class GroupSums(Frozen):
    slopes: Sequence[CurvatureTerm]
    # In ascending order. The last axis of each array runs over the groups.
    keys: Ints
    counts: Floats
    # (columns + 1, columns + 1, groups): among the columns of Z, and e.
    products: Floats

    @staticmethod
    def of(
        keys: Ints, measures: Measures, root_weights: Floats | None, slopes: Sequence[CurvatureTerm], values: Floats
    ) -> GroupSums:
        distinct = np.unique(keys[keys != NO_GROUP])[:_MOST_GROUPS]
        rows = np.flatnonzero((keys != NO_GROUP) & (keys <= distinct.max(initial=NO_GROUP)))
        weights = np.ones(len(rows)) if root_weights is None else root_weights[rows]
        columns = np.vstack(
            [_group_columns(weights, slopes, values[:, rows]), np.nan_to_num(measures.standardized[rows])]
        )
        return GroupSums(slopes, keys[rows], np.ones(len(rows)), columns[:, None] * columns)._by_key()

    def merge(self, later: GroupSums) -> GroupSums:
        keys, counts = np.r_[self.keys, later.keys], np.r_[self.counts, later.counts]
        return GroupSums(self.slopes, keys, counts, np.concatenate([self.products, later.products], axis=2))._by_key()

    def _by_key(self) -> GroupSums:
        order = self.keys.argsort(kind="stable")
        keys, starts = np.unique(self.keys[order], return_index=True)
        counts, products = (np.add.reduceat(each[..., order], starts, axis=-1) for each in (self.counts, self.products))
        return GroupSums(self.slopes, keys[:_MOST_GROUPS], counts[:_MOST_GROUPS], products[..., :_MOST_GROUPS])

    @property
    def rows_per_group(self) -> float:
        """The size of the group that the average row is in."""
        return float(self.counts @ self.counts / self.counts.sum())

    def error_inflation(self, correlation: float) -> float:
        """How many times as large the standard error of a term that is constant within groups should be."""
        return max(1 + (self.rows_per_group - 1) * correlation, 0) ** 0.5

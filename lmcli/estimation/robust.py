"""Sandwich covariances, from a second pass."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lmcli import limits
from lmcli.core.factors import Cells
from lmcli.core.grouped_sums import GroupedSums
from lmcli.core.types import Floats
from lmcli.errors import DataError
from lmcli.estimation.fit import Fit
from lmcli.estimation.inference import Covariance
from lmcli.estimation.rows import Features, Lens, Rows, Scatter
from lmcli.formula.spec import CovarianceSpec


@dataclass
class RowScores:
    """HC0 to HC3."""

    kind: str
    scatter: Scatter
    alone: Floats

    @staticmethod
    def of(rows: Rows, kind: str) -> RowScores:
        errors, alone = rows.errors, np.zeros(0, dtype=int)
        if kind in ("hc2", "hc3"):
            errors = np.nan_to_num(errors / (rows.slack if kind == "hc3" else np.sqrt(rows.slack)))
            alone = np.flatnonzero(rows.leverage == 1)
        return RowScores(kind, rows.features.scaled(errors).scatter(), rows.features.full(alone))

    def merge(self, later: RowScores) -> RowScores:
        return RowScores(self.kind, self.scatter.merge(later.scatter), np.hstack([self.alone, later.alone]))

    def covariance(self, fit: Fit, lens: Lens) -> Covariance:
        matrix = lens.scatter_in_q(self.scatter) * (fit.n / fit.df_residual if self.kind == "hc1" else 1)
        return Covariance(
            self.kind.upper(), fit.df_residual, matrix, lens.in_q(self.alone) if self.alone.size else None
        )


@dataclass
class ClusterScores:
    column: str
    # By cluster: its rows, then its dense scores.
    grouped: GroupedSums
    sparse: Any

    @staticmethod
    def of(rows: Rows, column: str) -> ClusterScores:
        levels, scores = rows.frame.factors[column], rows.features.scaled(rows.errors)
        labels, codes = list(levels.labels), levels.codes.astype(np.intp)
        if len(labels) > len(codes):
            present, codes = np.unique(codes, return_inverse=True)
            labels = [labels[code] for code in present]
        cells = Cells(labels, codes)
        sums = np.hstack([cells.totals(np.ones((1, len(codes)))), cells.totals(scores.dense)])
        return ClusterScores(column, GroupedSums(labels, sums), _added_up(scores.sparse, codes, len(labels)))

    def merge(self, later: ClusterScores) -> ClusterScores:
        places = self.grouped.add(later.grouped)
        clusters = len(self.grouped.keys)
        if clusters > limits.CLUSTERS:
            raise DataError(
                f"--cluster {self.column} has more than the limit of {limits.CLUSTERS:,} clusters",
                "With about one row in each, --se hc1 gives the same errors",
            )
        if self.sparse is not None:
            self.sparse.resize((clusters, self.sparse.shape[1]))
            self.sparse += _added_up(later.sparse, places, clusters)
        return self

    def covariance(self, fit: Fit, lens: Lens) -> Covariance:
        sums = self.grouped.sums
        clusters = int(np.count_nonzero(sums[:, 0]))
        if clusters < 2:
            raise DataError(f"--cluster {self.column} has only one cluster in the rows used", "It needs two or more")
        matrix = lens.scatter_in_q(Features(sums[:, 1:].T, self.sparse).scatter())
        matrix *= clusters / (clusters - 1) * (fit.n - 1) / fit.df_residual
        return Covariance(f"clustered by {self.column}", clusters - 1, matrix, clusters=clusters)


def _added_up(sparse: Any, targets: Any, count: int) -> Any:
    """Adds each row of a sparse matrix into its target row."""
    if sparse is None:
        return None
    entries = sparse.tocoo()
    return type(sparse)((entries.data, (targets[entries.row], entries.col)), shape=(count, sparse.shape[1]))


@dataclass
class LaggedScores:
    """Newey-West. The first and last scores are kept for the lags that cross from block to block."""

    lags: int
    total: Floats
    head: Floats
    tail: Floats

    @staticmethod
    def of(rows: Rows, lags: int) -> LaggedScores:
        scores = rows.features.scaled(rows.errors).full()
        return LaggedScores(lags, _bartlett(scores, lags), scores[:, :lags].copy(), _last(scores, lags))

    def merge(self, later: LaggedScores) -> LaggedScores:
        lags = self.lags
        seam = (
            _bartlett(np.hstack([self.tail, later.head]), lags)
            - _bartlett(self.tail, lags)
            - _bartlett(later.head, lags)
        )
        head, tail = (np.hstack([self.head, later.head])[:, :lags], _last(np.hstack([self.tail, later.tail]), lags))
        return LaggedScores(lags, self.total + later.total + seam, head, tail)

    def covariance(self, fit: Fit, lens: Lens) -> Covariance:
        matrix = lens.scatter_in_q(Scatter(self.total)) * fit.n / fit.df_residual
        return Covariance(
            f"Newey-West, {self.lags} lag{'s' * (self.lags != 1)}", fit.df_residual, matrix, lags=self.lags
        )


def _last(scores: Floats, count: int) -> Floats:
    return scores[:, max(scores.shape[1] - count, 0) :].copy()


def _bartlett(scores: Floats, lags: int) -> Floats:
    """Rows l apart share lags + 1 - l windows of lags + 1 rows, which is their Bartlett weight."""
    running = np.zeros((len(scores), scores.shape[1] + 2 * lags + 1))
    np.cumsum(scores, axis=1, out=running[:, lags + 1 : lags + 1 + scores.shape[1]])
    running[:, lags + 1 + scores.shape[1] :] = running[:, [lags + scores.shape[1]]]
    windows = running[:, lags + 1 :] - running[:, : -lags - 1]
    return windows @ windows.T / (lags + 1)


Scores = RowScores | ClusterScores | LaggedScores


def scorer(fit: Fit, errors: CovarianceSpec, cluster: str | None) -> Callable[[Rows], Scores] | None:
    """What a second pass must keep of each block, or None if the classical errors stand."""
    if errors.kind == "classical" or fit.is_exact or not fit.rank:
        return None
    if cluster:
        return partial(ClusterScores.of, column=cluster)
    if errors.kind != "hac":
        return partial(RowScores.of, kind=errors.kind)
    # Newey and West's rule of thumb.
    return partial(LaggedScores.of, lags=int(4 * (fit.n / 100) ** (2 / 9)) if errors.lags is None else errors.lags)

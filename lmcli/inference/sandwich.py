"""Robust covariances, from a pass over the rows' scores s = √w e q. docs/statistics.md has each kind's formula."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Protocol, Self

import numpy as np
from msgspec import Struct

from lmcli.core.outcomes import Outcomes
from lmcli.core.types import Cell, Floats, K
from lmcli.design.study import Study, Together
from lmcli.design.time.series import Series, revisit_in_order
from lmcli.estimators.covariance import Sandwich
from lmcli.estimators.model import FittedModel, HasScores, Regression
from lmcli.estimators.projection import Meat, RowProjector
from lmcli.estimators.rows import RowModel, Rows, one_minus
from lmcli.formula.spec import CovarianceSpec
from lmcli.inference.clusters import ClusterScores, positive_semidefinite


class RowScores(Struct):
    """HC0 to HC3."""

    kind: str
    meat: Meat
    # The rows of Q that have leverage 1, in columns.
    unit_leverage: Floats

    @staticmethod
    def of(rows: Rows, kind: str) -> RowScores:
        residuals, unit_leverage = rows.weighted_residuals, np.zeros(0, dtype=int)
        if kind in ("hc2", "hc3"):
            divisors = one_minus(rows.leverage)
            residuals = np.nan_to_num(residuals / (divisors if kind == "hc3" else np.sqrt(divisors)))
            unit_leverage = np.flatnonzero(rows.leverage == 1)
        return RowScores(kind, rows.q.scaled(residuals).meat(), rows.q.full(unit_leverage))

    def merge(self, later: RowScores) -> RowScores:
        return RowScores(self.kind, self.meat.merge(later.meat), np.hstack([self.unit_leverage, later.unit_leverage]))

    def covariance(self, fit: Regression, projector: RowProjector) -> Sandwich:
        matrix = projector.meat_in_q(self.meat) * (fit.n / fit.df_residual if self.kind == "hc1" else 1)
        unit_leverage = projector.in_q(self.unit_leverage) if self.unit_leverage.size else None
        return Sandwich(fit.residual_variance, fit.df_residual, self.kind.upper(), matrix, unit_leverage)


class LaggedScores(Struct):
    """Newey-West. The first and last scores are kept for the lags that cross from block to block.

    A stretch of a series needs neither, since it repeats the rows that its lags reach."""

    lags: int
    total: Floats
    head: Floats
    tail: Floats

    @staticmethod
    def of(rows: Rows, lags: int) -> LaggedScores:
        scores = rows.q.scaled(rows.weighted_residuals).full()
        if isinstance(series := rows.frame, Series):
            total = _bartlett_by_time(scores, series.gaps, lags)
            total -= _bartlett_by_time(scores[:, : series.repeated], series.gaps[: series.repeated], lags)
            return LaggedScores(lags, total, scores[:, :0].copy(), scores[:, :0].copy())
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

    def covariance(self, fit: Regression, projector: RowProjector) -> Sandwich:
        matrix = projector.meat_in_q(Meat(self.total)) * fit.n / fit.df_residual
        label = f"Newey-West, {self.lags} lag{'s' * (self.lags != 1)}"
        return Sandwich(fit.residual_variance, fit.df_residual, label, matrix, lags=self.lags)


def _last(scores: Floats, count: int) -> Floats:
    return scores[:, max(scores.shape[1] - count, 0) :].copy()


def _bartlett(scores: Floats, lags: int) -> Floats:
    """Rows l apart share lags + 1 - l windows of lags + 1 rows, which is their Bartlett weight."""
    running = np.zeros((len(scores), scores.shape[1] + 2 * lags + 1))
    np.cumsum(scores, axis=1, out=running[:, lags + 1 : lags + 1 + scores.shape[1]])
    running[:, lags + 1 + scores.shape[1] :] = running[:, [lags + scores.shape[1]]]
    windows = running[:, lags + 1 :] - running[:, : -lags - 1]
    return windows @ windows.T / (lags + 1)


def _bartlett_by_time(scores: Floats, gaps: Floats, lags: int) -> Floats:
    """The same with windows of lags + 1 periods. Their sums change only where a row enters or leaves."""
    enters = np.cumsum(np.minimum(gaps, lags + 1))
    leaves, running = enters + lags + 1, np.zeros((len(scores), len(gaps) + 1))
    np.cumsum(scores, axis=1, out=running[:, 1:])
    changes = np.union1d(enters, leaves)
    windows = running.take(enters.searchsorted(changes[:-1], "right"), axis=1)
    windows -= running.take(leaves.searchsorted(changes[:-1], "right"), axis=1)
    windows *= np.sqrt(np.diff(changes))
    return windows @ windows.T / (lags + 1)


class Scores(Protocol):
    """What a pass sums of the scores, for one kind of sandwich."""

    def merge(self, later: Self) -> Self: ...

    def covariance(self, fit: Regression, projector: RowProjector) -> Sandwich: ...


def with_sandwiches(study: Study, models: Outcomes[Sequence[FittedModel]]) -> Outcomes[Sequence[FittedModel]]:
    """The models with the robust errors that the user chose. One pass serves them all."""
    # An exact fit has no residuals to make a sandwich of.
    scored = {
        group: {
            at: (model.solution, model.row_model())
            for at, model in enumerate(its)
            if isinstance(model, HasScores) and model.solution.rank and not model.solution.is_exact
        }
        for group, its in models.done.items()
    }
    robust = sandwiches(study, scored)

    def finished(group: Cell, its: Sequence[FittedModel]) -> list[FittedModel]:
        found = robust(group)
        if len(study.roles.clusters) > 1:
            found = {at: positive_semidefinite(sandwich, its[at].solution) for at, sandwich in found.items()}
        return [
            model.with_covariance(found[at]) if at in found and isinstance(model, HasScores) else model
            for at, model in enumerate(its)
        ]

    return models.then(finished)


def sandwiches(
    study: Study, fits: Mapping[Cell, Mapping[K, tuple[Regression, RowModel]]]
) -> Callable[[Cell], dict[K, Sandwich]]:
    """Makes the pass. What it returns finishes one group's sandwiches, or raises that group's error."""
    work = {
        group: Together({key: rows.then(_scorer(study, fit)) for key, (fit, rows) in its.items()})
        for group, its in fits.items()
        if its
    }
    spec, every = study.spec.covariance, [fit for its in fits.values() for fit, _ in its.values()]
    # Newey-West scores are not kept sparse.
    width = max(len(fit.sums.basis) for fit in every) if work and spec.kind == "hac" else 0
    if work and spec.kind == "hac" and (study.roles.time or study.roles.unit):
        reach = max(_lags(fit, spec) for fit in every)
        study.clock.check_reach(reach, "--se hac")
        scores = revisit_in_order(study, work, reach, width)
    else:
        scores = study.revisit(work, width=width)
    return lambda group: {
        key: scores[group][key].covariance(fit, rows.projector) for key, (fit, rows) in fits.get(group, {}).items()
    }


def _scorer(study: Study, fit: Regression) -> Callable[[Rows], Scores]:
    spec = study.spec.covariance
    if spec.kind == "cluster":
        factors = [
            (parts[0],) for parts in study.schema.parts.values() if len(parts) == 1 and isinstance(parts[0], str)
        ]
        return partial(
            ClusterScores.of, clusterings=study.roles.clusters, terms=[*study.formulas[0].absorbed, *factors]
        )
    if spec.kind != "hac":
        return partial(RowScores.of, kind=spec.kind)
    return partial(LaggedScores.of, lags=_lags(fit, spec))


def _lags(fit: Regression, spec: CovarianceSpec) -> int:
    """By default, Newey and West's rule of thumb."""
    return int(4 * (fit.n / 100) ** (2 / 9)) if spec.lags is None else spec.lags

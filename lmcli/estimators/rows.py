"""Rows of data beside a finished fit: their residuals, their rows of Q and their leverage."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from lmcli.core.types import Floats
from lmcli.design.frame import ModelFrame
from lmcli.estimators.projection import ProjectedRows, RowProjector
from lmcli.estimators.solution import Solution
from lmcli.frozen import Frozen

T = TypeVar("T")

# Leverage is computed to about 1e-14, so a row this near to 1 has no residual left to measure.
UNIT_LEVERAGE = 1 - 1e-10


class RowModel(Frozen):
    """All of a fit that a later pass needs, small enough to send to a worker."""

    projector: RowProjector
    residual_in_basis: Floats

    @staticmethod
    def of(solution: Solution, q_in_basis: Floats | None = None) -> RowModel:
        q_in_basis = solution.q_in_basis if q_in_basis is None else q_in_basis
        return RowModel(RowProjector(solution.sums.basis, q_in_basis), solution.residual_in_basis)

    def rows(self, frame: ModelFrame) -> Rows:
        return Rows(self, frame)

    def then(self, summarize: Callable[[Rows], T]) -> Callable[[ModelFrame], T]:
        """Work for `Study.revisit`."""
        return partial(self._summarized, summarize)

    def _summarized(self, summarize: Callable[[Rows], T], frame: ModelFrame) -> T:
        return summarize(self.rows(frame))


class Rows:
    # What any random effects add to the fitted values.
    level_effects: Floats | float = 0.0

    def __init__(self, model: RowModel, frame: ModelFrame) -> None:
        self.frame, self.projector = frame, model.projector
        self.in_basis = model.projector.basis.rows(frame)
        self.residuals = self.in_basis.times(model.residual_in_basis)
        self.root_weights = None if frame.weights is None else np.sqrt(frame.weights)

    def weighted(self, values: Floats) -> Floats:
        return values if self.root_weights is None else values * self.root_weights

    @cached_property
    def weighted_residuals(self) -> Floats:
        """√w e: these have equal variance."""
        return self.weighted(self.residuals)

    @cached_property
    def unweighted_q(self) -> ProjectedRows:
        return self.projector.project(self.in_basis)

    @cached_property
    def q(self) -> ProjectedRows:
        return self.unweighted_q if self.root_weights is None else self.unweighted_q.scaled(self.root_weights)

    @cached_property
    def unweighted_leverage(self) -> Floats:
        """x'(X'WX)⁻¹x"""
        return self.projector.squared_lengths(self.in_basis, self.unweighted_q)

    @cached_property
    def leverage(self) -> Floats:
        return rounded_to_one(self.weighted(self.weighted(self.unweighted_leverage + self.in_basis.absorbed_leverage)))

    @property
    def coefficient_leverage(self) -> Floats:
        """The part of it that does not work through random effects."""
        return self.leverage


def rounded_to_one(leverage: Floats) -> Floats:
    return np.where(leverage > UNIT_LEVERAGE, 1.0, leverage)


def one_minus(leverage: Floats) -> Floats:
    """1 - h, or NaN for a row of leverage 1."""
    return np.where(leverage < 1, 1 - leverage, np.nan)

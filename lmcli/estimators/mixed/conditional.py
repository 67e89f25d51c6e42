"""Every row beside a fit that has variance parameters, which are taken as known.

After whitening, a mixed model is least squares with a penalty. A row has the conditional residual e, a row q of V⁻¹Q,
and the leverage h = q'q + z'Σz. Deleting it lowers the effects by q e/(1 - h), and the rss by e²/(1 - h), as ever.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lmcli.core.types import Floats, Ints
from lmcli.data.dictionary import Dictionary
from lmcli.design.frame import ModelFrame
from lmcli.estimators.mixed.held_rows import HeldRows
from lmcli.estimators.projection import ProjectedRows, RowProjector
from lmcli.estimators.rows import RowModel, Rows, rounded_to_one

if TYPE_CHECKING:
    from lmcli.estimators.mixed.model import MixedModel


class ConditionalRows:
    def __init__(self, model: MixedModel, held: HeldRows) -> None:
        self._model, self.held, values = model, held, held.columns.values
        # Another pass may have met the levels in another order.
        codes = [
            Dictionary.union([own, found])[1][1][its]
            for own, found, its in zip(model.levels, held.levels, held.columns.codes)
        ]
        self.residuals = model.conditional(values, codes)[0][-1] / held.root_weights
        columns, self._z = model.conditional(self._whitened(values), codes)
        self.q, self.whitened_residuals = columns[:-1], columns[-1]
        self.leverage = rounded_to_one(self.hat(slice(None)))

    def _whitened(self, values: Floats) -> Floats:
        errors, theta = self._model.deviance.errors, self._model.deviance.split(self._model.point.theta)[0]
        return errors.whitened(theta, values)[0] if errors else values

    def hat(self, rows: Ints | slice, others: Ints | None = None) -> Floats:
        """Entries of the hat matrix: on its diagonal, or between pairs of rows."""
        entries = np.einsum("ij,ij->j", self.q[:, rows], self.q[:, rows if others is None else others])
        if self._z is None:
            return entries
        return entries + self._model.random_effects.covariances(
            self._z[rows], None if others is None else self._z[others]
        )

    @property
    def plain_q(self) -> Floats:
        """The columns of X, made orthonormal under the weights, but without them."""
        return self._model.columns.parts(self.held.columns.values)[-1][:-1] / self.held.root_weights

    @property
    def marginal_residuals(self) -> Floats:
        return (
            self._model.from_ols[:, -1]
            @ self._model.columns.parts(self.held.columns.values)[-1]
            / self.held.root_weights
        )

    def products(self, columns: Floats) -> tuple[Floats, Floats, Floats]:
        """Under V⁻¹, of some more columns: with Q, with the residuals, and with themselves."""
        columns = self._whitened(columns * self.held.root_weights)
        own = columns @ columns.T
        if self._z is not None:
            by_level = self._z.T @ columns.T
            own -= by_level.T @ self._model.random_effects.modes_of(by_level)
        return self.q @ columns.T, columns @ self.whitened_residuals, own

    def row_model(self) -> RowModel:
        solution, held = self._model.solution, self.held
        # A file may be named twice.
        places, firsts = np.unique(held.places, return_index=True)
        table = np.vstack([self.residuals, self.whitened_residuals, self.leverage, self.q])[:, held.positions[firsts]]
        projector = RowProjector(solution.sums.basis, solution.q_in_basis, sparse=False)
        return _Lookup(projector, solution.residual_in_basis, held.collector.places, places, table)


@dataclass(frozen=True)
class _Lookup(RowModel):
    places_of: Callable[[ModelFrame], Ints]
    places: Ints
    table: Floats

    def rows(self, frame: ModelFrame) -> Rows:
        return _FoundRows(self, frame)


class _FoundRows(Rows):
    def __init__(self, model: _Lookup, frame: ModelFrame) -> None:
        super().__init__(model, frame)
        found = model.table[:, model.places.searchsorted(model.places_of(frame))]
        self.level_effects = self.residuals - found[0]
        self.residuals, self.weighted_residuals, self.leverage = found[:3]
        self.q = ProjectedRows(found[3:])

    @cached_property
    def coefficient_leverage(self) -> Floats:
        return np.einsum("ij,ij->j", self.q.dense, self.q.dense)

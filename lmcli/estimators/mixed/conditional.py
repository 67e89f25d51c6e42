"""Every row beside a fit that has variance parameters, which are taken as known.

After whitening, a mixed model is least squares with a penalty. A row has the conditional residual e, a row q of V⁻¹Q,
and the leverage h = q'q + z'Σz. Deleting it lowers the effects by q e/(1 - h), and the rss by e²/(1 - h), as ever.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lmcli.core.types import Floats, Ints
from lmcli.data.passes.scratch import Kept
from lmcli.design.frame import ModelFrame
from lmcli.estimators.mixed.held_rows import HeldRows, Stretch, places_of, with_previous
from lmcli.estimators.projection import ProjectedRows, RowProjector
from lmcli.estimators.rows import RowModel, Rows, rounded_to_one
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from lmcli.estimators.mixed.model import MixedModel

# The rows of a stretch's table. Those of q follow.
_RESIDUAL, _WHITENED, _LEVERAGE, _Q = range(4)


class ConditionalRows:
    def __init__(self, model: MixedModel, held: HeldRows) -> None:
        self._model, self.held = model, held
        whitened = self._whitened(held.values)
        self._tables = held.scratch.spool(map(self._table, held.stretches, whitened, held.random_codes))

    def _table(self, stretch: Stretch, whitened: Floats, codes: list[Ints]) -> Floats:
        columns, z = self._model.conditional(whitened, codes)
        plain = self._model.conditional(stretch.values, codes)[0] if self._model.deviance.errors else columns
        leverage = rounded_to_one(self._hat(columns[:-1], z))
        return np.vstack([plain[-1] / stretch.root_weights, columns[-1], leverage, columns[:-1]])

    def _whitened(self, stretches: Iterable[Floats]) -> Iterable[Floats]:
        errors, theta = self._model.deviance.errors, self._model.deviance.split(self._model.point.theta)[0]
        return (values for values, _ in errors.whitened(theta, stretches)) if errors else stretches

    def _z(self, whitened: Floats, codes: Iterable[Ints]) -> csr_array | None:
        *z, _ = self._model.columns.parts(whitened)
        return self._model.random_effects.rows(z, list(codes)) if z else None

    def _hat(
        self, q: Floats, z: csr_array | None, other_q: Floats | None = None, other_z: csr_array | None = None
    ) -> Floats:
        """Entries of the hat matrix: on its diagonal, or between pairs of rows."""
        entries = np.einsum("ij,ij->j", q, q if other_q is None else other_q)
        return entries if z is None else entries + self._model.random_effects.covariances(z, other_z)

    @property
    def residuals_and_leverage(self) -> Iterator[Floats]:
        """Two rows for each stretch. The residuals are whitened."""
        return (table[_WHITENED:_Q] for table in self._tables)

    def neighbours(self) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Of consecutive rows of one unit: the earlier's residuals and leverage, the later's, and their h[i, j]."""
        held = self.held
        for (unit, last_unit), (table, last_table), (values, last_values), (codes, last_codes) in zip(
            with_previous((stretch.units for stretch in held.stretches), first=-1),
            with_previous(self._tables),
            with_previous(self._whitened(held.values)),
            with_previous(np.array(its, dtype=int).reshape(-1, n) for its, n in zip(held.random_codes, held.sizes)),
        ):
            shared = self._hat(last_table[_Q:], self._z(last_values, last_codes), table[_Q:], self._z(values, codes))
            follows = unit == last_unit
            yield last_table[_WHITENED:_Q, follows], table[_WHITENED:_Q, follows], shared[follows]

    def plain_q(self, stretch: Stretch) -> Floats:
        """The columns of X, made orthonormal under the weights, but without them."""
        return self._model.columns.parts(stretch.values)[-1][:-1] / stretch.root_weights

    def marginal_residuals(self, stretch: Stretch) -> Floats:
        return self._model.from_ols[:, -1] @ self._model.columns.parts(stretch.values)[-1] / stretch.root_weights

    def products(self, columns: Iterable[Floats]) -> tuple[Floats, Floats, Floats]:
        """Under V⁻¹, of some more columns: with Q, with the residuals, and with themselves."""
        held, totals = self.held, None
        weighted = self._whitened(its * stretch.root_weights for its, stretch in zip(columns, held.stretches))
        for its, table, values, codes in zip(weighted, self._tables, self._whitened(held.values), held.random_codes):
            z = self._z(values, codes)
            sums = [table[_Q:] @ its.T, its @ table[_WHITENED], its @ its.T, *([] if z is None else [z.T @ its.T])]
            totals = [np.add(total, more, out=total) for total, more in zip(totals, sums)] if totals else sums
        assert totals
        by_q, by_e, own, *by_level = totals
        return by_q, by_e, own - sum(each.T @ self._model.random_effects.modes_of(each) for each in by_level)

    def row_model(self, files: list[str]) -> RowModel:
        solution, sorted_tables = self._model.solution, []
        for stretch, table in zip(self.held.stretches, self._tables.pieces):
            places = stretch.places[order := stretch.places.argsort(kind="stable")]
            sorted_tables.append(_Sorted(places[0], places[-1], self.held.scratch.keep((places, order)), table))
        projector = RowProjector(solution.sums.basis, solution.q_in_basis, sparse=False)
        return _Lookup(projector, solution.residual_in_basis, files, len(table()), sorted_tables)


class _Sorted(Frozen):
    """A stretch's first and last places; all of them, rising, with each one's position; and its table."""

    first: int
    last: int
    index: Kept[tuple[Ints, Ints]]
    table: Kept[Floats]


class _Lookup(RowModel):
    files: list[str]
    height: int
    stretches: list[_Sorted]

    def rows(self, frame: ModelFrame) -> Rows:
        wanted = places_of(self.files, frame)
        found = np.full((self.height, len(wanted)), np.nan)
        for stretch in self.stretches:
            if len(wanted) and stretch.first <= wanted[-1] and wanted[0] <= stretch.last:
                places, positions = stretch.index()
                own = slice(*places.searchsorted([wanted[0], wanted[-1] + 1]))
                found[:, wanted.searchsorted(places[own])] = stretch.table()[:, positions[own]]
        return _FoundRows(self, frame, found)


class _FoundRows(Rows):
    def __init__(self, model: RowModel, frame: ModelFrame, table: Floats) -> None:
        super().__init__(model, frame)
        self.level_effects = self.residuals - table[_RESIDUAL]
        self.residuals, self.weighted_residuals, self.leverage = table[:_Q]
        self.q = ProjectedRows(table[_Q:])

    @cached_property
    def coefficient_leverage(self) -> Floats:
        return np.einsum("ij,ij->j", self.q.dense, self.q.dense)

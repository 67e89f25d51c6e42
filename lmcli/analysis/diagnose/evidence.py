"""The second pass of `diagnose`: the sums that its tests need, the notable rows, and a bounded sample."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from lmcli.analysis.diagnose.curvature import curvature_terms
from lmcli.analysis.diagnose.grouping import GroupSums, group_keys, level_keys, slope_terms
from lmcli.analysis.diagnose.measures import Measures, ResidualScale
from lmcli.analysis.diagnose.residual_sums import ResidualSums
from lmcli.analysis.diagnose.row_set import RowSet, notable
from lmcli.core.types import Floats, Ints
from lmcli.data import arrow
from lmcli.design.study import Study
from lmcli.estimators.rows import Rows
from lmcli.estimators.solution import Solution
from lmcli.frozen import Frozen
from lmcli.inference.sandwich import RowScores

SAMPLE_ROWS = 5_000


class Evidence(Frozen):
    scale: ResidualScale
    # How many influential rows the user wants listed.
    top: int
    sums: ResidualSums
    # HC1 stands in where there is no leverage.
    hc3: RowScores
    groups: GroupSums | None
    # Each input's least value.
    least: Floats
    notable: RowSet
    sampled: list[RowSet]

    def merge(self, later: Evidence) -> Evidence:
        candidates = RowSet.joined([self.notable, later.notable])
        return replace(
            self,
            sums=self.sums.merge(later.sums),
            hc3=self.hc3.merge(later.hc3),
            groups=self.groups and later.groups and self.groups.merge(later.groups),
            least=np.minimum(self.least, later.least),
            notable=candidates[notable(candidates.measures(self.scale), self.top)],
            sampled=self.sampled + later.sampled,
        )


class EvidencePass:
    """Takes the evidence from a block. It holds no more of the fit than a worker needs."""

    def __init__(self, study: Study, solution: Solution, top: int, ordered: bool = False) -> None:
        total_weight = solution.sums.total_weight
        self._scale, self._top, self._ordered = ResidualScale.of(solution), top, ordered
        formula = solution.design.formula
        self._unit = study.roles.unit
        self._groupings = [*(term.grouping for term in formula.random), *formula.absorbed]
        self._seeds = {file.input.name: at for at, file in enumerate(study.data.files)}
        self._curvature_terms = curvature_terms(solution)
        self._share_sampled = SAMPLE_ROWS / solution.n
        self._fitted_sd = (
            (solution.explained / total_weight) ** 0.5 if solution.explained > solution.noise**2 else np.inf
        )
        self._fitted_mean = 0.0
        if solution.constant is not None:
            self._fitted_mean = float(solution.constant @ solution.effects) / total_weight**0.5
        self._centred_fitted_in_basis = solution.fitted_in_basis.copy()
        self._centred_fitted_in_basis[0] -= self._fitted_mean

    def __call__(self, rows: Rows) -> Evidence:
        measures, values = (
            Measures(self._scale, rows.weighted_residuals, rows.leverage, rows.coefficient_leverage),
            rows.frame.values,
        )
        centred = self.centred_fitted(rows)
        standardized, fitted = centred / self._fitted_sd, centred + self._fitted_mean + rows.level_effects
        inputs = rows.frame.block.numbers
        keys, slopes = group_keys(rows.frame, self._unit), slope_terms(self._curvature_terms)
        return Evidence(
            scale=self._scale,
            top=self._top,
            sums=ResidualSums.of(rows, measures, self._curvature_terms, values, standardized, self._ordered),
            hc3=RowScores.of(rows, "hc3" if self._scale.has_leverage else "hc1"),
            groups=None if keys is None else GroupSums.of(keys, measures, rows.root_weights, slopes, values),
            least=(inputs if len(rows.frame) == inputs.shape[1] else inputs[:, rows.frame.rows]).min(axis=1),
            notable=self._row_set(rows, fitted, keys, notable(measures, self._top), with_q=True),
            sampled=[
                self._row_set(rows, fitted, keys, rows.frame.sampled(self._share_sampled, self._seeds), with_q=False)
            ],
        )

    def centred_fitted(self, rows: Rows) -> Floats:
        return rows.in_basis.times(self._centred_fitted_in_basis)

    def _row_set(self, rows: Rows, fitted: Floats, keys: Ints | None, index: Ints, with_q: bool) -> RowSet:
        frame, block, in_block = rows.frame, rows.frame.block, rows.frame.rows[index]
        ids = [arrow.text_at(block.texts[0], row).strip() for row in in_block] if block.texts else [""] * len(index)
        factors = [frame.factors[name] for name in rows.projector.basis.recipe.factors]
        labels = [np.array(factor.labels, dtype=object)[factor.codes[index]] for factor in factors]
        return RowSet(
            files=np.full(len(index), block.file.input.name, dtype=object),
            lines=block.lines[in_block],
            ids=np.array(ids, dtype=object),
            group_keys=np.zeros(len(index), dtype=np.uint64) if keys is None else keys[index],
            level_keys=np.array([level_keys(frame[index], each) for each in self._groupings], dtype=np.uint64).reshape(
                len(self._groupings), len(index)
            ),
            residuals=rows.residuals[index],
            weighted_residuals=np.where(rows.leverage[index] < 1, rows.weighted_residuals[index], 0),
            leverage=rows.leverage[index],
            coefficient_leverage=rows.coefficient_leverage[index],
            fitted=fitted[index],
            root_weights=np.ones(len(index)) if rows.root_weights is None else rows.root_weights[index],
            numbers=block.numbers[:, in_block],
            values=frame.values[:, index],
            labels=np.array(labels, dtype=object).reshape(len(factors), len(index)),
            q=rows.q.full(index) if with_q else np.zeros((0, len(index))),
        )

"""From least-squares solutions to models with variance parameters: one more pass over the rows, and then a search."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from msgspec.structs import replace

from lmcli import limits
from lmcli.core.outcomes import Outcomes
from lmcli.core.types import Cell, Listed
from lmcli.data.dictionary import Dictionary
from lmcli.data.passes.scratch import Scratch
from lmcli.design.frame import ModelFrame
from lmcli.design.study import Study, Together
from lmcli.errors import DataError
from lmcli.estimators.mixed.columns import ColumnSums, MixedDesign
from lmcli.estimators.mixed.deviance import Deviance
from lmcli.estimators.mixed.elimination import LevelProducts
from lmcli.estimators.mixed.error_setup import ErrorSetup
from lmcli.estimators.mixed.errors import ErrorStructure
from lmcli.estimators.mixed.held_rows import Holding, Part, mean_and_sd
from lmcli.estimators.mixed.identification import check_groupings
from lmcli.estimators.mixed.model import MixedModel
from lmcli.estimators.mixed.optimum import optimum
from lmcli.estimators.mixed.parameters import Theta
from lmcli.estimators.model import FittedModel
from lmcli.estimators.ols import OLS
from lmcli.estimators.solution import Solution
from lmcli.frozen import Frozen

_MOST_REWEIGHTINGS = 100


def mixed(study: Study, solutions: Outcomes[Sequence[Solution]], method: str) -> Outcomes[Sequence[FittedModel]]:
    fitter = _Fitter(study, method)
    mixed_designs = solutions.then(
        lambda _, its: {
            at: MixedDesign(study, each) for at, each in enumerate(its) if each.design.formula.has_variances
        }
    )
    work = {
        group: Together({at: fitter.work(each) for at, each in its.items()})
        for group, its in mixed_designs.done.items()
    }
    width = max(each.columns.matrix.shape[1] for its in mixed_designs.done.values() for each in its.values())
    holding = fitter.holding(width)
    found = holding.revisit(study, work)

    def fitted(group: Cell, its: dict[int, MixedDesign]) -> list[FittedModel]:
        return [
            fitter.fit(its[at], found[group].pop(at), holding) if at in its else OLS.of(solution, method)
            for at, solution in enumerate(solutions.done[group])
        ]

    return mixed_designs.then(fitted)


class _Fitter(Frozen):
    study: Study
    method: str

    @cached_property
    def _setup(self) -> ErrorSetup | None:
        terms = self.study.formulas[0].errors
        return ErrorSetup(self.study, terms) if terms else None

    def holding(self, width: int) -> Holding:
        return self._setup.holding(width) if self._setup else Holding(width, by_clock=False)

    def work(self, mixed_design: MixedDesign) -> Callable[[ModelFrame], ColumnSums | Listed[Part]]:
        """Independent errors of one variance need only sums. Others need the rows."""
        response = mixed_design.solution.design.formula.response
        return self._setup.collector(mixed_design.columns, response) if self._setup else mixed_design.columns.sums

    def fit(self, mixed_design: MixedDesign, found: ColumnSums | Listed[Part], holding: Holding) -> MixedModel:
        if isinstance(found, ColumnSums):
            return self._searched(mixed_design, found.levels, found.products)
        assert self._setup
        columns, response = mixed_design.columns, mixed_design.solution.design.formula.response
        rows = self._setup.collector(columns, response).held(found, holding)
        levels = [rows.levels[grouping] for grouping in columns.groupings]
        model = self._searched(mixed_design, levels, self._setup.structure(rows, mixed_design))
        return self._reweighted(mixed_design, model, self._setup) if self._setup.terms.of_fitted else model

    def _reweighted(self, mixed_design: MixedDesign, model: MixedModel, setup: ErrorSetup) -> MixedModel:
        """Each fit's values are the covariate of the next one's power."""
        errors, before = model.deviance.errors, None
        assert errors
        rows = errors.rows
        for _ in range(_MOST_REWEIGHTINGS):
            # One of its own, so that the disk holds only the last two rounds.
            scratch = Scratch()
            residuals = scratch.spool(
                model.conditional(stretch.values, codes)[0][-1] / stretch.root_weights
                for stretch, codes in zip(rows.stretches, rows.random_codes)
            )
            change = max(np.abs(now - last).max() for now, last in zip(residuals, before)) if before else np.inf
            if change <= 1e-7 * mean_and_sd(residuals)[1]:
                return model
            fitted = (stretch.variables[0] - its for stretch, its in zip(rows.stretches, residuals))
            errors, before = replace(errors, variance=setup.power(rows, fitted, scratch)), residuals
            model = self._searched(mixed_design, model.levels, errors, model.point.theta)
        raise DataError(
            "--variance fitted does not settle: the fitted values and their weights keep changing each other",
            "That is common where fitted values lie near 0. Give --variance a column, or transform the response",
        )

    def _searched(
        self,
        mixed_design: MixedDesign,
        levels: list[Dictionary],
        source: LevelProducts | ErrorStructure,
        start: Theta | None = None,
    ) -> MixedModel:
        solution, random = mixed_design.solution, mixed_design.structure(levels)
        if levels and not start:
            products = source if isinstance(source, LevelProducts) else source.products(source.start)[0]
            check_groupings(mixed_design.columns.groupings, products, solution.n)
        progress = partial(self.study.data.source.progress, "Estimating variances", None)
        deviance = Deviance(source, random, solution.n, self.method == "reml", progress)
        starts = [start] if start else deviance.starts
        if (size := sum(block.size for block in starts[0])) > limits.VARIANCE_PARAMETERS:
            raise DataError(
                f"the model has {size:,} variances and covariances, past the limit of {limits.VARIANCE_PARAMETERS}",
                "Use fewer random slopes, or fewer levels in --variance",
            )
        subjects = [part.label for part in deviance.errors.parts] if deviance.errors else []
        subjects += [str(block.term) for block in random.blocks for _ in range(block.parameters)]
        best = optimum(deviance, starts, subjects)
        return MixedModel(solution, self.method, mixed_design.columns, levels, deviance, *best)

"""From least-squares solutions to mixed models: one more pass over the rows, and then a search on its sums."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lmcli.core.outcomes import Outcomes
from lmcli.core.types import Cell
from lmcli.design.study import Study, Together
from lmcli.errors import DataError
from lmcli.estimators.mixed.columns import Layout, Sums
from lmcli.estimators.mixed.criterion import Deviance
from lmcli.estimators.mixed.identification import check_groupings
from lmcli.estimators.mixed.model import MixedModel
from lmcli.estimators.mixed.optimum import optimum
from lmcli.estimators.model import FittedModel
from lmcli.estimators.ols import OLS
from lmcli.estimators.solution import Solution

VARIANCE_PARAMETERS = 250


def mixed(study: Study, solutions: Outcomes[Sequence[Solution]], method: str) -> Outcomes[Sequence[FittedModel]]:
    layouts = solutions.then(
        lambda _, its: {at: _layout(study, each) for at, each in enumerate(its) if each.design.formula.random}
    )
    work = {group: Together({at: each.columns.sums for at, each in its.items()}) for group, its in layouts.done.items()}
    width = max(each.columns.matrix.shape[1] for its in layouts.done.values() for each in its.values())
    sums = study.revisit(work, width=width)

    def fitted(group: Cell, its: dict[int, Layout]) -> list[FittedModel]:
        return [
            _fit(study, its[at], sums[group].pop(at), method) if at in its else OLS.of(solution, method)
            for at, solution in enumerate(solutions.done[group])
        ]

    return layouts.then(fitted)


def _layout(study: Study, solution: Solution) -> Layout:
    if solution.is_exact:
        raise DataError(
            "the fixed terms fit the response exactly, so there is no residual variance to divide up",
            "Use fewer terms, or leave out the random ones",
        )
    return Layout(study, solution)


def _fit(study: Study, layout: Layout, sums: Sums, method: str) -> MixedModel:
    solution, products, random = layout.solution, sums.products, layout.structure(sums.levels)
    check_groupings(layout.columns.groupings, products, solution.n)
    progress = partial(study.data.source.progress, "Estimating variances", None)
    deviance = Deviance(products, random, solution.n, method == "reml", progress)
    subjects = [str(block.term) for block in random.blocks for _ in range(block.parameters)]
    starts = deviance.starts
    if (size := sum(block.size for block in starts[0])) > VARIANCE_PARAMETERS:
        raise DataError(
            f"the model has {size:,} variances and covariances, past the limit of {VARIANCE_PARAMETERS}",
            "Use fewer random slopes, or || for slopes that do not correlate",
        )
    return MixedModel(solution, method, layout.columns, sums.levels, deviance, *optimum(deviance, starts, subjects))

"""What `anova` works out."""

from __future__ import annotations

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmcli import limits
from lmcli.analysis.fitting import fit_models
from lmcli.analysis.warnings import about_model, about_tests
from lmcli.core.outcomes import Outcomes
from lmcli.core.types import Cell, Unavailable
from lmcli.design.coding import Coding
from lmcli.design.extras import Extras
from lmcli.design.study import Study
from lmcli.errors import DataError, Notice, listed, quoted
from lmcli.estimators.model import FittedModel, HasSumsOfSquares
from lmcli.estimators.solver import solve
from lmcli.formula.syntax import Name
from lmcli.formula.terms import Term
from lmcli.inference.means import Means, marginal_means
from lmcli.inference.terms import type_1, type_2, type_3
from lmcli.inference.wald import Test, overall_test, wald
from lmcli.inference.welch import welch_tests

EXTRAS = Extras(for_anova=True)
_HYPOTHESES = {1: type_1, 2: type_2, 3: type_3}


@dataclass(frozen=True)
class TermRow:
    term: Term
    df: int | None
    test: Test
    # These are NaN for a model that has no sums of squares.
    sum_of_squares: float = math.nan
    partial_eta_squared: float = math.nan
    eta_squared: float = math.nan

    @property
    def mean_square(self) -> float:
        return self.sum_of_squares / (self.df or 1)


@dataclass(frozen=True)
class Anova:
    model: FittedModel
    kind: int
    overall: Test
    rows: list[TermRow]
    means: Means | None
    welch: Test | None
    notices: list[Notice]


def anova(study: Study, kind: int, means_of: str | None) -> Outcomes[Anova]:
    formula = study.formulas[0]
    lone = study.schema.one_way_factor(formula)
    factor = _factor(study, means_of) if means_of else lone
    codings = [Coding.TREATMENT]
    if kind == 3 and (not formula.intercept or any(len(term.parts) > 1 for term in formula.terms)):
        codings.append(Coding.SUM_TO_ZERO)
    solutions = solve(study, lambda solver: [solver.solve(formula, coding) for coding in codings])
    welch = welch_tests(study, {group: its[0] for group, its in solutions.done.items()}, lone) if lone else {}

    def conclude(group: Cell, models: Sequence[FittedModel]) -> Anova:
        model, rows = models[0], [_row(models[-1], term, kind) for term in formula.terms]
        means = marginal_means(model, factor) if factor else None
        tests = {f"the test of {row.term.label}": row.test for row in rows}
        tests |= {"Welch's test": welch[group]} if welch else {}
        notices = [*model.solution.sums.dropped.notices, *about_model(model), *about_tests(model, tests)]
        notices += _slopes(study, model.solution.n) + _about_means(means)
        return Anova(model, kind, overall_test(model), rows, means, welch.get(group), notices)

    return fit_models(study, solutions).then(conclude)


def _factor(study: Study, name: str) -> str:
    name = study.data.spell(name if name in study.data.header else name.removeprefix("factor(").removesuffix(")"))
    if name not in study.schema.recipe.factors:
        raise DataError(
            f"--means: {quoted(name)} is not a factor of the model",
            f"Name it among the terms and, if it is numbers, add --factor {shlex.quote(name)}",
        )
    return name


def _row(model: FittedModel, term: Term, kind: int) -> TermRow:
    restrictions = _HYPOTHESES[kind](model.solution, term)
    if isinstance(restrictions, Unavailable):
        return TermRow(term, None, restrictions)
    if not restrictions.count:
        return TermRow(term, 0, Unavailable("it adds nothing to the other terms"))
    test = wald(restrictions, model.covariance)
    if not isinstance(model, HasSumsOfSquares):
        return TermRow(term, restrictions.count, test)
    whole, squares = model.squares, restrictions.sum_of_squares
    squares = 0.0 if model.solution.is_exact and squares <= whole.rounding else squares
    return TermRow(
        term, restrictions.count, test, squares, whole.partial_eta_squared(squares), whole.eta_squared(squares)
    )


def _slopes(study: Study, n: int) -> list[Notice]:
    parts = dict.fromkeys(part for term in study.formulas[0].terms for part in term.parts)
    few_values = study.sums.few_values
    return [
        Notice(
            "few_values",
            f"{part.text} has only {few_values[part]} distinct values but is fitted as a slope. "
            f"To compare them as groups, add --factor {shlex.quote(part.text)}",
        )
        for part in parts
        if isinstance(part, Name) and 1 < few_values.get(part, 0) <= n / 2
    ]


def _about_means(means: Means | None) -> list[Notice]:
    if means is None:
        return []
    notices = []
    if lost := [level for level, value in zip(means.levels, means.estimates.estimate) if np.isnan(value)]:
        message = f"the mean of {means.factor} cannot be estimated for {listed(lost)}: a cell is empty or aliased"
        notices.append(Notice("not_estimable", message))
    if len(means.levels) > limits.PAIRED_LEVELS:
        message = f"{means.factor} has more than {limits.PAIRED_LEVELS:,} levels, so its pairs are not listed"
        notices.append(Notice("too_many_pairs", message))
    return notices

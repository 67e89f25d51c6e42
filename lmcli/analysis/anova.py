"""What `anova` works out."""

from __future__ import annotations

import math
import shlex
from dataclasses import dataclass

import numpy as np

from lmcli import limits
from lmcli.analysis.fit import marginal_directions, untested
from lmcli.analysis.means import Means, marginal_means, welch
from lmcli.analysis.reservations import about_design, about_errors
from lmcli.core.types import Floats, Unavailable
from lmcli.design.coding import Coding
from lmcli.design.cross_products import CrossProducts
from lmcli.design.extras import Extras
from lmcli.errors import DataError, Notice, listed, quoted
from lmcli.estimation.fit import Fit
from lmcli.estimation.inference import Inference, Test, added_directions
from lmcli.estimation.outcomes import Outcomes
from lmcli.estimation.study import Study
from lmcli.formula.spec import CovarianceSpec
from lmcli.formula.syntax import Name
from lmcli.formula.terms import Term


@dataclass(frozen=True)
class TermRow:
    term: Term
    df: int | None
    sum_of_squares: float
    test: Test


@dataclass(frozen=True)
class Anova:
    inference: Inference
    kind: int
    rows: list[TermRow]
    means: Means | None
    welch: Test | None
    notices: list[Notice]


def anova(study: Study, errors: CovarianceSpec, kind: int, means_of: str | None) -> Outcomes[Anova]:
    formula = study.formulas[0]
    if means_of and means_of not in study.data.header:
        means_of = means_of.removeprefix("factor(").removesuffix(")")
    asked = means_of and study.data.spell(means_of)

    def solve(sample: CrossProducts) -> tuple[list[Fit], Test | None]:
        if asked and asked not in study.schema.recipe.factors:
            raise DataError(
                f"--means: {quoted(asked)} is not a factor of the model",
                f"Name it among the terms and, if it is numbers, add --factor {shlex.quote(asked)}",
            )
        fits = [study.fit(formula, sample)]
        if kind == 3 and (not formula.intercept or any(len(term.parts) > 1 for term in formula.terms)):
            fits.append(study.fit(formula, sample, Coding.SUM_TO_ZERO))
        lone = study.schema.one_way_factor(formula)
        return fits, welch(fits[0], lone, bool(study.roles.weights)) if lone else None

    def conclude(inferences: list[Inference], welch_test: Test | None) -> Anova:
        inference, fit = inferences[0], inferences[0].fit
        rows = [_row(inferences[-1], term, kind) for term in formula.terms]
        factor = asked or study.schema.one_way_factor(formula)
        means = marginal_means(inference, factor) if factor else None
        tests = {f"the test of {row.term.label}": row.test for row in rows}
        tests |= {"Welch's test": welch_test} if welch_test else {}
        notices = [*fit.sample.dropped.notices, *about_design(fit), *about_errors(inference), *untested(fit, tests)]
        return Anova(inference, kind, rows, means, welch_test, notices + _slopes(study, fit) + _about_means(means))

    solved = study.solve(solve, Extras(for_anova=True))
    inferences = study.infer({group: fits for group, (fits, _) in solved.done.items()}, errors)
    return solved.then(lambda group, result: conclude(inferences(group), result[1]))


def _row(inference: Inference, term: Term, kind: int) -> TermRow:
    directions = _directions(inference.fit, term, kind)
    if isinstance(directions, Unavailable):
        return TermRow(term, None, math.nan, directions)
    if not directions.shape[1]:
        return TermRow(term, 0, math.nan, Unavailable("it adds nothing to the other terms"))
    fit = inference.fit
    total = float(((fit.effects @ directions) ** 2).sum())
    is_rounding = fit.is_exact and total <= fit.noise**2
    return TermRow(term, directions.shape[1], 0.0 if is_rounding else total, inference.of_zero(directions))


def _directions(fit: Fit, term: Term, kind: int) -> Floats | Unavailable:
    columns = fit.design.columns_by_term
    if kind == 1:
        return np.eye(fit.rank)[:, np.isin(np.flatnonzero(fit.kept), columns[term])]
    if kind == 2:
        return marginal_directions(fit, term)
    for other in columns:
        if term.is_margin_of(other) and not fit.kept[columns[other]].all():
            return Unavailable(f"type 3 averages over {other.label}, which has empty or aliased cells; type 2 does not")
    return added_directions(fit, columns[term])


def _slopes(study: Study, fit: Fit) -> list[Notice]:
    parts = dict.fromkeys(part for term in fit.design.formula.terms for part in term.parts)
    return [
        Notice(
            "few_values",
            f"{part.text} has only {study.few_values[part]} distinct values but is fitted as a slope. "
            f"To compare them as groups, add --factor {shlex.quote(part.text)}",
        )
        for part in parts
        if isinstance(part, Name) and 1 < study.few_values.get(part, 0) <= fit.n / 2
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

"""What `anova` works out."""

from __future__ import annotations

import math
import shlex
from collections.abc import Sequence

from lmcli.analysis.fitting import fit_models
from lmcli.analysis.means import MeansResult, check_means, means_of
from lmcli.analysis.warnings import about_model, about_tests
from lmcli.core.outcomes import Outcomes
from lmcli.core.types import Cell, Unavailable
from lmcli.design.coding import Coding
from lmcli.design.study import Study
from lmcli.errors import Notice
from lmcli.estimators.model import FittedModel, HasSumsOfSquares
from lmcli.estimators.solver import solve
from lmcli.formula.compatibility import check_compatible
from lmcli.formula.means_spec import MeansSpec
from lmcli.formula.syntax import Name
from lmcli.formula.terms import Term
from lmcli.frozen import Frozen
from lmcli.inference.terms import term_restrictions
from lmcli.inference.wald import Test, overall_test, wald
from lmcli.inference.welch import welch_tests


class TermRow(Frozen):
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


class Anova(Frozen):
    model: FittedModel
    kind: int
    overall: Test
    rows: list[TermRow]
    means: MeansResult | None
    welch: Test | None
    notices: list[Notice]


def anova(study: Study, kind: int, spec: MeansSpec) -> Outcomes[Anova]:
    formula = study.formulas[0]
    lone = study.schema.one_way_factor(formula)
    if has_means := lone or spec != MeansSpec():
        check_compatible(study.spec, study.formulas, "--means")
        check_means(study, spec)
    codings = [Coding.TREATMENT]
    if kind == 3 and (not formula.intercept or any(len(term.parts) > 1 for term in formula.terms)):
        codings.append(Coding.SUM_TO_ZERO)
    solutions = solve(study, lambda solver: [solver.solve(formula, coding) for coding in codings])
    fitted = fit_models(study, solutions)
    plain = {group: its[0].solution for group, its in fitted.done.items() if isinstance(its[0], HasSumsOfSquares)}
    # Welch's test takes the rows to be independent.
    welch = welch_tests(study, plain, lone) if lone and study.spec.covariance.kind not in ("cluster", "hac") else {}

    def conclude(group: Cell, models: Sequence[FittedModel]) -> Anova:
        model, rows = models[0], [_row(models[-1], term, kind) for term in formula.terms]
        means = means_of(study, group, model, spec, {row.term: row.test for row in rows}) if has_means else None
        tests = {f"the test of {row.term.label}": row.test for row in rows}
        tests |= {"Welch's test": welch[group]} if welch else {}
        notices = [*model.solution.sums.dropped.notices, *about_model(model), *about_tests(model, tests)]
        notices += _slopes(study, model.solution.n) + (means.notices if means else [])
        return Anova(model, kind, overall_test(model), rows, means, welch.get(group), notices)

    return fitted.then(conclude)


def _row(model: FittedModel, term: Term, kind: int) -> TermRow:
    restrictions = term_restrictions(model, term, kind)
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

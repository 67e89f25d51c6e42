"""What a user should know before trusting a fitted model, and why some of its statistics are missing."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING
from unicodedata import normalize

import numpy as np

from lmcli.core.types import Ints, Unavailable
from lmcli.errors import Notice, counted, listed, quoted
from lmcli.estimators.absorbed import absorbed_effects
from lmcli.estimators.covariance import Sandwich
from lmcli.estimators.model import FittedModel, HasVariances
from lmcli.estimators.solution import Solution
from lmcli.inference.contrasts import ContrastMatrix, estimate
from lmcli.inference.estimability import NEARLY_ALIASED, dependencies, near_dependencies, nearly_absorbed
from lmcli.inference.wald import Test

if TYPE_CHECKING:
    from lmcli.inference.instruments import InstrumentTests

_NAMED = 8
_FEW_CLUSTERS = 20
_WEAK = 10


def about_model(model: FittedModel) -> list[Notice]:
    solution, covariance = model.solution, model.covariance
    notices = _about_design(solution)
    if isinstance(model, HasVariances) and (simpler := model.variances.simpler):
        message = (
            "the fit is singular: some variance is 0, or some correlation is ±1. The estimates are valid, "
            f"but the data support no more than a simpler model, such as {simpler}"
        )
        notices.append(Notice("singular_fit", message))
    return notices + (_about_sandwich(solution, covariance) if isinstance(covariance, Sandwich) else [])


def about_instruments(tests: InstrumentTests) -> list[Notice]:
    weak = [
        f"{each.term} (F = {each.test.statistic:.3g})"
        for each in tests.first_stages
        if not isinstance(each.test, Unavailable) and each.test.statistic < _WEAK
    ]
    remedy = "Go by the Anderson-Rubin interval" if tests.anderson_rubin else "Find stronger ones"
    message = (
        f"the instruments are weak for {listed(weak)}. With a first-stage F under {_WEAK}, estimates lean towards "
        f"least squares and their intervals mislead. {remedy}"
    )
    return [Notice("weak_instruments", message)] if weak else []


def about_tests(model: FittedModel, tests: dict[str, Test]) -> list[Notice]:
    """An exact fit has one warning for all its tests."""
    return [
        Notice("test_unavailable", f"{name} is undefined: {test.reason}")
        for name, test in tests.items()
        if isinstance(test, Unavailable) and not model.solution.is_exact
    ]


def _about_design(solution: Solution) -> list[Notice]:
    notices = [
        Notice(
            "single_level", f"{name} has only the level {levels[0]} in the rows used, so it has no effect to estimate"
        )
        for name, levels in solution.design.levels.items()
        if len(levels) == 1
    ]
    notices += [notice for name, levels in solution.design.levels.items() for notice in _similar_levels(name, levels)]
    if aliased := dependencies(solution):
        notices.append(_aliased(solution, aliased))
    notices += _near_aliases(solution)
    if solution.df_residual <= 0:
        message = (
            f"no residual degrees of freedom are left of {counted(solution.n, 'row')}, so there are no errors or tests"
        )
        notices.append(Notice("no_residual_df", message))
    elif solution.has_constant_response:
        where = " within the absorbed levels" * solution.sums.basis.is_within
        message = f"the response is constant{where}, so there is no R²{where and ' within them'} and nothing to test"
        notices.append(Notice("constant_response", message))
    elif solution.is_exact:
        message = "the fit is exact: standard errors are 0, and tests and the likelihood are undefined"
        notices.append(Notice("exact_fit", message))
    return notices


def _about_sandwich(solution: Solution, sandwich: Sandwich) -> list[Notice]:
    names, label = np.array(solution.design.names, dtype=object), sandwich.label
    coefficients = ContrastMatrix.identity(solution)
    lost = np.isnan(estimate(coefficients, sandwich).std_error) & solution.kept
    alone = lost & sandwich.rest_on_one_row(coefficients)
    notices = []
    if (clusters := sandwich.clusters) and clusters < _FEW_CLUSTERS:
        message = (
            f"there are only {clusters} clusters. With under {_FEW_CLUSTERS}, clustered errors tend to be too small "
            "and tests to reject too often, joint tests most of all"
        )
        notices.append(Notice("few_clusters", message))
    if sandwich.was_indefinite:
        message = (
            f"the covariance ({label}) was not positive, as happens when one way has few clusters. "
            "Its negative eigenvalues are set to 0, which widens some errors"
        )
        notices.append(Notice("mended_covariance", message))
    if alone.any():
        message = f"no {label} standard error for {listed(names[alone])}: each depends on a row of leverage 1"
        notices.append(Notice("leverage_one", message))
    if (lost & ~alone).any():
        message = f"no standard error for {listed(names[lost & ~alone])}: the variance ({label}) collapses to zero"
        notices.append(Notice("collapsed_variance", message))
    return notices


def _similar_levels(name: str, levels: list[str]) -> list[Notice]:
    alike = defaultdict(list)
    for level in levels:
        alike[normalize("NFKC", level).casefold().rstrip(".,;:!? ")].append(quoted(level))
    twins = listed((" and ".join(each) for each in alike.values() if len(each) > 1), 3)
    message = f"{name} has levels that differ only in case, width or end punctuation, and are fitted apart: {twins}"
    return [Notice("similar_levels", message)] if twins else []


def _aliased(solution: Solution, aliased: dict[int, Ints]) -> Notice:
    names, reasons = solution.design.names, []
    absorbed = absorbed_effects(solution)
    is_absorbed = ~absorbed.zero_columns if absorbed else np.zeros(len(names), dtype=bool)
    for column, others in list(aliased.items())[:_NAMED]:
        if is_absorbed[column]:
            reasons.append(
                f"{names[column]} follows from {listed([*(names[at] for at in others), 'the absorbed terms'])}"
            )
        elif not len(others):
            empty = solution.design.columns[column].pattern and not absorbed
            reasons.append(f"{names[column]} {'has no rows' if empty else 'is always zero'}")
        else:
            reasons.append(f"{names[column]} depends on {listed(names[other] for other in others)}")
    more = f"; and {len(aliased) - _NAMED:,} more" if len(aliased) > _NAMED else ""
    return Notice("aliased", f"{counted(len(aliased), 'column')} aliased and not estimated: {'; '.join(reasons)}{more}")


def _near_aliases(solution: Solution) -> list[Notice]:
    design, reasons = solution.design, []
    for column, others in near_dependencies(solution).items():
        sources = [design.sources(at) for at in (column, *others)]
        # Powers and products overlap with their own parts by construction, and harmlessly.
        if frozenset().union(*sources) not in sources:
            reasons.append(f"{design.names[column]} follows from {listed(design.names[at] for at in others)}")
    reasons += [f"{design.names[column]} follows from the absorbed terms" for column in nearly_absorbed(solution)]
    message = (
        f"nearly aliased: {'; '.join(reasons[:_NAMED])}, to within {NEARLY_ALIASED:.2%} of its spread. "
        "These coefficients may rest on rounding: leave out one of the columns"
    )
    return [Notice("near_aliased", message)] if reasons else []

"""What `compare` works out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import numpy as np

from lmcli.analysis.fitting import fit_models
from lmcli.analysis.warnings import about_model, about_tests
from lmcli.core.outcomes import Outcomes
from lmcli.core.types import Cell, Unavailable
from lmcli.design.extras import Extras
from lmcli.design.study import Study
from lmcli.errors import DataError, Notice, listed
from lmcli.estimators.likelihood import Likelihood
from lmcli.estimators.model import FittedModel, HasLikelihood, HasVariances
from lmcli.estimators.solution import Solution
from lmcli.estimators.solver import Solver, solve, solve_without_proof
from lmcli.formula.scales import Scale
from lmcli.formula.syntax import Node
from lmcli.frozen import Frozen
from lmcli.inference.likelihood_ratio import LikelihoodRatio
from lmcli.inference.wald import RestrictionMatrix, Test, complement, wald

EXTRAS = Extras(jacobians=True)


class Nesting(Frozen):
    """Two models, by position, the smaller first; and the restrictions that make it from the other, if any do."""

    reduced: int
    full: int
    restrictions: RestrictionMatrix | None


class Pair(Frozen):
    reduced: int
    full: int
    # nested, same or not_nested
    relation: str
    # Only nested least-squares fits have an F test.
    test: Test | None = None
    ratio: LikelihoodRatio | None = None
    # Of the test that decides between them.
    p_value: float = math.nan


class Candidate(Frozen):
    model: HasLikelihood
    # On the scale that all the models share.
    likelihood: Likelihood


class Comparison(Frozen):
    candidates: list[Candidate]
    pairs: list[Pair]
    common_scale: Node | None
    notices: list[Notice]


def compare(study: Study) -> Outcomes[Comparison]:
    responses = [formula.response for formula in study.formulas]
    common = _common_scale(responses)
    scales = [None if response == common else Scale.of(response) for response in responses]

    def solutions_and_nesting(solver: Solver) -> tuple[list[Solution], list[Nesting]]:
        solutions = list(map(solver.solve, study.formulas))
        pairs = (sorted(pair, key=lambda at: solutions[at].rank) for pair in pairwise(range(len(solutions))))
        return solutions, [Nesting(a, b, _restrictions(solutions[a], solutions[b])) for a, b in pairs]

    solved = solve(study, solutions_and_nesting)

    def conclude(group: Cell, fitted: Sequence[FittedModel]) -> Comparison:
        # formula/compatibility.py refuses to compare any others.
        models = cast("Sequence[HasLikelihood]", fitted)
        sums = models[0].solution.sums
        jacobians = [scale.log_jacobian(sums.totals[scale.logged], sums.n) if scale else 0.0 for scale in scales]
        candidates = [Candidate(model, model.likelihood.plus(jacobian)) for model, jacobian in zip(models, jacobians)]
        pairs = [_tested(nesting, models) for nesting in solved.done[group][1]]
        return Comparison(candidates, pairs, common if any(scales) else None, _notices(models, jacobians, pairs))

    return fit_models(study, solved.then(lambda _, result: result[0]), "ml").then(conclude)


def _common_scale(responses: Sequence[Node]) -> Node:
    originals = [scale.original if (scale := Scale.of(response)) else response for response in responses]
    for common in (*responses, *originals):
        if all(common in choices for choices in zip(responses, originals)):
            return common
    raise DataError(
        f"the models have different responses ({listed(dict.fromkeys(map(str, responses)))})",
        "Compare models of one response, or of its log or square root",
    )


def _restrictions(reduced: Solution, full: Solution) -> RestrictionMatrix | None:
    """The reduced model is nested if the full one spans its columns, and the difference of their offsets."""
    small, large = reduced.design, full.design
    if small.formula.response != large.formula.response:
        return None
    columns = [small.expansions[at] for at in np.flatnonzero(reduced.kept)]
    offsets = small.difference(small.formula.offsets, large.formula.offsets)
    extra = [*columns, offsets, small.expansions[small.response_column]]
    both = solve_without_proof(large.with_extra(extra), full.sums)
    *to_span, response = both.design.extra_columns.tolist()
    if not both.qr.residuals_of(to_span).are_zero.all():
        return None
    directions = complement(both.projections(to_span[: len(columns)]))
    return RestrictionMatrix(directions, both.projections([response])[:, 0] @ directions)


def _tested(nesting: Nesting, models: Sequence[HasLikelihood]) -> Pair:
    a, b, restrictions = nesting.reduced, nesting.full, nesting.restrictions
    if restrictions is None:
        return Pair(a, b, "not_nested")
    if isinstance(models[a], HasVariances) or isinstance(models[b], HasVariances):
        if not restrictions.count:
            a, b = sorted((a, b), key=lambda at: models[at].likelihood.parameters)
        if (ratio := LikelihoodRatio.of(models[a], models[b])) is None or not ratio.df:
            return Pair(a, b, "same" if ratio else "not_nested")
        return Pair(a, b, "nested", None, ratio, ratio.p_value)
    if not restrictions.count:
        return Pair(a, b, "same")
    # This is 2(log L1 - log L0), without the digits that the subtraction would lose.
    full, test = models[b].solution, wald(restrictions, models[b].covariance)
    statistic = full.n * math.log1p(restrictions.sum_of_squares / full.rss) if full.rss else math.nan
    p_value = math.nan if isinstance(test, Unavailable) else test.p_value
    return Pair(a, b, "nested", test, LikelihoodRatio(statistic, restrictions.count), p_value)


def _notices(models: Sequence[HasLikelihood], jacobians: list[float], pairs: list[Pair]) -> list[Notice]:
    notices = models[0].solution.sums.dropped.notices
    for number, (model, jacobian) in enumerate(zip(models, jacobians), start=1):
        own = about_model(model)
        if math.isnan(jacobian):
            own.append(Notice("no_jacobian", "its response is 0 in some row, so its likelihood has no common scale"))
        notices += [Notice(notice.code, f"model {number}: {notice.message}") for notice in own]
    for pair in pairs:
        names = f"models {min(pair.reduced, pair.full) + 1} and {max(pair.reduced, pair.full) + 1}"
        if pair.relation == "not_nested":
            notices.append(Notice("not_nested", f"{names} are not nested, so no test applies: go by AIC and BIC"))
        elif pair.relation == "same":
            notices.append(Notice("same_model", f"{names} are the same model, spelled in two ways"))
        elif pair.test:
            notices += about_tests(models[pair.full], {f"the test of {names}": pair.test})
    return notices

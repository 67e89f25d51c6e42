"""The hypothesis that a term adds nothing, in the three types of the analysis of variance."""

import numpy as np

from lmcli.core.types import Floats, Ints, Unavailable, all_positions
from lmcli.estimators.covariance import NEGLIGIBLE
from lmcli.estimators.model import FittedModel, HasVariances
from lmcli.estimators.solution import Solution
from lmcli.formula.terms import Term
from lmcli.inference.design_hypotheses import containing_by_factors, generalized
from lmcli.inference.wald import RestrictionMatrix, Test, complement, wald


def term_restrictions(model: FittedModel, term: Term, kind: int) -> RestrictionMatrix | Unavailable:
    of_kind = type_1 if kind == 1 else type_2 if kind == 2 else type_3
    if not isinstance(model, HasVariances):
        return of_kind(model.solution, term)
    ols = model.least_squares
    found = type_2(ols, term, containing_by_factors(ols.design, term)) if kind == 2 else of_kind(ols, term)
    return found if isinstance(found, Unavailable) or not found.count else generalized(model, found, term, kind)


def term_test(model: FittedModel, term: Term) -> Test:
    """Of type 2."""
    restrictions = term_restrictions(model, term, 2)
    return restrictions if isinstance(restrictions, Unavailable) else wald(restrictions, model.covariance)


def type_1(solution: Solution, term: Term) -> RestrictionMatrix:
    """After the terms before it. The effects come in that order, so this picks the term's own."""
    own = np.flatnonzero(np.isin(np.flatnonzero(solution.kept), solution.design.columns_by_term[term]))
    directions = np.zeros((solution.rank, len(own)))
    directions[own, np.arange(len(own))] = 1
    return RestrictionMatrix.along(directions, solution)


def type_2(solution: Solution, term: Term, wider: list[Term] | None = None) -> RestrictionMatrix:
    """After all the terms that do not contain it, or all but the `wider` ones."""
    columns = solution.design.columns_by_term
    containing = all_positions(
        columns[other] for other in (filter(term.is_margin_of, columns) if wider is None else wider)
    )
    lost = _lost_without(solution, np.union1d(columns[term], containing))
    if len(containing) and (lost_anyway := _lost_without(solution, containing)).shape[1]:
        lost = lost @ complement(lost.T @ lost_anyway)
    return RestrictionMatrix.along(lost, solution)


def type_3(solution: Solution, term: Term) -> RestrictionMatrix | Unavailable:
    """After all other terms. The solution must be under sum-to-zero coding."""
    columns = solution.design.columns_by_term
    for other in columns:
        if term.is_margin_of(other) and not solution.kept[columns[other]].all():
            return Unavailable(f"type 3 averages over {other.label}, which has empty or aliased cells; type 2 does not")
    return RestrictionMatrix.along(_lost_without(solution, columns[term]), solution)


def _lost_without(solution: Solution, columns: Ints) -> Floats:
    """Orthonormal directions that the model loses when some raw columns are dropped: the span of their rows of F."""
    kept, dropped = solution.kept, np.zeros(len(solution.design), dtype=bool)
    dropped[columns] = True
    # The rows of raw powers are nearly parallel. Those of the working columns are not, so they serve where they can.
    if solution.design.drops_alike(dropped):
        cov_factor, null_space = solution.r_inverse, solution.working_null_space
    else:
        cov_factor, null_space = solution.cov_factor, solution.null_space
    rows, staying_aliases = cov_factor[dropped & kept], null_space[:, ~dropped[~kept]]
    if staying_aliases.size and len(rows):
        # An aliased column that stays takes the place of a dropped one that it depends on.
        lengths, noise = np.linalg.norm(solution.r, axis=0).clip(1e-300), solution.alias_residuals.noise
        # Of a column that absorbed terms span only rounding is left, which seems to depend on every other.
        own = np.where(lengths[~kept] > noise, np.maximum(lengths[~kept], noise / NEGLIGIBLE), np.inf)
        shares = (staying_aliases * lengths[:, None] / own[~dropped[~kept]])[dropped & kept]
        left, singular, _ = np.linalg.svd(shares)
        rows = left[:, (singular > NEGLIGIBLE).sum() :].T @ (rows * lengths[dropped & kept, None])
    directions = np.zeros(rows.T.shape)
    # Effects that no row touches stay exactly out of it: the intercept's may be huge.
    touched = np.flatnonzero(rows.any(axis=0))
    directions[touched] = np.eye(len(rows)) if len(touched) == len(rows) else np.linalg.qr(rows[:, touched].T)[0]
    return directions

"""Variance inflation, generalized to whole terms."""

import math
from collections.abc import Sequence

import numpy as np

from lmcli.core.types import Floats, all_positions
from lmcli.estimators.solution import Solution
from lmcli.formula.terms import Term
from lmcli.frozen import Frozen
from lmcli.inference.estimability import dependencies


class Inflation(Frozen):
    term: Term
    df: int
    log_gvif: float

    @property
    def gvif(self) -> float:
        return math.exp(self.log_gvif) if self.log_gvif < 700 else math.nan

    @property
    def per_column(self) -> float:
        return math.exp(self.log_gvif / self.df) if self.df else math.nan


def inflations(solution: Solution) -> list[Inflation]:
    """Of the raw columns. A term that an aliased column involves has none."""
    raw = solution.r + solution.design.overlap_between_terms.combine(solution.r.T).T
    return _inflations(solution, raw, solution.design.formula.terms)


def plain_inflations(solution: Solution) -> list[Inflation]:
    """Among the terms that are no power or product. Those overlap with their parts by construction, and harmlessly."""
    columns = solution.design.columns
    plain = [
        term
        for term, own in solution.design.columns_by_term.items()
        if len(term.parts) == 1 and len(own) and len(columns[own[0]].monomial) <= 1
    ]
    return _inflations(solution, solution.r, plain)


def _inflations(solution: Solution, coordinates: Floats, terms: Sequence[Term]) -> list[Inflation]:
    owned = {term: solution.design.columns_by_term[term] for term in terms}
    usable = {term: own[solution.kept[own]] for term, own in owned.items()}
    if not solution.design.formula.intercept and solution.constant is not None:
        # The first factor with all its levels stands for the intercept: one of them must go.
        full = next(
            (term for term, own in usable.items() if len(own) > 1 and not solution.design.is_numeric[own].any()), None
        )
        usable = {term: own[term == full :] for term, own in usable.items()}
    columns = coordinates[:, all_positions(usable.values())]
    if solution.constant is not None:
        columns = columns - np.outer(solution.constant, solution.constant @ columns)
    triangle = _triangle(columns)
    involved = {at for column, others in dependencies(solution).items() if len(others) for at in (column, *others)}
    is_regular = len(triangle) <= solution.df_model and triangle.diagonal().all()
    inverse: Floats = np.linalg.inv(triangle).astype(float, copy=False) if is_regular else triangle
    found, end = [], 0
    for term, own in usable.items():
        place, end = slice(end, end + len(own)), end + len(own)
        defined = is_regular and len(own) and not involved.intersection(owned[term])
        log_gvif = _log_volume(triangle[:, place]) + _log_volume(inverse[place].T) if defined else math.nan
        found.append(Inflation(term, len(own), max(log_gvif, 0)))
    return found


def _triangle(columns: Floats) -> Floats:
    return np.asarray(np.linalg.qr(columns, mode="r"))


def _log_volume(columns: Floats) -> float:
    """The log determinant of their cross-products."""
    return 2 * float(np.log(np.abs(_triangle(columns).diagonal())).sum())

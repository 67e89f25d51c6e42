"""Variance inflation, generalized to whole terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lmcli.core.types import Floats, all_positions
from lmcli.estimation.fit import Fit
from lmcli.formula.terms import Term


@dataclass(frozen=True)
class Inflation:
    term: Term
    df: int
    log_gvif: float

    @property
    def gvif(self) -> float:
        return math.exp(self.log_gvif) if self.log_gvif < 700 else math.nan

    @property
    def per_column(self) -> float:
        return math.exp(self.log_gvif / self.df) if self.df else math.nan


def inflations(fit: Fit) -> list[Inflation]:
    """Of the raw columns. A term that an aliased column involves has none."""
    raw = fit.coordinates + fit.design.shed_across_terms.combine(fit.coordinates.T).T
    return _inflations(fit, raw, fit.design.formula.terms)


def plain_inflations(fit: Fit) -> list[Inflation]:
    """Among the terms that are no power or product. Those overlap with their parts by construction, and harmlessly."""
    columns = fit.design.columns
    plain = [
        term
        for term, own in fit.design.columns_by_term.items()
        if len(term.parts) == 1 and len(own) and len(columns[own[0]].monomial) <= 1
    ]
    return _inflations(fit, fit.coordinates, plain)


def _inflations(fit: Fit, coordinates: Floats, terms: Sequence[Term]) -> list[Inflation]:
    owned = {term: fit.design.columns_by_term[term] for term in terms}
    usable = {term: own[fit.kept[own]] for term, own in owned.items()}
    if not fit.design.formula.intercept and fit.constant is not None:
        # The first factor with all its levels stands for the intercept: one of them must go.
        full = next(
            (term for term, own in usable.items() if len(own) > 1 and not fit.design.is_numeric[own].any()), None
        )
        usable = {term: own[term == full :] for term, own in usable.items()}
    columns = coordinates[:, all_positions(usable.values())]
    if fit.constant is not None:
        columns = columns - np.outer(fit.constant, fit.constant @ columns)
    triangle = _triangle(columns)
    involved = {at for column, others in fit.dependencies.items() if len(others) for at in (column, *others)}
    is_regular = len(triangle) <= fit.df_model and triangle.diagonal().all()
    inverse, found, end = np.linalg.inv(triangle) if is_regular else triangle, [], 0
    for term, own in usable.items():
        place, end = slice(end, end + len(own)), end + len(own)
        defined = is_regular and len(own) and not involved.intersection(owned[term])
        log_gvif = _log_volume(triangle[:, place]) + _log_volume(inverse[place].T) if defined else math.nan
        found.append(Inflation(term, len(own), max(log_gvif, 0)))
    return found


def _triangle(columns: Floats) -> Any:
    return np.linalg.qr(columns, mode="r")


def _log_volume(columns: Floats) -> float:
    """The log determinant of their cross-products."""
    return 2 * float(np.log(np.abs(_triangle(columns).diagonal())).sum())

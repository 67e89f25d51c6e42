"""All candidate models at once: the candidates' columns and the response, in the coordinates of the full fit."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np

from lmcli.core.types import Floats, Ints, all_positions
from lmcli.estimators.likelihood import Likelihood
from lmcli.estimators.solution import Solution
from lmcli.frozen import Frozen

# Of a column's norm: what the search's own arithmetic may leave of one that is aliased.
_ARITHMETIC = 1e-11


class Space:
    """Terms go by their position in the formula."""

    def __init__(self, full: Solution, kept: Collection[int]) -> None:
        design, terms = full.design, full.design.formula.terms
        self.full, self.n = full, full.n
        self.least_rss = max(full.noise**2, 1e-300)
        self.intercept = int(design.formula.intercept)
        # The intercept is in every model and is the first coordinate, so dropping that projects it out.
        self.columns, self.response = full.r[self.intercept :], full.effects[self.intercept :]
        noise = design.matrix.sizes(full.sums.rounding)[: len(design)]
        self.tolerances = _ARITHMETIC * np.linalg.norm(self.columns, axis=0) + noise
        self.owned = [design.columns_by_term[term] for term in terms]
        crossed = [at for at, term in enumerate(terms) if len(term.parts) > 1]
        self.margins = [
            {other for other in range(len(terms)) if terms[other].is_margin_of(term)} if at in crossed else set()
            for at, term in enumerate(terms)
        ]
        self.dependents = [{other for other in crossed if at in self.margins[other]} for at in range(len(terms))]
        self.kept = frozenset(kept).union(*(self.margins[at] for at in kept))
        self.terms = frozenset(range(len(terms)))

    def model(self, terms: Iterable[int]) -> Subset:
        terms = frozenset(terms)
        columns = self.columns_of(sorted(terms))
        return Subset(self, terms, len(columns), *span(self.columns, columns, self.tolerances))

    def columns_of(self, terms: Iterable[int]) -> Ints:
        return all_positions(self.owned[term] for term in terms)

    def score(self, criterion: str, rss: float, rank: int) -> float:
        """Exact fits tie, so that the smallest wins."""
        likelihood = Likelihood.gaussian(max(rss, self.least_rss), rank, self.n, self.full.sums.log_weights)
        return likelihood.criterion(criterion) if rank < self.n else math.inf


class Change(Frozen):
    """What adding or dropping a term does to the residual sum of squares and to the rank, unsigned."""

    term: int
    sum_of_squares: float
    df: int


class Scored(Frozen):
    """What is kept of a model once the search has moved on."""

    space: Space
    terms: frozenset[int]
    rank: int
    rss: float

    def score(self, criterion: str) -> float:
        return self.space.score(criterion, self.rss, self.rank)


class Subset(Frozen):
    space: Space
    terms: frozenset[int]
    width: int
    # Its columns that are not aliased, and their QR factors.
    columns: Ints
    q: Floats
    r: Floats

    @property
    def rank(self) -> int:
        return self.space.intercept + len(self.columns)

    @cached_property
    def residual(self) -> Floats:
        return self.residuals_of(self.space.response)

    @cached_property
    def rss(self) -> float:
        rss = self.space.full.rss + float(self.residual @ self.residual)
        return rss if rss > self.space.full.noise**2 else 0.0

    @property
    def scored(self) -> Scored:
        return Scored(self.space, self.terms, self.rank, self.rss)

    def residuals_of(self, columns: Floats) -> Floats:
        for _ in range(2):
            columns = columns - self.q @ (self.q.T @ columns)
        return columns

    def additions(self) -> list[Change]:
        space = self.space
        terms = [term for term in sorted(space.terms - self.terms) if space.margins[term] <= self.terms]
        left = np.zeros_like(space.columns)
        left[:, space.columns_of(terms)] = self.residuals_of(space.columns[:, space.columns_of(terms)])
        norms = np.linalg.norm(left, axis=0)
        live = norms > space.tolerances
        gains = (self.residual @ left / np.where(live, norms, np.inf)) ** 2

        def change(term: int) -> Change:
            if len(columns := space.owned[term]) == 1:
                return Change(term, float(gains[columns[0]]), int(live[columns[0]]))
            columns, q, _ = span(left, columns, space.tolerances)
            return Change(term, float(((self.residual @ q) ** 2).sum()), len(columns))

        return list(map(change, terms))

    def removals(self) -> list[Change]:
        space = self.space
        terms = [term for term in sorted(self.terms - space.kept) if not space.dependents[term] & self.terms]
        if len(self.columns) < self.width:
            smaller = [space.model(self.terms - {term}) for term in terms]
            return [
                Change(term, max(each.rss - self.rss, 0), self.rank - each.rank) for term, each in zip(terms, smaller)
            ]
        cov_factor, effects = np.linalg.inv(self.r), space.response @ self.q
        losses = (cov_factor @ effects) ** 2 / (cov_factor**2).sum(axis=1)

        def change(term: int) -> Change:
            rows = self.columns.searchsorted(space.owned[term])
            if len(rows) == 1:
                return Change(term, float(losses[rows[0]]), 1)
            return Change(term, float(((effects @ np.linalg.qr(cov_factor[rows].T)[0]) ** 2).sum()), len(rows))

        return list(map(change, terms))


def span(matrix: Floats, columns: Ints, tolerances: Floats) -> tuple[Ints, Floats, Floats]:
    """Those of some columns that earlier ones do not span, and their QR factors."""
    columns = columns[np.linalg.norm(matrix[:, columns], axis=0) > tolerances[columns]]
    while True:
        head = columns[: len(matrix)]
        q, r = np.linalg.qr(matrix[:, head])
        weak = np.flatnonzero(np.abs(r.diagonal()) <= tolerances[head])
        if not len(weak):
            return head, q, r
        # Past the first weak column the factors mean nothing.
        columns = np.delete(columns, weak[0])

"""The best subset of each size."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from lmcli import limits
from lmcli.analysis.select.space import Change, Scored, Space, Subset, span
from lmcli.analysis.select.tree import Best, Tree
from lmcli.core.types import Ints, all_positions
from lmcli.data.source import Progress
from lmcli.errors import DataError

_MOST_ALIASED_BRANCHES = 300
# The tree works on a covariance, which squares the condition. Nearer dependence is branched on first.
_NEARLY_ALIASED = 1e-4
_EASY_NODES = 10**6
_ALTERNATIVE = "Use --search stepwise, or fewer candidates, or fix some with --keep"


def best_subsets(space: Space, criterion: str, progress: Progress) -> list[Scored]:
    free = space.terms - space.kept
    if len(free) > limits.EXHAUSTIVE_TERMS:
        problem = f"{len(free):,} candidates are more than the limit of {limits.EXHAUSTIVE_TERMS} for exhaustive search"
        raise DataError(problem, _ALTERNATIVE)
    if space.full.rank >= space.n:
        raise DataError("exhaustive search needs more rows than the candidates have columns", _ALTERNATIVE)
    best, plans = Best(space, criterion), []
    for order in _orders(space, best):
        roots = list(islice(_independent_roots(space, space.kept, order), _MOST_ALIASED_BRANCHES + 1))
        if len(roots) > _MOST_ALIASED_BRANCHES:
            raise DataError("too many candidates are aliased with each other for exhaustive search", _ALTERNATIVE)
        trees = [Tree(space, *root, best) for root in roots]
        plans.append([(tree, nodes) for tree in trees if (nodes := tree.scout())])
        if sum(nodes for _, nodes in plans[-1]) < _EASY_NODES:
            break
    plan = min(plans, key=lambda plan: sum(nodes for _, nodes in plan))
    expected, visited = sum(nodes for _, nodes in plan), 0
    if expected > limits.SEARCH_NODES:
        problem = f"these candidates overlap so much that exhaustive search would try some {expected:.0e} models"
        raise DataError(f"{problem}, past the limit of {limits.SEARCH_NODES:.0e}", _ALTERNATIVE)
    for tree, _ in plan:
        for nodes in tree.search():
            visited += nodes
            progress("Searching", min(visited / expected, 0.99))
    return [space.model(best.terms[size]).scored for size in sorted(best.terms)]


def _orders(space: Space, best: Best) -> list[list[int]]:
    """Three ways to put the strongest terms first. The greedy paths also give good models to prune against."""

    def strength(change: Change) -> float:
        return change.sum_of_squares / max(change.df, 1)

    def path(
        terms: frozenset[int], moves: Callable[[Subset], list[Change]], pick: Callable[..., Change]
    ) -> Iterator[int]:
        while True:
            model = space.model(terms)
            best.offer(terms, best.score(model.rss, model.rank))
            if not (changes := moves(model)):
                return
            term = pick(changes, key=strength).term
            terms ^= {term}
            yield term

    forward = list(path(space.kept, Subset.additions, max))
    backward = list(path(space.terms, Subset.removals, min))[::-1]
    alone = {change.term: strength(change) for change in space.model(space.terms).removals()}
    return [backward, forward, sorted(backward, key=lambda term: -alone.get(term, np.inf))]


def _independent_roots(
    space: Space, fixed: frozenset[int], free: list[int]
) -> Iterator[tuple[Subset, dict[int, Ints]]]:
    """Splits the search until the undecided terms' columns are independent. Gives those columns too."""
    model = space.model(fixed)
    left = model.residuals_of(space.columns)
    own = {term: span(left, space.owned[term], space.tolerances)[0] for term in free}
    columns = all_positions(own.values())
    tolerances = np.maximum(space.tolerances, _NEARLY_ALIASED * np.linalg.norm(left, axis=0))
    lost = set(columns) - set(span(left, columns, tolerances)[0])
    if not lost:
        yield model, own
        return
    term = next(term for term in free if lost.intersection(own[term]))
    with_it, without_it = {term, *space.margins[term]}, {term, *space.dependents[term]}
    yield from _independent_roots(space, fixed | with_it, [each for each in free if each not in with_it])
    yield from _independent_roots(space, fixed, [each for each in free if each not in without_it])

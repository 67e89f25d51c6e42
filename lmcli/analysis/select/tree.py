"""Branch and bound over terms whose columns are independent.

Terms are decided in a fixed order, strongest first: keep or drop. A node stands for the model of all
terms not yet dropped, and holds the estimates and covariance of the undecided columns. Nodes of one
depth have one shape, so numpy works on thousands at a time.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from msgspec.structs import astuple, replace

from lmcli.analysis.select.space import Space, Subset
from lmcli.core.types import Bools, Floats, Index, Ints, all_positions
from lmcli.estimators.likelihood import penalty
from lmcli.frozen import Frozen

_VALUES_IN_A_BATCH = 2**18
_SCOUTED_NODES = 400


class Best:
    """The best model seen of each size. Scores leave out the likelihood's constants."""

    def __init__(self, space: Space, criterion: str) -> None:
        self._space = space
        self._penalties = np.array(
            [min(penalty(criterion, rank + 1, space.n), 1e9) for rank in range(space.full.rank + 1)]
        )
        self.scores = np.full(len(space.terms) + 1, np.inf)
        self.terms: dict[int, frozenset[int]] = {}

    def score(self, rss: Floats | float, rank: Ints | int) -> Floats:
        penalties = self._penalties[np.minimum(rank, len(self._penalties) - 1)]
        return self._space.n * np.log(np.maximum(rss, self._space.least_rss)) + penalties

    def offer(self, terms: frozenset[int], score: Floats | float) -> None:
        if score < self.scores[len(terms)] - 1e-9:
            self.scores[len(terms)], self.terms[len(terms)] = score, terms


class _Nodes(Frozen):
    covariance: Floats
    estimates: Floats
    rss: Floats
    rank: Ints
    size: Ints
    # Bit masks by depth: terms dropped, and terms that must be, since a margin of theirs is.
    dropped: Ints
    doomed: Ints

    def __getitem__(self, index: Index) -> _Nodes:
        return _Nodes(*(array[index] for array in astuple(self)))

    def __add__(self, other: _Nodes) -> _Nodes:
        return _Nodes(*map(np.concatenate, zip(astuple(self), astuple(other))))


class Tree:
    def __init__(self, space: Space, fixed: Subset, columns: dict[int, Ints], best: Best) -> None:
        self._best, self._order, self._all = best, list(columns), fixed.terms.union(columns)
        self._widths = np.array([len(each) for each in columns.values()], dtype=int)
        self._starts = np.r_[0, self._widths.cumsum()]
        self._dependents = [
            sum(1 << at for at, other in enumerate(self._order) if other in space.dependents[term]) for term in columns
        ]
        q, r = np.linalg.qr(fixed.residuals_of(space.columns[:, all_positions(columns.values())]))
        cov_factor, effects = np.linalg.inv(r), fixed.residual @ q
        cov_factor /= np.linalg.norm(cov_factor, axis=1, keepdims=True)
        covariance = cov_factor @ cov_factor.T
        # Dropping terms only shrinks the covariance, so the root's largest eigenvalue bounds every node's.
        self._stretch = [np.linalg.eigvalsh(covariance[start:, start:]).max(initial=1) for start in self._starts]
        rss = space.full.rss + ((fixed.residual - q @ effects) ** 2).sum()
        root = covariance, cov_factor @ effects, rss, fixed.rank + len(r), len(self._all), 0, 0
        self._root = _Nodes(*(np.asarray(each)[None] for each in root))

    def scout(self) -> float:
        """Goes down a thinned tree. That finds good models, and estimates how many nodes the whole one has.

        The estimate is 0 if nothing had to be thinned, since the search is then complete."""
        self._offer(self._root)
        nodes, stand_for, total = self._root, 1.0, 0.0
        for depth in range(len(self._order)):
            if len(nodes.rss) > _SCOUTED_NODES:
                stand_for *= len(nodes.rss) / _SCOUTED_NODES
                spread = np.linspace(0, len(nodes.rss) - 1, _SCOUTED_NODES).astype(int)
                nodes = nodes[np.lexsort((nodes.rss, nodes.size))[spread]]
            total += stand_for * len(nodes.rss)
            nodes = self._children(depth, nodes)
        return total if stand_for > 1 else 0

    def search(self) -> Iterator[int]:
        """Yields the number of nodes in each batch that it visits."""
        stack = [(0, self._root)]
        while stack:
            depth, nodes = stack.pop()
            if depth < len(self._order):
                children = self._children(depth, nodes)
                batch = max(_VALUES_IN_A_BATCH // max(children.estimates.shape[1], 4) ** 2, 1)
                stack += [(depth + 1, children[start : start + batch]) for start in range(0, len(children.rss), batch)]
                yield len(nodes.rss)

    def _children(self, depth: int, nodes: _Nodes) -> _Nodes:
        """Those worth a visit. Bounds need only the diagonal, so the rest is worked out for survivors."""
        width, bit = self._widths[depth], 1 << depth
        own, rest = slice(width), slice(width, None)
        covariance, estimates = nodes.covariance, nodes.estimates
        variances = np.einsum("nii->ni", covariance)[:, rest]
        keeping = replace(nodes, covariance=covariance[:, rest, rest], estimates=estimates[:, rest])
        keep = self._is_promising(depth + 1, keeping, variances) & (nodes.doomed & bit == 0)

        inverse = 1 / covariance[:, own, own] if width == 1 else np.linalg.inv(covariance[:, own, own])
        pull = np.einsum("nij,njk->nik", covariance[:, rest, own], inverse)
        dropping = _Nodes(
            keeping.covariance,
            keeping.estimates - np.einsum("nij,nj->ni", pull, estimates[:, own]),
            nodes.rss + np.einsum("ni,nij,nj->n", estimates[:, own], inverse, estimates[:, own]),
            nodes.rank - width,
            nodes.size - 1,
            nodes.dropped | bit,
            nodes.doomed | self._dependents[depth],
        )
        self._offer(dropping)
        variances = variances - np.einsum("nij,nij->ni", pull, covariance[:, rest, own])
        drop = self._is_promising(depth + 1, dropping, variances) & (
            self._dependents[depth] & (bit - 1) & ~nodes.dropped == 0
        )
        dropping = dropping[drop]
        dropping.covariance[...] -= np.einsum("nij,njk->nik", pull[drop], covariance[drop, own, rest])
        return dropping + keeping[keep]

    def _is_promising(self, depth: int, nodes: _Nodes, variances: Floats) -> Bools:
        """To drop j more terms costs at least the j-th cheapest alone, and at least the j cheapest over the stretch."""
        widths = self._widths[depth:]
        alone, together = np.zeros((2, len(nodes.rss), len(widths)))
        if widths.any():
            starts, squares = (self._starts[depth:-1] - self._starts[depth])[widths > 0], nodes.estimates**2
            alone[:, widths > 0] = (
                squares / variances if widths.max() == 1 else np.maximum.reduceat(squares / variances, starts, axis=1)
            )
            together[:, widths > 0] = squares if widths.max() == 1 else np.add.reduceat(squares, starts, axis=1)
        costs = np.maximum(np.sort(alone), np.sort(together).cumsum(axis=1) / self._stretch[depth])
        ranks = nodes.rank[:, None] - np.sort(widths)[::-1].cumsum()
        sizes = nodes.size[:, None] - np.arange(1, len(widths) + 1)
        return (self._best.score(nodes.rss[:, None] + costs, ranks) < self._best.scores[sizes] - 1e-9).any(axis=1)

    def _offer(self, nodes: _Nodes) -> None:
        scores = self._best.score(nodes.rss, nodes.rank)
        for at in np.flatnonzero((scores < self._best.scores[nodes.size]) & (nodes.doomed & ~nodes.dropped == 0)):
            dropped = {term for depth, term in enumerate(self._order) if nodes.dropped[at] >> depth & 1}
            self._best.offer(self._all - dropped, scores[at])

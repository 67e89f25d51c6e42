"""The passes that absorb terms. They give a study whose cross-products and rows are those within the levels.

1. The basis is summed by level, and the weights by the cells of each pair of terms.
2. If some rows are alone in a level, they are left out, and everything is summed again.
3. The levels' fit is taken off the plain cross-products.
4. Where that cancels too much, it is taken off each row in double-double, and what is left is fitted once more.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import combinations

import numpy as np
from msgspec.structs import asdict, replace

from lmcli import limits
from lmcli.core.double_double import DoubleDouble
from lmcli.core.factors import Cells
from lmcli.core.grouped_sums import GroupedSums
from lmcli.core.outcomes import Outcomes
from lmcli.core.types import Cell, M
from lmcli.data.dictionary import Dictionary
from lmcli.design.absorbed.equations import LevelEquations
from lmcli.design.absorbed.level_graph import Components, LevelGraph, Tables, singleton_levels
from lmcli.design.absorbed.within import Absorption, WithinBasis, WithinProducts
from lmcli.design.basis import Basis
from lmcli.design.cross_products import CrossProducts
from lmcli.design.frame import ModelFrame
from lmcli.design.level_sums import LevelAccumulator, LevelSums
from lmcli.design.recipe import Grouping
from lmcli.design.study import Study
from lmcli.errors import DataError, listed
from lmcli.frozen import Frozen


class AbsorbedStudy(Study, kw_only=True):
    """Its `sums` still count the singletons, which its frames leave out."""

    within: Outcomes[WithinProducts]

    @property
    def groups(self) -> Outcomes[None]:
        return self.within.then(lambda group, sums: None)

    def plain_sums(self, group: Cell) -> WithinProducts:
        return self.within.done[group]

    def precise_sums(self) -> Callable[[Cell], CrossProducts]:
        return lambda group: _refined(self.within.done[group], self._exact_sums[group])

    def revisit(self, work: Mapping[Cell, Callable[[ModelFrame], M]], copies: int = 2, width: int = 0) -> dict[Cell, M]:
        return super().revisit(work, copies, max(width, *(len(sums.basis) for sums in self.within.done.values())))

    @cached_property
    def _exact_sums(self) -> dict[Cell, _ExactSums]:
        return self.revisit({group: partial(_ExactSums.of, sums.basis) for group, sums in self.within.done.items()}, 8)


def absorb(study: Study) -> AbsorbedStudy:
    terms = study.formulas[0].absorbed
    plain = every_row = study.groups.then(lambda group, _: study.sums[group])
    totals = _level_sums(study, plain)
    singletons, emptied = _singletons(terms, totals)
    if singletons:
        study = replace(
            study, first_pass=replace(study.first_pass, frames=replace(study.frames, singletons=singletons))
        )
        again = study.summed(study.first_pass)
        plain = plain.then(lambda group, _: again[group] if group not in emptied else _no_rows(terms))
        totals = _level_sums(study, plain)
    within = plain.then(lambda group, sums: _within(study, sums, totals.pop(group), every_row.done[group].n - sums.n))
    return AbsorbedStudy(**asdict(study), within=within)


def _level_sums(study: Study, plain: Outcomes[CrossProducts]) -> dict[Cell, LevelSums]:
    work = {group: partial(_by_level, sums.basis, study.formulas[0].absorbed) for group, sums in plain.done.items()}
    return {group: accumulator.total() for group, accumulator in study.revisit(work).items()}


def _by_level(basis: Basis, terms: tuple[Grouping, ...], frame: ModelFrame) -> LevelAccumulator:
    """The first sum counts the rows. Under weights, the basis follows it; without them, it is the basis's constant."""
    rows, weights = basis.rows(frame), frame.weights
    counted = [rows.dense[0]]
    if weights is not None:
        rows = replace(rows, dense=rows.dense * weights, values=rows.values * weights)
        counted.append(weights)
    cells = rows.sparse(len(basis)) if len(rows.places) else None
    values = dict.fromkeys(terms, (*counted, *rows.dense[1:]))
    return LevelAccumulator.of(frame, values, dict.fromkeys(combinations(terms, 2), counted), cells)


def _tables(total: LevelSums, value: int) -> Tables:
    terms = list(total.levels)
    return {(terms.index(a), terms.index(b)): tables[value] for (a, b), tables in total.crossed.items()}


def _singletons(
    terms: tuple[Grouping, ...], totals: Mapping[Cell, LevelSums]
) -> tuple[dict[Grouping, Dictionary], set[Cell]]:
    """The levels to leave out, each after the labels of its group; and the groups that would have no rows left."""
    cells: dict[Grouping, list[Cell]] = {term: [] for term in terms}
    emptied = set()
    for group, total in totals.items():
        for term, lost in zip(terms, singleton_levels([total.sums[term][0] for term in terms], _tables(total, 0))):
            if lost.any():
                cells[term] += [group + cell for cell in total.levels[term][np.flatnonzero(lost)].cells]
            if lost.all():
                emptied.add(group)
    return {term: Dictionary.of_cells(lost) for term, lost in cells.items() if lost}, emptied


def _no_rows(terms: tuple[Grouping, ...]) -> CrossProducts:
    raise DataError(
        f"there are no usable rows: each is alone in a level of {listed(map(':'.join, terms))}, or is once others go",
        "Absorb coarser terms. A column that numbers the rows cannot be absorbed",
    )


def _within(study: Study, plain: CrossProducts, total: LevelSums, singletons: int) -> WithinProducts:
    basis, tables = plain.basis, _tables(total, -1)
    sizes = list(map(len, total.levels.values()))
    _check_size(study, sum(sizes), len(basis))
    sums = [each[-len(basis.recipe.monomials) :].T for each in total.sums.values()]
    if total.sparse:
        sums = [np.hstack([dense, cells.toarray()]) for dense, cells in zip(sums, total.sparse.values())]
    progress = partial(study.data.source.progress, "Absorbing", None)
    equations = LevelEquations([each[:, 0].copy() for each in sums], tables, progress)
    leverage = equations.leverage() if study.spec.needs_leverage else None
    if leverage and not leverage.is_exact and study.spec.covariance.needs_leverage:
        raise DataError(
            f"--se {study.spec.covariance.kind} needs each row's leverage, which is had only where the absorbed terms "
            f"beside the largest have at most {limits.LEVERAGE_LEVELS:,} levels",
            "Use --se hc1, or --cluster",
        )
    effects, explained = equations.solve(sums, plain.rounded.diagonal())
    graph = LevelGraph(sizes, {pair: Components.of(table) for pair, table in tables.items()})
    within = WithinBasis(basis.recipe, basis.centring, basis.cells, total.levels, effects, leverage)
    kept = asdict(plain)
    kept |= {"basis": within, "gram": plain.rounded - explained}
    return WithinProducts(**kept, plain=plain, absorption=Absorption(graph, equations, singletons))


def _check_size(study: Study, levels: int, columns: int) -> None:
    if levels > limits.GROUPING_LEVELS:
        raise DataError(
            f"the absorbed terms have {levels:,} levels, more than the limit of {limits.GROUPING_LEVELS:,} in all",
            "Absorb fewer or coarser terms",
        )
    if levels * columns > limits.ABSORBED_SUMS:
        raise DataError(
            f"{levels:,} absorbed levels by {columns:,} columns pass the limit of {limits.ABSORBED_SUMS:,} sums",
            "Absorb the factors whose coefficients you do not need"
            if study.schema.recipe.factors
            else "Use fewer terms",
        )


class _ExactSums(Frozen):
    """Of the rows within the levels: their cross-products, and the little that they still add up to in each level."""

    products: GroupedSums
    by_level: LevelAccumulator

    @staticmethod
    def of(basis: WithinBasis, frame: ModelFrame) -> _ExactSums:
        rows = basis.exact_rows(frame)
        weighted = rows if frame.weights is None else rows * DoubleDouble.of(frame.weights)
        products = GroupedSums.of_products(Cells.of([], len(frame)), weighted, rows)
        return _ExactSums(products, LevelAccumulator.of(frame, dict.fromkeys(basis.absorbed, weighted.high)))

    def merge(self, later: _ExactSums) -> _ExactSums:
        return _ExactSums(self.products.merge(later.products), self.by_level.merge(later.by_level))


def _refined(rough: WithinProducts, exact: _ExactSums) -> WithinProducts:
    basis, gram = rough.basis, exact.products.sums[0]
    # Of a column that the levels span, only rounding is left, which needs few digits.
    squares = gram.high.diagonal() + 1e-12 * rough.norms**2
    corrections, explained = rough.fit_on_levels(exact.by_level.total(), squares)
    basis = replace(basis, effects=[effects + each for effects, each in zip(basis.effects, corrections)])
    return replace(rough, basis=basis, gram=gram + DoubleDouble.of(-explained))

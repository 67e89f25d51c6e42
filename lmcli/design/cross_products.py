"""One group's cross-products B'WB, for its basis B and weights W, laid out from the sums of a pass."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property, partial, reduce
from operator import add

import numpy as np
from msgspec import field

from lmcli import limits
from lmcli.core.double_double import DoubleDouble
from lmcli.core.grouped_sums import GroupedSums
from lmcli.core.types import Cell, Floats, Ints
from lmcli.data.omitted import LineRange
from lmcli.design.basis import Basis
from lmcli.design.centring import Centring
from lmcli.design.cross_product_pass import CrossProductPass, Sums, joint
from lmcli.design.dropped import Dropped, no_usable_rows
from lmcli.design.recipe import Grouping, too_many_columns
from lmcli.errors import DataError, Notice, listed
from lmcli.formula.learned import Learned
from lmcli.formula.syntax import Node, label
from lmcli.frozen import Frozen

Gram = Floats | DoubleDouble
# Of some counts, or of the products of two groupings.
_Name = str | tuple[Grouping, Grouping]


class CrossProducts(Frozen):
    basis: Basis
    gram: Gram
    n: int
    log_weights: float = 0.0
    totals: dict[Node, float] = field(default_factory=dict)
    dropped: Dropped = field(default_factory=Dropped)
    # For each fold of a cross-validation, what lays out its own cross-products. They are too large to keep together.
    folds: tuple[Callable[[], CrossProducts], ...] = ()
    learned: Learned = field(default_factory=Learned)

    @property
    def is_precise(self) -> bool:
        return isinstance(self.gram, DoubleDouble)

    def absorbed_rank(self, without: Collection[Grouping] = ()) -> int:
        """The degrees of freedom that absorbed terms have taken, or that all but some of them would."""
        return 0

    @property
    def rounded(self) -> Floats:
        return self.gram.high if isinstance(self.gram, DoubleDouble) else self.gram

    @cached_property
    def norms(self) -> Floats:
        return np.sqrt(np.abs(self.rounded.diagonal()))

    @cached_property
    def rounding(self) -> Floats:
        return self.basis.rounding(self.norms)

    @property
    def total_weight(self) -> float:
        return float(self.rounded[0, 0])

    @property
    def means(self) -> Floats:
        """Of the variables."""
        centring, count = self.basis.centring, len(self.basis.recipe.variables)
        monomials = self.rounded[0, : len(self.basis.recipe.monomials)] / self.total_weight
        means = centring.centres[:, 0] + monomials[1 : 1 + count]
        if centring.pilot is not None:
            means[-1] += centring.pilot @ monomials
        return means

    def __add__(self, other: CrossProducts) -> CrossProducts:
        return CrossProducts(self.basis, add(self.gram, other.gram), self.n + other.n)

    def __sub__(self, other: CrossProducts) -> CrossProducts:
        negative = other.gram.scaled(-1) if isinstance(other.gram, DoubleDouble) else -other.gram
        return self + CrossProducts(self.basis, negative, -other.n)


class CrossProductsByGroup:
    """The sums of a pass, sorted into groups. Matrices are laid out one group at a time."""

    def __init__(self, sums: Sums, summing: CrossProductPass, omitted: tuple[LineRange, ...]) -> None:
        self._sums, self._pass, self._omitted = sums, summing, omitted
        self._by = len(summing.frames.by)
        self._strata = self._by + bool(summing.extras.folds)
        self._bases: dict[tuple[tuple[Cell, ...], ...], Basis] = {}
        self._rows: dict[_Name, dict[Cell, list[int]]] = {}
        counts = sums.left_out.counts if sums.left_out else None
        self._left_out = dict(zip(counts.keys, counts.sums.astype(int))) if counts else {}
        every: list[tuple[_Name, GroupedSums]] = [*sums.products.items(), *sums.counts.items()]
        for name, grouped in every:
            rows = self._rows[name] = defaultdict(list)
            for row, key in enumerate(grouped.keys):
                rows[key[: self._by]].append(row)

    @property
    def groups(self) -> set[Cell]:
        return {group for name in self._sums.counts for group in self._rows[name] if "" not in group}

    @property
    def rows_used(self) -> int:
        return int(self._sums.counts["used"].sums[:, 0].sum()) if "used" in self._sums.counts else 0

    @property
    def few_values(self) -> dict[Node, int]:
        """How many distinct values each variable has, where they are few."""
        return {node: len(found.values) for node, found in self._sums.few_values.items() if found.values}

    @property
    def all_dropped(self) -> Dropped:
        return self.dropped(*{*self._rows.get("dropped", ()), *self._left_out})

    @property
    def notices(self) -> list[Notice]:
        """What concerns the input as a whole."""
        notices = list(self._sums.notices.values())
        if homeless := {*self._rows.get("dropped", ()), *self._left_out} - self.groups:
            notices += self.dropped(*homeless).notices
        return notices

    @cached_property
    def missing_codes(self) -> dict[str, list[float]]:
        """By column."""
        extremes = self._sums.screening.extremes
        return extremes.codes(list(self._pass.frames.reading.numbers)) if extremes else {}

    def means(self) -> dict[Cell, Floats]:
        grouped, recipe, centring = self._sums.products[(), ()], self._pass.recipe, self._pass.centring
        overall = Basis(recipe, centring, {})
        return {
            group: CrossProducts(overall, self._checked(grouped.sums[rows].sum(axis=0), centring), 0).means
            for group, rows in self._rows[(), ()].items()
        }

    def cell_counts(self, group: Cell) -> dict[Cell, int]:
        """The rows in each cell of the marginal means."""
        counts = self._sums.counts["cells"]
        return {counts.keys[row][self._strata :]: int(counts.sums[row]) for row in self._rows["cells"][group]}

    def dropped(self, *groups: Cell) -> Dropped:
        rows = [row for group in groups for row in self._rows.get("dropped", {}).get(group, ())]
        excluded, unknown = (sum(int(self._left_out.get(group, (0, 0))[at]) for group in groups) for at in (0, 1))
        counts = self._sums.counts["dropped"].sums[rows].sum(axis=0) if rows else (0, 0)
        incomplete, weightless, *gaps = map(int, counts)
        named = [*zip(self._pass.frames.columns, gaps), ("a value for --where", unknown)]
        by_column = {name: count for name, count in named if count}
        return Dropped(
            incomplete + unknown, weightless, by_column, self._sums.missing_spellings, excluded, self._omitted
        )

    def __getitem__(self, group: Cell) -> CrossProducts:
        dropped = self.dropped(group)
        if group not in self._rows.get("used", ()):
            raise no_usable_rows(dropped)
        used, rows = self._sums.counts["used"], self._rows["used"][group]
        basis = self._basis(group)
        parts = [partial(self._part, used.keys[row], int(used.sums[row, 0]), basis) for row in rows]
        n, log_weights, *totals = used.sums[rows].sum(axis=0).tolist()
        whole = CrossProducts(
            basis,
            reduce(add, (part() for part in parts)).gram,
            int(n),
            log_weights,
            dict(zip(self._pass.totals, totals)),
            dropped,
            tuple(parts) if self._pass.extras.folds else (),
            self._pass.frames.learned.of_group(self._pass.frames.group_numbers.get(group, 0)),
        )
        self._checked(whole.rounded, basis.centring)
        return whole

    def _basis(self, group: Cell) -> Basis:
        """Groups with the same cells share a basis, and with it their design."""
        summing, cells = self._pass, {}
        for grouping in summing.recipe.groupings:
            keys = self._sums.products[grouping, grouping].keys
            cells[grouping] = sorted({keys[row][self._strata :] for row in self._rows[grouping, grouping][group]})
        size = sum(len(cells[grouping]) * len(monomials) for grouping, monomials in summing.recipe.groupings.items())
        if size > 2 * limits.MODEL_COLUMNS:
            raise too_many_columns(
                f"the levels of {listed(summing.recipe.factors)} make", "Use fewer or coarser factors"
            )
        if summing.means is not None:
            return Basis(summing.recipe, Centring(summing.means[group][:, None]), cells)
        return self._bases.setdefault(tuple(map(tuple, cells.values())), Basis(summing.recipe, summing.centring, cells))

    def _part(self, stratum: Cell, n: int, basis: Basis) -> CrossProducts:
        """Of a group, or of one fold of it."""
        zeros = np.zeros((len(basis), len(basis)))
        gram = zeros if self._pass.means is None else DoubleDouble.of(zeros)
        for pair, grouped in self._sums.products.items():
            rows = [
                row for row in self._rows[pair][stratum[: self._by]] if grouped.keys[row][: self._strata] == stratum
            ]
            cells = [grouped.keys[row][self._strata :] for row in rows]
            left, right = (_places(basis, grouping, joint(pair), cells) for grouping in pair)
            sums = grouped.sums[rows]
            gram[right[:, None, :], left[:, :, None]] = sums
            gram[left[:, :, None], right[:, None, :]] = sums
        return CrossProducts(basis, gram, n)

    def _checked(self, gram: Floats, centring: Centring) -> Floats:
        recipe = self._pass.recipe
        squares = gram.diagonal()[: len(recipe.monomials)]
        wild = ~(squares < limits.MAGNITUDE**2) | ((squares > 0) & (squares < limits.MAGNITUDE**-2))
        wild |= ~(np.abs(centring.products(recipe)) < limits.MAGNITUDE)
        if wild.any():
            names = dict.fromkeys(label(recipe.variables[number]) for number in recipe.monomials[wild.argmax()])
            raise out_of_range(listed(names) or "the weights")
        return gram


def _places(basis: Basis, grouping: Grouping, names: Grouping, cells: list[Cell]) -> Ints:
    """For each cell of the factors `names`, the places of a grouping's monomials in it."""
    picked: Iterator[Cell] = zip(*([cell[at] for cell in cells] for at in map(names.index, grouping)))
    starts = list(map(basis.starts[grouping].__getitem__, picked)) if grouping else [0] * len(cells)
    return np.add.outer(starts, np.arange(len(basis.recipe.monomials_of(grouping))))


def out_of_range(subject: str) -> DataError:
    return DataError(
        f"{subject} has values or products beyond {1 / limits.MAGNITUDE:g} to {limits.MAGNITUDE:g} in size",
        "Rescale the column, or use --na if such a value means missing",
    )

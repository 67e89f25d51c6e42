"""The absorbed part of a fit. The study takes the levels' fit off every column; an estimator solves the rest."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, cast

import numpy as np

from lmcli.core.types import Bools, Floats
from lmcli.data.cells.levels import cell_order
from lmcli.design.recipe import Grouping
from lmcli.estimators.solution import Solution
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from lmcli.design.absorbed.within import WithinProducts


def absorbed_effects(solution: Solution) -> AbsorbedEffects | None:
    return AbsorbedEffects(solution, cast("WithinProducts", solution.sums)) if solution.sums.basis.is_within else None


class AbsorbedEffects(Frozen):
    solution: Solution
    sums: WithinProducts

    @property
    def levels(self) -> dict[Grouping, int]:
        return {term: len(levels) for term, levels in self.sums.basis.absorbed.items()}

    @property
    def singletons(self) -> int:
        return self.sums.absorption.singletons

    @property
    def has_leverage(self) -> bool:
        leverage = self.sums.basis.leverage
        return leverage is not None and leverage.is_exact

    @property
    def explained(self) -> float:
        """The response's sum of squares about its mean, less that within the levels."""
        total = self.sums.plain.rounded
        about_mean = self._squares(total) - (self._response[1:] @ total[0, 1:]) ** 2 / total[0, 0]
        return max(float(about_mean) - self._squares(self.sums.rounded), 0)

    @property
    def r_squared_within(self) -> float:
        solution = self.solution
        return math.nan if solution.has_constant_response else 1 - solution.rss / self._squares(self.sums.rounded)

    @property
    def zero_columns(self) -> Bools:
        """Those of the design that were 0 in every row before anything was absorbed."""
        raw, plain = self.solution.design.raw_in_basis, self.sums.plain
        return raw.combine(raw.combine(plain.rounded).T).diagonal() <= (1e-7 * raw.sizes(plain.norms)) ** 2

    def fit_of(self, combinations: Floats) -> list[Floats]:
        """For each term, the levels' fit to some combinations of the basis."""
        return [effects @ combinations for effects in self.sums.basis.effects]

    def level_effects(self, fitted: Floats) -> list[Floats]:
        """Each term's effects, given the slopes' part of the fitted values as a combination of the basis."""
        return self.fit_of(self._response - fitted)

    def estimates(self) -> Iterator[tuple[Grouping, list[str], Floats]]:
        """By term and in level order. After the first term, the first level of each connected set is 0."""
        design, orders = self.solution.design, self.sums.basis.recipe.orders
        effects, found = self.level_effects(design.raw_in_basis @ np.nan_to_num(self.solution.estimates)), []
        for at, (term, levels) in enumerate(self.sums.basis.absorbed.items()):
            cells = levels.cells
            order = np.array(cell_order(cells, term, orders))
            if at:
                sets = self.sums.absorption.graph.components[0, at]
                references = effects[at][order[np.unique(sets.second[order], return_index=True)[1]]]
                effects[at] -= references[sets.second]
                effects[0] += references[sets.first]
            found.append((term, [":".join(cells[code]) for code in order.tolist()], order))
        return ((term, labels, values[order]) for (term, labels, order), values in zip(found, effects))

    def _squares(self, gram: Floats) -> float:
        return float(self._response[1:] @ gram[1:, 1:] @ self._response[1:])

    @cached_property
    def _response(self) -> Floats:
        design = self.solution.design
        return design.in_basis([design.difference([design.formula.response], design.formula.offsets)]) @ np.ones(1)

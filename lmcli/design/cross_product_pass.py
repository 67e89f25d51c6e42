"""The first pass: what is kept of each block, and how it merges."""

from __future__ import annotations

import shlex
from functools import cache, cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from msgspec import Struct, field

from lmcli import limits
from lmcli.core.double_double import DoubleDouble
from lmcli.core.factors import Cells
from lmcli.core.grouped_sums import GroupedSums
from lmcli.core.types import Cell, Floats, Keyed
from lmcli.data.blocks import Block, LeftOut
from lmcli.data.screening.evidence import Screening
from lmcli.design.centring import Centring
from lmcli.design.crossing import Crossings, Effects
from lmcli.design.extras import Extras, FewValues
from lmcli.design.frame import FrameBuilder, ModelFrame
from lmcli.design.inputs.where import groups_of
from lmcli.design.recipe import Grouping, Recipe
from lmcli.errors import DataError, Notice, listed, quoted
from lmcli.formula.syntax import Node
from lmcli.formula.terms import grouping_text
from lmcli.frozen import Frozen

_MOST_SUMS = 10**8
_MOST_KEYS = 5 * 10**6


class Sums(Struct):
    summing: CrossProductPass | None
    # For each pair of groupings, by group, fold and cell: products of the monomials.
    products: Keyed[tuple[Grouping, Grouping], GroupedSums] = field(default_factory=Keyed)
    # "used", by group and fold: rows, the log of the weights, and the extra totals.
    # "dropped", by group: rows with a gap, other rows with no weight, and gaps in each column.
    # "cells", by group and cell of the marginal means: rows.
    counts: Keyed[str, GroupedSums] = field(default_factory=Keyed)
    screening: Screening = field(default_factory=Screening)
    few_values: Keyed[Node, FewValues] = field(default_factory=Keyed)
    missing_spellings: dict[str, set[str]] = field(default_factory=dict)
    notices: dict[str, Notice] = field(default_factory=dict)
    left_out: LeftOut | None = None
    # Each column with each quoted text of the terms that some row has.
    matched: set[tuple[str, str]] = field(default_factory=set)
    crossings: Crossings | None = None

    def merge(self, later: Sums) -> Sums:
        self.products.merge(later.products)
        self.counts.merge(later.counts)
        self.screening.merge(later.screening)
        self.few_values.merge(later.few_values)
        for name, spellings in later.missing_spellings.items():
            self.missing_spellings.setdefault(name, set()).update(spellings)
        self.notices = later.notices | self.notices
        if later.left_out:
            self.left_out = self.left_out.merge(later.left_out) if self.left_out else later.left_out
        self.matched |= later.matched
        if later.crossings:
            self.crossings = self.crossings.merge(later.crossings) if self.crossings else later.crossings
        if self.summing and "used" in self.counts:
            strata = len(self.counts["used"].keys)
            for pair, grouped in self.products.items():
                self.summing.check_size(pair, len(grouped.keys), strata)
        return self


class CrossProductPass(Frozen):
    frames: FrameBuilder
    recipe: Recipe
    centring: Centring
    # Given these, sums are in double-double, about each group's own means.
    means: dict[Cell, Floats] | None = None
    extras: Extras = Extras()
    # Expressions to add up over the rows used, unweighted.
    totals: tuple[Node, ...] = ()
    # Whether to look for rows of totals and for missing codes, which need be done only once.
    screens: bool = False
    # Random groupings to watch, so that too many crossed levels are refused at once.
    may_cross: tuple[tuple[Effects, Effects], ...] = ()

    @cached_property
    def pairs(self) -> list[tuple[Grouping, Grouping]]:
        return list(combinations_with_replacement([(), *self.recipe.groupings], 2))

    def __call__(self, block: Block) -> Sums:
        notices: dict[str, Notice] = {notice.code: notice for notice in block.notices}
        sums = Sums(self, missing_spellings=block.missing_spellings, notices=notices, left_out=block.left_out)
        sums.matched = self.frames.derivation.matched(block)
        frame = self.frames.frame(block)
        if self.screens:
            sums.screening = Screening.of(block, frame.rows)
        if len(frame) < len(block.lines):
            sums.counts["dropped"] = self._dropped(frame.block)
        if not len(frame):
            return sums
        if self.may_cross:
            sums.crossings = Crossings.of(self.may_cross, frame)

        strata = [frame.factors[name] for name in self.frames.by] + (
            [self.extras.folds.of(frame)] if self.extras.folds else []
        )

        @cache
        def cells(names: Grouping) -> Cells:
            return Cells.of([*strata, *(frame.factors[name] for name in names)], len(frame))

        for pair in self.pairs:
            self.check_size(pair, len(cells(joint(pair)).keys), len(cells(()).keys))
        sums.counts["used"] = GroupedSums(list(cells(()).keys), cells(()).totals(self._totalled(frame)))
        if self.extras.means:
            asked = cells(self.extras.means.factors(self.recipe.factors))
            sums.counts["cells"] = GroupedSums(list(asked.keys), np.bincount(asked.index).astype(float))
            sums.few_values = Keyed(zip(self.recipe.variables, map(FewValues.of, frame.values)))
        weighted, plain = self._columns(frame)
        with np.errstate(over="ignore", invalid="ignore"):
            for pair in self.pairs:
                sums.products[pair] = GroupedSums.of_products(cells(joint(pair)), weighted[pair[0]], plain[pair[1]])
        return sums

    def check_size(self, pair: tuple[Grouping, Grouping], cells: int, strata: int) -> None:
        names = joint(pair)
        if self.frames.by and strata > limits.GROUPS * (self.extras.folds.count if self.extras.folds else 1):
            raise DataError(
                f"--by {listed(self.frames.by)} makes more than the limit of {limits.GROUPS:,} groups",
                "It looks like an ID: group by a coarser column",
            )
        if pair[0] == pair[1] and cells > limits.LEVELS * strata:
            raise DataError(
                f"{quoted(':'.join(names))} has more than the limit of {limits.LEVELS:,} levels",
                "If it is an ID, leave it out, or move it from the terms to "
                f"--absorb {shlex.quote(grouping_text(names))}. "
                f"If it is a quantity, write {shlex.quote(f'I({names[0]})')}",
            )
        size = len(self.recipe.monomials_of(pair[0])) * len(self.recipe.monomials_of(pair[1]))
        if cells * size > _MOST_SUMS or cells > _MOST_KEYS:
            raise DataError(
                f"{listed([*self.frames.by, *names]) or 'the folds'} make {cells:,} cells, too many for this model",
                "Use fewer groups, folds, levels or terms",
            )

    def _columns(self, frame: ModelFrame) -> tuple[dict[Grouping, Any], dict[Grouping, Any]]:
        """Each grouping's monomials, with and without the weights."""

        def by_grouping(dense: Any) -> dict[Grouping, Any]:
            rows = {key: [self.recipe.position[each] for each in value] for key, value in self.recipe.groupings.items()}
            return {(): dense} | {grouping: dense[its_rows] for grouping, its_rows in rows.items()}

        dense: Any
        if self.means is None:
            dense = self.centring.expand(self.recipe, frame.values)
        else:
            groups = frame.cells(self.frames.by)
            centres = np.array([self.means[group] for group in groups.keys]).T
            centring = Centring(centres if len(groups.keys) == 1 else centres.take(groups.index, axis=1))
            dense = centring.expand_exactly(self.recipe, frame.values)
        plain = by_grouping(dense)
        if frame.weights is None:
            return plain, plain
        return by_grouping(dense * (frame.weights if self.means is None else DoubleDouble.of(frame.weights))), plain

    def _totalled(self, frame: ModelFrame) -> Floats:
        values = np.zeros((2 + len(self.totals), len(frame)))
        values[0] = 1
        if frame.weights is not None:
            np.log(frame.weights, out=values[1])
        if self.totals:
            inputs = ModelFrame.of(frame.block)
            values[2:] = self.frames.values_of(self.totals, inputs if len(inputs) == len(frame) else inputs[frame.rows])
        return values

    def _dropped(self, block: Block) -> GroupedSums:
        gaps, weightless = self.frames.gaps(block), self.frames.weightless(block)
        reasons = np.zeros((2 + len(self.frames.columns), len(block.lines)), dtype=bool)
        if gaps is not None:
            reasons[0], reasons[2:] = gaps.any(axis=0), gaps
        if weightless is not None:
            reasons[1] = weightless & ~reasons[0]
        cells = groups_of(block, self.frames.by)
        return GroupedSums(cells.keys, cells.totals(reasons))


def joint(pair: tuple[Grouping, Grouping]) -> Grouping:
    return tuple(sorted({*pair[0], *pair[1]}))

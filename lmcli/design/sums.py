"""The first pass: what is kept of each block, and how it merges."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from lmcli import limits
from lmcli.core.tally import Cells, Levels, Tally
from lmcli.core.twofold import Twofold
from lmcli.core.types import Cell, Floats, Keyed
from lmcli.data.blocks import Block
from lmcli.design.frame import Frame, Framer
from lmcli.design.origin import Origin
from lmcli.design.recipe import Grouping, Recipe
from lmcli.errors import DataError, Notice, listed, quoted
from lmcli.formula.arithmetic import evaluate
from lmcli.formula.syntax import Node

_MOST_SUMS = 10**8
_MOST_KEYS = 5 * 10**6


@dataclass(frozen=True)
class Folds:
    count: int
    seed: int

    def of(self, frame: Frame) -> Levels:
        """Each stretch of `count` lines gives one row to each fold, from a start drawn by SplitMix64."""
        stretch, place = np.divmod(frame.block.lines[frame.rows] - frame.block.file.first_line, self.count)
        mixed = (stretch.astype(np.uint64) + np.uint64((self.seed << 40) % 2**64 + 1)) * np.uint64(
            0x9E3779B97F4A7C15
        )
        for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(multiplier)
        start = (mixed >> np.uint64(33)).astype(np.intp)
        return Levels((place + start) % self.count, list(map(str, range(self.count))))


@dataclass
class Sums:
    summer: Summer | None
    # For each pair of groupings, by group, fold and cell: products of the monomials.
    products: Keyed = field(default_factory=Keyed)
    # "used", by group and fold: rows, the log of the weights, and the logs that the summer asks for.
    # "dropped", by group: rows with a gap, other rows with no weight, and gaps in each column.
    counts: Keyed = field(default_factory=Keyed)
    missing_spellings: dict[str, set[str]] = field(default_factory=dict)
    notices: dict[str, Notice] = field(default_factory=dict)

    def merge(self, later: Sums) -> Sums:
        self.products.merge(later.products)
        self.counts.merge(later.counts)
        for name, spellings in later.missing_spellings.items():
            self.missing_spellings.setdefault(name, set()).update(spellings)
        self.notices = later.notices | self.notices
        if self.summer and "used" in self.counts:
            strata = len(self.counts["used"].keys)
            for pair, tally in self.products.items():
                self.summer.check_size(pair, len(tally.keys), strata)
        return self


@dataclass(frozen=True)
class Summer:
    framer: Framer
    recipe: Recipe
    origin: Origin
    # Given these, sums are in double-double, about each group's own means.
    means: dict[Cell, Floats] | None = None
    folds: Folds | None = None
    logged: tuple[Node, ...] = ()

    @cached_property
    def pairs(self) -> list[tuple[Grouping, Grouping]]:
        return list(combinations_with_replacement([(), *self.recipe.groupings], 2))

    def __call__(self, block: Block) -> Sums:
        notices = {notice.code: notice for notice in block.notices}
        sums = Sums(self, missing_spellings=block.missing_spellings, notices=notices)
        frame = self.framer.frame(block)
        if len(frame) < len(block.lines):
            sums.counts["dropped"] = self._dropped(block)
        if not len(frame):
            return sums

        strata = [frame.factors[name] for name in self.framer.by] + (
            [self.folds.of(frame)] if self.folds else []
        )

        @cache
        def cells(names: Grouping) -> Cells:
            return Cells.of([*strata, *(frame.factors[name] for name in names)], len(frame))

        for pair in self.pairs:
            self.check_size(pair, len(cells(joint(pair)).keys), len(cells(()).keys))
        sums.counts["used"] = Tally(list(cells(()).keys), cells(()).totals(self._logs(frame)))
        weighted, plain = self._columns(frame)
        with np.errstate(over="ignore", invalid="ignore"):
            for pair in self.pairs:
                sums.products[pair] = Tally.of_products(cells(joint(pair)), weighted[pair[0]], plain[pair[1]])
        return sums

    def check_size(self, pair: tuple[Grouping, Grouping], cells: int, strata: int) -> None:
        names = joint(pair)
        if self.framer.by and strata > limits.GROUPS * (self.folds.count if self.folds else 1):
            raise DataError(
                f"--by {listed(self.framer.by)} makes more than the limit of {limits.GROUPS:,} groups",
                "It looks like an ID: group by a coarser column",
            )
        if pair[0] == pair[1] and cells > limits.LEVELS * strata:
            raise DataError(
                f"{quoted(':'.join(names))} has more than the limit of {limits.LEVELS:,} levels",
                f"If it is an ID, leave it out of the terms. If it is a quantity, write {shlex.quote(f'I({names[0]})')}",
            )
        size = len(self.recipe.monomials_of(pair[0])) * len(self.recipe.monomials_of(pair[1]))
        if cells * size > _MOST_SUMS or cells > _MOST_KEYS:
            raise DataError(
                f"{listed([*self.framer.by, *names]) or 'the folds'} make {cells:,} cells, too many for a model this wide",
                "Use fewer groups, folds, levels or terms",
            )

    def _columns(self, frame: Frame) -> tuple[dict[Grouping, Any], dict[Grouping, Any]]:
        """Each grouping's monomials, with and without the weights."""

        def by_grouping(dense: Any) -> dict[Grouping, Any]:
            rows = {
                key: [self.recipe.position[each] for each in value]
                for key, value in self.recipe.groupings.items()
            }
            return {(): dense} | {grouping: dense[its_rows] for grouping, its_rows in rows.items()}

        dense: Any
        if self.means is None:
            dense = self.origin.expand(self.recipe, frame.values)
        else:
            groups = frame.cells(self.framer.by)
            centres = np.array([self.means[group] for group in groups.keys]).T
            origin = Origin(centres if len(groups.keys) == 1 else centres.take(groups.index, axis=1))
            dense = origin.expand_exactly(self.recipe, frame.values)
        plain = by_grouping(dense)
        if frame.weights is None:
            return plain, plain
        return by_grouping(
            dense * (frame.weights if self.means is None else Twofold.of(frame.weights))
        ), plain

    def _logs(self, frame: Frame) -> Floats:
        logs = np.zeros((2 + len(self.logged), len(frame)))
        logs[0] = 1
        if frame.weights is not None:
            np.log(frame.weights, out=logs[1])
        names = list(self.framer.reading.numbers)
        for row, node in enumerate(self.logged, start=2):
            logs[row] = evaluate(node, lambda name: frame.block.numbers[names.index(name), frame.rows])
        return logs

    def _dropped(self, block: Block) -> Tally:
        gaps, weightless = self.framer.gaps(block), self.framer.weightless(block)
        reasons = np.zeros((2 + len(self.framer.columns), len(block.lines)), dtype=bool)
        if gaps is not None:
            reasons[0], reasons[2:] = gaps.any(axis=0), gaps
        if weightless is not None:
            reasons[1] = weightless & ~reasons[0]
        # Rows that miss their group are counted under the label "".
        by = [block.factors[name] for name in self.framer.by]
        cells = Cells.of([Levels(levels.codes + 1, ["", *levels.labels]) for levels in by], len(block.lines))
        return Tally(cells.keys, cells.totals(reasons))


def joint(pair: tuple[Grouping, Grouping]) -> Grouping:
    return tuple(sorted({*pair[0], *pair[1]}))

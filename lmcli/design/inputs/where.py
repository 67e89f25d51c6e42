"""--where, and the check that quoted text is some row's."""

from __future__ import annotations

from collections.abc import Collection
from difflib import get_close_matches
from functools import partial

import numpy as np
from msgspec.structs import replace

from lmcli import limits
from lmcli.core.factors import Cells, Levels
from lmcli.core.grouped_sums import GroupedSums
from lmcli.core.types import Ints
from lmcli.data.blocks import Block, LeftOut, Reading
from lmcli.data.cells.kinds import Kind
from lmcli.data.cells.levels import in_order
from lmcli.data.dataset import Dataset
from lmcli.data.passes.jobs import BlockSize
from lmcli.design.inputs.derivation import Derivation, Lagged
from lmcli.design.inputs.needs import ColumnTypes, plan_reading
from lmcli.errors import DataError, listed, quoted
from lmcli.formula.syntax import Node
from lmcli.frozen import Frozen


class Where(Frozen, eq=False):
    condition: Node
    reading: Reading
    derivation: Derivation
    by: tuple[str, ...]

    @staticmethod
    def of(condition: Node, types: ColumnTypes, by: dict[str, Kind], lagged: Lagged | None) -> Where:
        reading, derivation = plan_reading(types, [condition], by, lagged=lagged)
        return Where(condition, replace(reading, checks_guesses=False), derivation, tuple(by))

    def select(self, block: Block) -> tuple[Ints, LeftOut]:
        holds = self.derivation.value(self.condition, block)
        reasons = np.array([holds == 0, np.isnan(holds)])
        cells = groups_of(block, self.by)
        left_out = LeftOut(GroupedSums(cells.keys, cells.totals(reasons)), self.derivation.matched(block))
        return np.flatnonzero(~reasons.any(axis=0)), left_out


def groups_of(block: Block, by: tuple[str, ...]) -> Cells:
    """Rows that miss their group fall under the label ""."""
    factors = [block.factors[name] for name in by]
    return Cells.of([Levels(levels.codes + 1, ["", *levels.labels]) for levels in factors], len(block.lines))


def check_matched(data: Dataset, texts: Collection[tuple[str, str]], matched: set[tuple[str, str]]) -> None:
    """A misspelt level would make a condition false in every row. One that only left-out rows have is no such fault."""
    for column, text in (pair for pair in texts if pair not in matched):
        reading = Reading(data.source.spelling, factors={column: Kind.LABELS}, checks_guesses=False)
        labels = data.scan(reading, partial(_labels, column, text), BlockSize()) or _Labels()
        if text in labels:
            continue
        folded = {label.casefold(): label for label in sorted(labels)}
        near = [folded[each] for each in get_close_matches(text.casefold(), folded)]
        hint = f"Its values are {listed(map(quoted, in_order(labels)), 12)}"
        if data.source.spelling.is_missing(text, "."):
            hint = "That spells a missing value, for which any comparison is unknown. Leave this one out"
        elif near:
            hint = f"Did you mean {' or '.join(map(quoted, near))}?"
        raise DataError(f"no row has {quoted(text)} in column {quoted(column)}", hint)


class _Labels(set[str]):
    def merge(self, later: _Labels) -> _Labels:
        self.update(later)
        return self


def _labels(column: str, text: str, block: Block) -> _Labels:
    """Of an ID, only those that are alike enough to be offered."""
    labels = block.factors[column].labels
    return _Labels(labels if len(labels) <= limits.LEVELS else [each for each in labels if each[:-1] == text[:-1]])

"""From the columns of a file to a model's inputs and factors: dates, lags, conditions, and factors of expressions."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import numpy as np
from msgspec import field
from msgspec.structs import replace

from lmcli.core.factors import Levels, crossed
from lmcli.core.types import Floats
from lmcli.data.blocks import Block
from lmcli.data.cells.levels import numeral
from lmcli.data.cells.looks import clean
from lmcli.errors import DataError
from lmcli.formula.arithmetic import operate
from lmcli.formula.inputs import is_lagged_column, may_compare_labels, operands
from lmcli.formula.syntax import Literal, Name, Node, Text, columns_in, operator_of
from lmcli.frozen import Frozen

# Gives the value of a lagged column in each row of a block.
Lagged = Callable[[Node, Block], Floats]
# Whole numbers within so narrow a range are told apart by counting, which is quicker than a sort.
_COUNTED_RANGE = 10_000
# From here on, neighbouring whole numbers round to one double, and so would be equal.
LONG_ID = 2**53


class Derivation(Frozen):
    # The numeric columns of the blocks that it is given.
    columns: tuple[str, ...]
    # Those of the blocks that it makes, by label. Then the factors that it adds.
    inputs: Mapping[str, Node]
    factors: Mapping[str, Node] = field(default_factory=dict)
    # The comparisons that are of labels, and the columns whose labels are read for them alone.
    comparisons: frozenset[Node] = frozenset()
    compared_only: frozenset[str] = frozenset()
    lagged: Lagged | None = None
    # The factors whose levels are numbers, which have one spelling each.
    numerals: frozenset[str] = frozenset()

    def __call__(self, block: Block) -> Block:
        if self._changes_nothing:
            return block
        numbers = np.empty((len(self.inputs), len(block.lines)))
        for row, node in zip(numbers, self.inputs.values()):
            row[:] = self.value(node, block)
        factors = {name: levels for name, levels in block.factors.items() if name not in self.compared_only}
        factors |= {name: _as_levels(self.value(node, block)) for name, node in self.factors.items()}
        return replace(block, numbers=numbers, has_gaps=bool(np.isnan(numbers).any()), factors=factors)

    def value(self, node: Node, block: Block) -> Floats:
        if isinstance(node, Name):
            return block.dates[node.text] if node.text in block.dates else block.numbers[self._rows[node.text]]
        if self.lagged and is_lagged_column(node):
            return self.lagged(node, block)
        if node in self.comparisons:
            return self._compared(node, block)
        values = [self.value(operand, block) for operand in operands(node)]
        if may_compare_labels(node):
            _check_long_ids(node, values[0], values[1], block)
        return operate(node, values)

    @cached_property
    def texts(self) -> list[tuple[str, str]]:
        """Each column with each quoted text that it is compared with."""
        return sorted({pair for node in self.comparisons for pair in _texts(node)})

    def matched(self, block: Block) -> set[tuple[str, str]]:
        """Those of them that some row has."""
        return {(name, text) for name, text in self.texts if self._level(name, text) in block.factors[name].labels}

    def _level(self, column: str, text: str) -> str:
        """Among labels, "1.10" is not "1.1", nor "007" "7"."""
        return numeral(clean(text)) if column in self.numerals else clean(text)

    def _compared(self, comparison: Node, block: Block) -> Floats:
        left, *others = (block.factors[part.text] for part in operands(comparison) if isinstance(part, Name))
        # The last entry of each table is for the code -1 of a missing cell.
        if others:
            places = {label: at for at, label in enumerate(left.labels)}
            right = np.array([*(places.get(label, -1) for label in others[0].labels), np.nan])[others[0].codes]
            equal = np.where((left.codes < 0) | np.isnan(right), np.nan, left.codes == right)
        else:
            wanted = {self._level(name, text) for name, text in _texts(comparison)}
            equal = np.array([*map(wanted.__contains__, left.labels), np.nan])[left.codes]
        return 1 - equal if operator_of(comparison) == "!=" else equal

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.columns)}

    @cached_property
    def _changes_nothing(self) -> bool:
        return list(self.inputs.values()) == list(map(Name, self.columns)) and not (self.factors or self.compared_only)


def _texts(comparison: Node) -> Iterator[tuple[str, str]]:
    parts = operands(comparison)
    name = next(part.text for part in parts if isinstance(part, Name))
    return ((name, part.text) for part in parts if isinstance(part, Text | Literal))


def _check_long_ids(comparison: Node, left: Floats, right: Floats, block: Block) -> None:
    if (doubtful := (left == right) & (np.abs(left) >= LONG_ID)).any():
        raise DataError(
            f"{block.file.place(block.lines[doubtful.argmax()])}: {comparison} compares numbers with too many digits "
            "to tell from their neighbours",
            f"If they are IDs, add --text {shlex.join(columns_in(comparison))}",
        )


def _as_levels(values: Floats) -> Levels:
    known = ~np.isnan(values)
    # Adding zero makes 0 of -0.
    present = values[known] + 0.0
    low = present.min(initial=0)
    if (present == np.floor(present)).all() and present.max(initial=0) - low < _COUNTED_RANGE:
        index, examples = crossed([(present - low).astype(np.intp)], [_COUNTED_RANGE])
        distinct = present[examples]
    else:
        distinct, index = np.unique(present, return_inverse=True)
    # As in R, numbers that agree to 15 digits are one level.
    labels, merged = np.unique([numeral(f"{value:.15g}") for value in distinct.tolist()], return_inverse=True)
    codes = np.full(len(values), -1)
    codes[known] = merged[index]
    return Levels(codes, labels.tolist())

"""From a block to the rows that a model uses, and the values of its variables in them."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmcli.core.factors import Cells, Levels
from lmcli.core.scramble import scrambled
from lmcli.core.types import Bools, Cell, Floats, Ints
from lmcli.data.blocks import Block, Reading
from lmcli.errors import DataError, quoted
from lmcli.formula.arithmetic import evaluate
from lmcli.formula.syntax import Name, Node, columns_in


@dataclass(frozen=True)
class ModelFrame:
    block: Block
    # Positions in the block.
    rows: Ints
    # One row for each variable.
    values: Floats
    weights: Floats | None
    factors: dict[str, Levels]

    @staticmethod
    def of(block: Block) -> ModelFrame:
        """All its rows, with the numeric columns for variables."""
        return ModelFrame(block, np.arange(len(block.lines)), block.numbers, None, block.factors)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Ints) -> ModelFrame:
        weights = None if self.weights is None else self.weights[index]
        factors = {name: levels[index] for name, levels in self.factors.items()}
        return ModelFrame(self.block, self.rows[index], self.values.take(index, axis=1), weights, factors)

    def sampled(self, share: float) -> Ints:
        """About this share of the rows, chosen by their lines, so that no block size can change which."""
        if share >= 1:
            return np.arange(len(self))
        file = self.block.file
        salt = zlib.crc32(repr(file.sample(0)).encode(errors="replace"))
        return np.flatnonzero(scrambled(self.block.lines[self.rows] - file.first_line, salt) < share * 2**31)

    def cells(self, names: tuple[str, ...]) -> Cells:
        return Cells.of([self.factors[name] for name in names], len(self))

    def groups(self, by: tuple[str, ...]) -> Iterator[tuple[Cell, ModelFrame]]:
        if len(self) and not by:
            yield (), self
        elif len(self):
            cells = self.cells(by)
            yield from zip(cells.keys, map(self.__getitem__, cells.members()))


@dataclass(frozen=True)
class FrameBuilder:
    reading: Reading
    variables: tuple[Node, ...]
    weights: str | None = None
    by: tuple[str, ...] = ()

    @cached_property
    def columns(self) -> list[str]:
        """A row must have a value in each of these."""
        return list(dict.fromkeys([*self.reading.numbers, *self.reading.factors]))

    @cached_property
    def _number_rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.reading.numbers)}

    @cached_property
    def _variables_are_columns(self) -> bool:
        return self.variables == tuple(map(Name, self.reading.numbers))[: len(self.variables)]

    def gaps(self, block: Block) -> Bools | None:
        """Columns by rows, or None if the block has none."""
        if not block.has_gaps and all(levels.codes.min(initial=0) >= 0 for levels in block.factors.values()):
            return None
        gaps = np.zeros((len(self.columns), len(block.lines)), dtype=bool)
        np.isnan(block.numbers, out=gaps[: len(block.numbers)])
        for name, levels in block.factors.items():
            gaps[self.columns.index(name)] |= levels.codes < 0
        return gaps

    def weightless(self, block: Block) -> Bools | None:
        return block.numbers[self._number_rows[self.weights]] == 0 if self.weights else None

    def complete(self, block: Block) -> ModelFrame:
        """The rows with no gap and some weight."""
        frame, gaps, dropped = ModelFrame.of(block), self.gaps(block), self.weightless(block)
        if gaps is not None:
            dropped = np.logical_or(gaps.any(axis=0), False if dropped is None else dropped)
        return self.evaluated(frame if dropped is None or not dropped.any() else frame[np.flatnonzero(~dropped)])

    def evaluated(self, frame: ModelFrame) -> ModelFrame:
        """With variables in place of columns. A value outside a function's domain is NaN."""
        columns = frame.values
        if self._variables_are_columns:
            values = columns[: len(self.variables)]
        else:
            values = np.array(
                [evaluate(node, lambda name: columns[self._number_rows[name]]) for node in self.variables]
            )
        weights = columns[self._number_rows[self.weights]] if self.weights else None
        if weights is not None and (weights < 0).any():
            block, row = frame.block, frame.rows[(weights < 0).argmax()]
            cell = self._cells(block, row, [str(self.weights)])
            place = block.file.place(block.lines[row])
            raise DataError(f"{place}: the weight is negative: {cell}", "Weights are precisions: 0 or more")
        return ModelFrame(frame.block, frame.rows, values, weights, frame.factors)

    def frame(self, block: Block) -> ModelFrame:
        """The complete rows, which must all be usable."""
        frame = self.complete(block)
        if not self._variables_are_columns and (undefined := np.isnan(frame.values)).any():
            at = undefined.any(axis=0).argmax()
            raise self._undefined(self.variables[undefined[:, at].argmax()], block, frame.rows[at])
        return frame

    def _undefined(self, variable: Node, block: Block, row: int) -> DataError:
        names = columns_in(variable)
        value = block.numbers[self._number_rows[names[0]], row]
        example = ", such as log1p" if "log" in str(variable) and value == 0 else ""
        return DataError(
            f"{block.file.place(block.lines[row])}: {variable} is undefined where {self._cells(block, row, names)}",
            f"Use another transform{example}. If that value means missing, add --na {value:.15g}",
        )

    def _cells(self, block: Block, row: int, names: list[str]) -> str:
        return " and ".join(f"{quoted(name)} is {block.numbers[self._number_rows[name], row]:.15g}" for name in names)

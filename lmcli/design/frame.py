"""From a block to the rows that a model uses, and the values of its variables in them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from msgspec import field
from msgspec.structs import replace

from lmcli.core.factors import Cells, Levels
from lmcli.core.scramble import scrambled
from lmcli.core.types import Bools, Cell, Floats, Ints
from lmcli.data.blocks import Block, Reading
from lmcli.data.dictionary import Dictionary
from lmcli.design.inputs.derivation import Derivation
from lmcli.design.time.spec import ClockSpec
from lmcli.errors import DataError, quoted
from lmcli.formula.arithmetic import evaluate
from lmcli.formula.inputs import inputs_of
from lmcli.formula.learned import Learned
from lmcli.formula.syntax import LEARNED, Node, calls_in
from lmcli.frozen import Frozen


class ModelFrame(Frozen):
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

    def __getitem__(self, index: Ints) -> Self:
        weights = None if self.weights is None else self.weights[index]
        factors = {name: levels[index] for name, levels in self.factors.items()}
        return replace(
            self, rows=self.rows[index], values=self.values.take(index, axis=1), weights=weights, factors=factors
        )

    def sampled(self, share: float, seeds: Mapping[str, int]) -> Ints:
        """About this share of the rows, given a seed for each file's name.

        A row's place in its file decides, so that the same data gives the same sample in any format or blocks."""
        if share >= 1:
            return np.arange(len(self))
        file = self.block.file
        draws = scrambled(self.block.lines[self.rows] - file.first_line, seeds[file.input.name])
        return np.flatnonzero(draws < share * 2**31)

    def cells(self, names: tuple[str, ...]) -> Cells:
        return Cells.of([self.factors[name] for name in names], len(self))

    def groups(self, by: tuple[str, ...]) -> Iterator[tuple[Cell, Self]]:
        if len(self) and not by:
            yield (), self
        elif len(self):
            cells = self.cells(by)
            yield from zip(cells.keys, map(self.__getitem__, cells.members()))


class FrameBuilder(Frozen):
    """Its methods take blocks that `derivation` has made, but for `frame`, which takes them as they are read."""

    reading: Reading
    derivation: Derivation
    variables: tuple[Node, ...]
    weights: Node | None = None
    by: tuple[str, ...] = ()
    clock: ClockSpec = field(default_factory=ClockSpec)
    learned: Learned = field(default_factory=Learned)
    # Each group's place among the learned constants. With none given, they are one group's.
    group_numbers: Mapping[Cell, int] = field(default_factory=dict)
    # The levels of absorbed terms whose rows are left out, each after the labels of its group.
    singletons: Mapping[tuple[str, ...], Dictionary] = field(default_factory=dict)

    @cached_property
    def columns(self) -> list[str]:
        """A row must have a value in each of these."""
        factors = (name for name in self.reading.factors if name not in self.derivation.compared_only)
        return list(dict.fromkeys([*self.derivation.inputs, *factors, *self.derivation.factors]))

    @cached_property
    def _number_rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.derivation.inputs)}

    @cached_property
    def _variables_are_columns(self) -> bool:
        return self.variables == tuple(self.derivation.inputs.values())[: len(self.variables)]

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
        return self.values_of([self.weights], ModelFrame.of(block))[0] == 0 if self.weights else None

    def complete(self, block: Block) -> ModelFrame:
        """The rows with no gap and some weight."""
        frame, gaps, dropped = ModelFrame.of(block), self.gaps(block), self.weightless(block)
        if gaps is not None:
            dropped = np.logical_or(gaps.any(axis=0), False if dropped is None else dropped)
        return self.evaluated(frame if dropped is None or not dropped.any() else frame[np.flatnonzero(~dropped)])

    def values_of(self, nodes: Sequence[Node], frame: ModelFrame) -> Floats:
        """For a frame whose values are still the inputs. A value outside a function's domain is NaN."""
        if not len(frame):
            return np.empty((len(nodes), 0))
        group: Ints | int = 0
        if self.by and self.group_numbers and calls_in(LEARNED, *nodes):
            cells = frame.cells(self.by)
            group = np.array(list(map(self.group_numbers.__getitem__, cells.keys)))[cells.index]
        inputs, learned = dict(zip(self.derivation.inputs, frame.values)), self.learned.transform(group)
        return np.array([evaluate(node, inputs.__getitem__, learned) for node in nodes])

    def evaluated(self, frame: ModelFrame) -> ModelFrame:
        """With variables in place of inputs."""
        count = len(self.variables)
        values = frame.values[:count] if self._variables_are_columns else self.values_of(self.variables, frame)
        weights = self.values_of([self.weights], frame)[0] if self.weights else None
        if self.weights and weights is not None and (weights < 0).any():
            block, row = frame.block, frame.rows[(weights < 0).argmax()]
            cell = self._cells(block, row, list(inputs_of(self.weights)))
            place = block.file.place(block.lines[row])
            raise DataError(f"{place}: the weight is negative: {cell}", "Weights are precisions: 0 or more")
        return ModelFrame(frame.block, frame.rows, values, weights, frame.factors)

    def frame(self, block: Block) -> ModelFrame:
        """The complete rows, which must all be usable."""
        frame = self.complete(block := self.derivation(block))
        for term, levels in self.singletons.items():
            if len(frame):
                frame = frame[np.flatnonzero(levels.codes_of([frame.factors[name] for name in self.by + term]) < 0)]
        if not self._variables_are_columns and (undefined := np.isnan(frame.values)).any():
            at = undefined.any(axis=0).argmax()
            raise self._undefined(self.variables[undefined[:, at].argmax()], block, frame.rows[at])
        if self.weights and frame.weights is not None and (undefined := np.isnan(frame.weights)).any():
            raise self._undefined(self.weights, block, frame.rows[undefined.argmax()])
        return frame

    def _undefined(self, variable: Node, block: Block, row: int) -> DataError:
        names = list(inputs_of(variable))
        value = block.numbers[self._number_rows[names[0]], row]
        example = ", such as log1p" if "log" in str(variable) and value == 0 else ""
        as_missing = f". If that value means missing, add --na {value:.15g}" * (names[0] not in self.reading.dates)
        return DataError(
            f"{block.file.place(block.lines[row])}: {variable} is undefined where {self._cells(block, row, names)}",
            f"Use another transform{example}, or leave out such rows with --where{as_missing}",
        )

    def _cells(self, block: Block, row: int, names: list[str]) -> str:
        return " and ".join(f"{quoted(name)} is {block.numbers[self._number_rows[name], row]:.15g}" for name in names)

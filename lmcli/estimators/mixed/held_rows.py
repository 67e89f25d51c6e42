"""All of a model's rows in memory, for errors whose structure changes how each row counts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lmcli.core.types import Floats, Ints
from lmcli.data.dictionary import Dictionary
from lmcli.design.frame import ModelFrame
from lmcli.design.time.clock import LINES_IN_A_FILE, Clock
from lmcli.estimators.mixed.columns import ModelColumns
from lmcli.estimators.mixed.errors import HeldColumns


@dataclass(frozen=True)
class RowCollector:
    """Keeps what the model needs of a block's rows."""

    columns: ModelColumns
    files: list[str]
    # What else to keep of each row: its level of some factors, and some variables.
    factors: list[str]
    variables: list[int]

    def places(self, frame: ModelFrame) -> Ints:
        """Each row's file and line as one number, as the clock has them."""
        return self.files.index(frame.block.file.input.name) * LINES_IN_A_FILE + frame.block.lines[frame.rows]

    def __call__(self, frame: ModelFrame) -> CollectedRows:
        groupings = [*self.columns.groupings, *((name,) for name in self.factors)]
        levels = [Dictionary.of([frame.factors[name] for name in grouping]) for grouping in groupings]
        roots = [] if frame.weights is None else [np.sqrt(frame.weights)]
        numbers = [self.columns.values(frame), np.vstack([frame.values[self.variables], *roots])]
        return CollectedRows(self, [_BlockRows(self.places(frame), numbers, levels)])


@dataclass(frozen=True)
class _BlockRows:
    places: Ints
    numbers: list[Floats]
    levels: list[tuple[Dictionary, Ints]]


@dataclass
class CollectedRows:
    """Block by block, in the order of the files."""

    collector: RowCollector
    parts: list[_BlockRows]

    def merge(self, later: CollectedRows) -> CollectedRows:
        self.parts += later.parts
        return self

    @property
    def places(self) -> Ints:
        return np.concatenate([part.places for part in self.parts])

    def joined(self, positions: Ints) -> HeldRows:
        """Each row goes to its position. The parts are let go of on the way."""
        collector, places, n = self.collector, self.places, len(positions)
        codes: list[Ints] = []
        levels = []
        for its in zip(*(part.levels for part in self.parts)):
            labels, recodings = Dictionary.union([dictionary for dictionary, _ in its])
            levels.append(labels)
            codes.append(np.empty(n, dtype=np.intp))
            codes[-1][positions] = np.concatenate([new[old] for new, (_, old) in zip(recodings, its)])
        values, variables = (np.empty((len(each), n)) for each in self.parts[0].numbers)
        while self.parts:
            part = self.parts.pop()
            own, n = positions[n - len(part.places) : n], n - len(part.places)
            values[:, own], variables[:, own] = part.numbers
        count = len(collector.columns.groupings)
        return HeldRows(
            collector,
            HeldColumns(values, collector.columns.widths, codes[:count]),
            levels[:count],
            dict(zip(collector.factors, zip(levels[count:], codes[count:]))),
            variables,
            variables[-1] if len(variables) > len(collector.variables) else 1.0,
            places,
            positions,
        )


@dataclass(frozen=True)
class HeldRows:
    """In order of unit and time, where there are such."""

    collector: RowCollector
    columns: HeldColumns
    levels: list[Dictionary]
    factors: dict[str, tuple[Dictionary, Ints]]
    variables: Floats
    root_weights: Floats | float
    # In the order of the files: each row's place, and its position here.
    places: Ints
    positions: Ints

    def units_and_times(self, clock: Clock) -> tuple[Ints, Floats]:
        rows = np.empty_like(self.positions)
        rows[self.positions] = clock.places.searchsorted(self.places)
        return clock.units[rows], clock.ticks[rows] / clock.period

    def file_and_line(self, position: int) -> tuple[int, int]:
        return divmod(int(self.places[(self.positions == position).argmax()]), LINES_IN_A_FILE)

"""A model's rows, set aside for errors whose structure changes how each row counts, and read a stretch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from lmcli.core.types import Cell, Floats, Ints, Listed, M
from lmcli.data.dictionary import Dictionary
from lmcli.data.passes.scratch import Kept, Scratch, Spool
from lmcli.design.frame import ModelFrame
from lmcli.design.recipe import Grouping
from lmcli.design.study import Study
from lmcli.design.time.clock import LINES_IN_A_FILE
from lmcli.design.time.series import Series, revisit_by_unit
from lmcli.estimators.mixed.columns import ModelColumns
from lmcli.frozen import Frozen

T = TypeVar("T")
Array = TypeVar("Array", bound=NDArray[Any])

# A stretch of fewer values joins the next.
_LEAST_VALUES = 2**16
# A union of labels costs the size of all of them, so it waits for as many rows, and for these at least.
_LEAST_BATCH = 2**19


class Stretch(Frozen):
    """Consecutive rows, along the last axis of each array."""

    # Times the roots of the weights: each grouping's columns of Z, and then A.
    values: Floats
    variables: Floats
    # The root of each row's weight; and its file and line as one number, as the clock has them.
    root_weights: Floats
    places: Ints
    # In periods. The order of the files is one unit, with no times.
    units: Ints
    times: Floats

    def __len__(self) -> int:
        return len(self.places)

    @staticmethod
    def joined(parts: list[Stretch]) -> Stretch:
        return Stretch(*(np.concatenate(arrays, axis=-1) for arrays in zip(*map(astuple, parts))))


class Holding(Frozen):
    """How a pass orders and cuts the rows. Two passes by the same one give the same stretches."""

    width: int
    by_clock: bool
    whole_units: bool = False

    def revisit(self, study: Study, work: Mapping[Cell, Callable[[ModelFrame], M]]) -> dict[Cell, M]:
        if self.by_clock:
            return revisit_by_unit(study, work, self.width, self.whole_units)
        return study.revisit(work, width=self.width)


class Part(Frozen):
    size: int
    rows: Kept[Stretch]
    levels: Kept[list[tuple[Dictionary, Ints]]]


class RowCollector(Frozen):
    """Keeps what the model needs of a block's rows."""

    scratch: Scratch
    columns: ModelColumns
    files: list[str]
    # What else to keep of each row: its level of some groupings, and some variables.
    groupings: list[Grouping]
    variables: list[int]

    def __call__(self, frame: ModelFrame) -> Listed[Part]:
        rows = Stretch(
            self.columns.values(frame),
            frame.values[self.variables],
            np.ones(len(frame)) if frame.weights is None else np.sqrt(frame.weights),
            frame.places if isinstance(frame, Series) else places_of(self.files, frame),
            frame.units if isinstance(frame, Series) else np.zeros(len(frame), dtype=np.int32),
            frame.times if isinstance(frame, Series) else np.zeros(0),
        )
        levels = [Dictionary.of([frame.factors[name] for name in grouping]) for grouping in self.groupings]
        return Listed([Part(len(frame), self.scratch.keep(rows), self.scratch.keep(levels))])

    def held(self, parts: list[Part], holding: Holding, known: Sequence[Dictionary] = ()) -> HeldRows:
        """The first groupings keep the codes of any `known` levels."""
        runs = _runs(parts, _LEAST_VALUES // holding.width)
        levels, codes = {}, {}
        for at, grouping in enumerate(self.groupings):
            levels[grouping], pieces = self._coded((part.levels()[at] for part in parts), list(known[at : at + 1]))
            codes[grouping] = self._joined(pieces, runs, np.concatenate)
        stretches = self._joined([part.rows for part in parts], runs, Stretch.joined)
        sizes = [sum(part.size for part in parts[run]) for run in runs]
        return HeldRows(holding, self.scratch, self.columns, sizes, stretches, levels, codes)

    def _coded(
        self, parts: Iterable[tuple[Dictionary, Ints]], known: list[Dictionary]
    ) -> tuple[Dictionary, list[Kept[Ints]]]:
        """All the levels, and each part's codes among them. A union only adds to the end of those known."""
        pieces: list[Kept[Ints]] = []
        parts = iter(parts)
        while batch := _batch(parts, max([_LEAST_BATCH, *map(len, known)])):
            levels, recodings = Dictionary.union([*known, *(labels for labels, _ in batch)])
            pieces += [self.scratch.keep(new[old]) for new, (_, old) in zip(recodings[len(known) :], batch)]
            known = [levels]
        return known[0], pieces

    def _joined(self, pieces: list[Kept[T]], runs: list[slice], join: Callable[[list[T]], T]) -> Spool[T]:
        groups = (pieces[run] for run in runs)
        return Spool([self.scratch.keep(join(list(Spool(its)))) if its[1:] else its[0] for its in groups])


class HeldRows(Frozen):
    """Its spools, and any that are made from them, have a piece for each stretch."""

    holding: Holding
    scratch: Scratch
    columns: ModelColumns
    sizes: list[int]
    stretches: Spool[Stretch]
    levels: dict[Grouping, Dictionary]
    codes: dict[Grouping, Spool[Ints]]

    @property
    def values(self) -> Iterator[Floats]:
        return (stretch.values for stretch in self.stretches)

    @property
    def residuals(self) -> Iterator[Floats]:
        """Of least squares, at length 1."""
        return (values[-1] for values in self.values)

    @property
    def random_codes(self) -> Iterator[list[Ints]]:
        """Each row's level in each random grouping."""
        return (codes for _, *codes in zip(self.sizes, *(self.codes[each] for each in self.columns.groupings)))


def places_of(files: list[str], frame: ModelFrame) -> Ints:
    return files.index(frame.block.file.input.name) * LINES_IN_A_FILE + frame.block.lines[frame.rows]


def with_previous(stretches: Iterable[Array], first: int = 0) -> Iterator[tuple[Array, Array]]:
    """Each array, and one that has in each row's place the row before."""
    last = None
    for now in stretches:
        before = np.roll(now, 1, axis=-1)
        before[..., 0], last = first if last is None else last, now[..., -1].copy()
        yield now, cast(Array, before)


def mean_and_sd(stretches: Iterable[Floats]) -> tuple[float, float]:
    sizes, means, variances = np.array([(len(each), each.mean(), each.var()) for each in stretches]).T
    mean = np.average(means, weights=sizes)
    return float(mean), float(np.average(variances + (means - mean) ** 2, weights=sizes)) ** 0.5


def _runs(parts: list[Part], least: int) -> list[slice]:
    runs, start, rows = [], 0, 0
    for end, part in enumerate(parts, start=1):
        if (rows := rows + part.size) >= least or end == len(parts):
            runs.append(slice(start, end))
            start, rows = end, 0
    return runs


def _batch(parts: Iterator[tuple[Dictionary, Ints]], rows: int) -> list[tuple[Dictionary, Ints]]:
    batch: list[tuple[Dictionary, Ints]] = []
    while rows > 0 and (part := next(parts, None)):
        batch.append((part[0], part[1].astype(np.int32)))
        rows -= len(part[1])
    return batch

"""A pass over the rows used in order of unit and time.

Each block's rows are sorted and set aside. A stretch of the whole order then takes one slice from each.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping
from functools import partial
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from lmcli.core.factors import Levels
from lmcli.core.types import Cell, Floats, Ints, Keyed, Listed, M
from lmcli.data.blocks import Block
from lmcli.data.dictionary import ArrowLabels, Dictionary
from lmcli.data.files import DataFile
from lmcli.data.passes.jobs import BlockSize, merged, on_threads
from lmcli.data.passes.scratch import Kept, Scratch
from lmcli.design.frame import FrameBuilder, ModelFrame
from lmcli.design.study import Study
from lmcli.design.time.clock import Clock
from lmcli.frozen import Frozen

# Places in the order: of a stretch's first row, of its first that is not repeated, and of its end.
_Bounds = tuple[int, int, int]

# Stretches of rows that are out of order. Each may draw on every block, so with more the time would grow as a square.
_MOST_SCATTERED = 128


class Series(ModelFrame):
    """Rows in order of unit and time."""

    # The periods since the row before, and infinity at the first row of a unit or of this stretch.
    gaps: Floats
    # How many of the first rows belong to the stretch before.
    repeated: int
    # As the clock has them, but the times are in periods.
    places: Ints
    units: Ints
    times: Floats

    def __getitem__(self, index: Ints) -> Series:
        """For whole units."""
        return replace(
            super().__getitem__(index),
            gaps=self.gaps[index],
            repeated=int((index < self.repeated).sum()),
            places=self.places[index],
            units=self.units[index],
            times=self.times[index],
        )


class _Part(Frozen):
    """A block's rows, sorted."""

    file: DataFile
    # Of their places in the whole order.
    first: int
    last: int
    # Those places; their lines; their variables, and then any weights; and their factors.
    rows: Kept[tuple[Ints, Ints, Floats, dict[str, Levels]]]


def revisit_in_order(
    study: Study, work: Mapping[Cell, Callable[[Series], M]], reach: int, width: int = 0
) -> dict[Cell, M]:
    """As `Study.revisit`, for work that looks back `reach` periods. A stretch first repeats the rows within reach."""
    if not work:
        return {}
    clock, count = study.clock, len(study.clock.order)
    starts = np.arange(0, count, _rows(study, 4 * max(width, study.schema.recipe.width)))
    line = clock.on_one_line(reach)
    firsts = line.searchsorted(line[starts] - (reach + 1) * clock.period, "right")
    del line
    return _revisit(study, work, zip(firsts.tolist(), starts.tolist(), [*starts[1:].tolist(), count]))


def revisit_by_unit(
    study: Study, work: Mapping[Cell, Callable[[Series], M]], width: int, whole_units: bool
) -> dict[Cell, M]:
    """The same, with no row repeated. With `whole_units`, a stretch goes on to the end of its last unit."""
    order, rows = study.clock.order, _rows(study, 2 * max(width, study.schema.recipe.width))
    count = len(order)
    if (order[1:] < order[:-1]).any():
        rows = max(rows, count // _MOST_SCATTERED)
    ends = np.r_[rows:count:rows, count]
    if whole_units:
        of_units = np.bincount(study.clock.units).cumsum()
        ends = np.unique(of_units[of_units.searchsorted(ends)])
    # The units' labels would be most of the work of sorting, and are seldom wanted.
    random = (name for formula in study.formulas for term in formula.random for name in term.grouping)
    unused = set(study.clock.spec.series) - {*study.schema.recipe.factors, *study.roles.by, *random}
    return _revisit(study, work, ((start, start, end) for start, end in pairwise([0, *ends.tolist()])), unused)


def _rows(study: Study, width: int) -> int:
    return study.data.source.block_bytes or BlockSize(width, large_blocks=bool(study.roles.by)).rows


def _revisit(
    study: Study, work: Mapping[Cell, Callable[[Series], M]], stretches: Iterable[_Bounds], unused: Container[str] = ()
) -> dict[Cell, M]:
    parts = _sorted_parts(study, unused)

    def on_stretch(bounds: _Bounds) -> Keyed[Cell, M]:
        series = _series(study, parts, *bounds)
        groups = series.groups(study.roles.by) if series else ()
        return Keyed((group, work[group](each)) for group, each in groups if group in work)

    tasks = ((None, on_stretch, bounds) for bounds in stretches)
    return merged(result for _, result in on_threads(tasks, study.data.source.jobs)) or {}


def _sorted_parts(study: Study, unused: Container[str]) -> list[_Part]:
    """On disk if there is room. From a cluster they come to this machine's memory."""
    order = study.clock.order
    ranks = np.empty(len(order), dtype=np.min_scalar_type(-len(order)))
    ranks[order] = np.arange(len(order), dtype=ranks.dtype)
    sort = partial(_sorted_part, study.frames, study.clock, ranks, unused, Scratch())
    return study.rescan(sort, study.schema.recipe.width) or []


def _sorted_part(
    frames: FrameBuilder, clock: Clock, ranks: Ints, unused: Container[str], scratch: Scratch, block: Block
) -> Listed[_Part]:
    if not len(frame := frames.frame(block)):
        return Listed()
    frame = replace(frame, factors={name: levels for name, levels in frame.factors.items() if name not in unused})
    ranks = ranks[clock.rows_of(block)[frame.rows]].astype(np.intp)
    if (ranks[1:] < ranks[:-1]).any():
        order = ranks.argsort()
        frame, ranks = frame[order], ranks[order]
    numbers = frame.values if frame.weights is None else np.vstack([frame.values, frame.weights])
    rows = scratch.keep((ranks, block.lines[frame.rows], numbers, frame.factors))
    return Listed([_Part(block.file, ranks[0], ranks[-1], rows)])


def _series(study: Study, parts: list[_Part], first: int, start: int, end: int) -> Series | None:
    pieces = []
    for part in (part for part in parts if first <= part.last and part.first < end):
        ranks, lines, numbers, factors = part.rows()
        if (own := slice(*ranks.searchsorted([first, end]))).stop > own.start:
            levels = {name: Dictionary.of([each[own]]) for name, each in factors.items()}
            # Copies, so that the part leaves memory before the next comes.
            pieces.append((part.file, ranks[own].copy(), lines[own].copy(), numbers[:, own].copy(), levels))
    if not pieces:
        return None
    files, all_ranks, all_lines, all_numbers, all_levels = zip(*pieces)
    ranks, clock = np.concatenate(all_ranks), study.clock
    order = ranks.argsort(kind="stable")
    numbers = np.hstack(all_numbers).take(order, axis=1)
    factors = {name: _joined([levels[name] for levels in all_levels])[order] for name in all_levels[0]}
    values, weights = (numbers[:-1], numbers[-1]) if study.frames.weights else (numbers, None)
    block = Block(files[0], np.concatenate(all_lines)[order], numbers, False, factors, [], {}, ())
    rows, repeated = clock.order[ranks[order]], int((ranks < start).sum())
    by_clock = clock.places[rows], clock.units[rows], clock.ticks[rows] / clock.period
    return Series(block, np.arange(len(rows)), values, weights, factors, clock.gaps(rows), repeated, *by_clock)


def _joined(parts: list[tuple[Dictionary, Ints]]) -> Levels:
    dictionaries, codes = zip(*parts)
    labels, recodings = Dictionary.union(dictionaries)
    return Levels(np.concatenate([new[old] for new, old in zip(recodings, codes)]), ArrowLabels(labels.array))

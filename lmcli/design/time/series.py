"""A pass over the rows used in order of unit and time.

Each block's rows are sorted and set aside. A stretch of the whole order then takes one slice from each.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lmcli.core.factors import Levels
from lmcli.core.types import Cell, Floats, Ints, Keyed, Listed, M
from lmcli.data.blocks import Block
from lmcli.data.dictionary import ArrowLabels, Dictionary
from lmcli.data.passes.block_cache import BlockCache, Stored
from lmcli.data.passes.jobs import Cut, merged, on_threads
from lmcli.design.frame import FrameBuilder, ModelFrame
from lmcli.design.study import Study
from lmcli.design.time.clock import Clock

# The places of some rows in the whole order, and those rows: their variables, then any weights.
_Part = tuple[Ints, Stored | Block]


@dataclass(frozen=True)
class Series(ModelFrame):
    """Rows in order of unit and time."""

    # The periods since the row before, and infinity at the first row of a unit or of this stretch.
    gaps: Floats
    # How many of the first rows belong to the stretch before.
    repeated: int

    def __getitem__(self, index: Ints) -> Series:
        """For whole units."""
        return replace(super().__getitem__(index), gaps=self.gaps[index], repeated=int((index < self.repeated).sum()))


def revisit_in_order(
    study: Study, work: Mapping[Cell, Callable[[Series], M]], reach: int, width: int = 0
) -> dict[Cell, M]:
    """As `Study.revisit`, for work that looks back `reach` periods. A stretch first repeats the rows within reach."""
    if not work:
        return {}
    clock, cut = study.clock, Cut(4 * max(width, study.schema.recipe.width), roomy=bool(study.roles.by))
    rows = study.data.source.block_bytes or cut.rows
    with closing(BlockCache()) as cache:
        parts = _sorted_parts(study, cache)

        def on_stretch(bounds: tuple[int, int, int]) -> Keyed[Cell, M]:
            series = _series(study, parts, cache, *bounds)
            groups = series.groups(study.roles.by) if series else ()
            return Keyed((group, work[group](each)) for group, each in groups if group in work)

        tasks = ((None, on_stretch, bounds) for bounds in _stretches(clock, rows, reach))
        return merged(result for _, result in on_threads(tasks, study.data.source.jobs)) or {}


def _sorted_parts(study: Study, cache: BlockCache) -> list[_Part]:
    """On disk if there is room. From a cluster they come to this machine's memory."""
    ranks = np.empty_like(study.clock.order)
    ranks[study.clock.order] = np.arange(len(ranks))
    sort = partial(_sorted_part, study.frames, study.clock, ranks)
    if not study.data.source.scheduler:
        cache.open()
        parts = study.rescan(partial(sort, cache), study.schema.recipe.width)
        if cache.is_open:
            return parts or []
    return study.rescan(partial(sort, None), study.schema.recipe.width) or []


def _sorted_part(
    frames: FrameBuilder, clock: Clock, ranks: Ints, cache: BlockCache | None, block: Block
) -> Listed[_Part]:
    if not len(frame := frames.frame(block)):
        return Listed()
    its_ranks = ranks[clock.rows_of(block)[frame.rows]]
    frame = frame[order := its_ranks.argsort(kind="stable")]
    numbers = frame.values if frame.weights is None else np.vstack([frame.values, frame.weights])
    rows = Block(block.file, block.lines[frame.rows], numbers, False, frame.factors, [], {}, ())
    return Listed([(its_ranks[order], cache.stored(rows) if cache else rows)])


def _stretches(clock: Clock, rows: int, reach: int) -> Iterator[tuple[int, int, int]]:
    """Places in the order: of each one's first row, of its first that is not repeated, and of its end."""
    count, line = len(clock.order), clock.on_one_line(reach)
    starts = np.arange(0, count, rows)
    firsts = line.searchsorted(line[starts] - (reach + 1) * clock.period, "right")
    return zip(firsts.tolist(), starts.tolist(), [*starts[1:].tolist(), count])


def _series(study: Study, parts: list[_Part], cache: BlockCache, first: int, start: int, end: int) -> Series | None:
    slices = [(ranks, rows, slice(*ranks.searchsorted([first, end]))) for ranks, rows in parts]
    if not (slices := [each for each in slices if each[2].stop > each[2].start]):
        return None
    blocks = [(cache.loaded(rows) if isinstance(rows, Stored) else rows)[own] for _, rows, own in slices]
    ranks = np.concatenate([ranks[own] for ranks, _, own in slices])
    order, clock = ranks.argsort(kind="stable"), study.clock
    numbers = np.hstack([block.numbers for block in blocks]).take(order, axis=1)
    factors = {name: _joined([block.factors[name] for block in blocks])[order] for name in blocks[0].factors}
    lines = np.concatenate([block.lines for block in blocks])[order]
    values, weights = (numbers[:-1], numbers[-1]) if study.frames.weights else (numbers, None)
    block, rows = replace(blocks[0], lines=lines, numbers=numbers, factors=factors), clock.order[ranks[order]]
    return Series(block, np.arange(len(rows)), values, weights, factors, clock.gaps(rows), int((ranks < start).sum()))


def _joined(parts: list[Levels]) -> Levels:
    dictionaries, codes = zip(*(Dictionary.of([levels]) for levels in parts))
    labels, recodings = Dictionary.union(dictionaries)
    return Levels(np.concatenate([new[old] for new, old in zip(recodings, codes)]), ArrowLabels(labels.array))

"""The passes that set the clock, and that find lagged values by it."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import numpy as np
from msgspec.structs import replace

from lmcli.core.factors import Levels
from lmcli.core.types import Floats, Listed
from lmcli.data.blocks import Block, Reading
from lmcli.data.cells.kinds import Kind
from lmcli.data.cells.looks import number_in
from lmcli.data.dataset import Dataset
from lmcli.data.passes.jobs import BlockSize
from lmcli.data.passes.scratch import Kept, Scratch
from lmcli.design.frame import FrameBuilder
from lmcli.design.inputs.derivation import Derivation
from lmcli.design.inputs.level_orders import check_named
from lmcli.design.inputs.needs import ColumnTypes, plan_reading
from lmcli.design.time.clock import BlockTimes, Clock
from lmcli.design.time.spec import ClockSpec, clock_columns
from lmcli.design.time.steps import likely_order
from lmcli.errors import Notice, listed, quoted
from lmcli.formula.inputs import is_lagged_column, operands, periods
from lmcli.formula.spec import levels_text
from lmcli.formula.syntax import Call, Node
from lmcli.frozen import Frozen


def stamps_of(spec: ClockSpec, derivation: Derivation, scratch: Scratch, block: Block) -> Listed[Kept[BlockTimes]]:
    stamps, rows = BlockTimes.of(spec, block, _times(spec, derivation, block))
    return Listed([scratch.keep(stamps)] if len(rows) else [])


def _times(spec: ClockSpec, derivation: Derivation, block: Block) -> Floats | Levels | None:
    if numeric := clock_columns(spec)[0]:
        return derivation.value(numeric[0], block)
    return block.factors[spec.time] if spec.time else None


class Lags(Frozen, eq=False):
    clock: Clock
    # Of each lagged column, in the clock's rows. A last NaN is for rows that the clock lacks.
    values: Mapping[Node, Floats]

    def __call__(self, lag: Node, block: Block) -> Floats:
        return self.values[lag][self.clock.rows_of(block)]


def find_lags(
    data: Dataset, nodes: Iterable[Node], spec: ClockSpec, types: ColumnTypes, kind_of: Callable[[str], Kind]
) -> Lags | None:
    """In a pass over their columns alone, in all rows, whatever --where says. `kind_of` is for the clock's factors."""
    if not (lags := _lags_in(nodes)):
        return None
    numbers, factors = clock_columns(spec)
    reading, derivation = plan_reading(types, [*lags, *numbers], {name: kind_of(name) for name in factors})
    return _read(data, lags, spec, replace(reading, checks_guesses=not data.source.trained), derivation, None)


def with_lags(data: Dataset, frames: FrameBuilder, size: BlockSize) -> FrameBuilder:
    """Without --where that pass can parse the model's own blocks, and keep them for the next."""
    derivation = frames.derivation
    if derivation.lagged or not (lags := _lags_in([*derivation.inputs.values(), *derivation.factors.values()])):
        return frames
    derivation = replace(derivation, lagged=_read(data, lags, frames.clock, frames.reading, derivation, size))
    return replace(frames, derivation=derivation, reading=replace(frames.reading, checks_guesses=False))


def _read(
    data: Dataset, lags: list[Call], spec: ClockSpec, reading: Reading, derivation: Derivation, kept: BlockSize | None
) -> Lags:
    columns = list(dict.fromkeys(lag.arguments[0] for lag in lags))
    parts = data.scan(reading, partial(_part, spec, derivation, columns), kept or BlockSize(), bool(kept)) or Listed()
    clock = Clock.of(spec, [stamps for stamps, _ in parts if len(stamps.lines)], data.files)
    values = np.hstack([*(values for _, values in parts), np.full((len(columns), 1), np.nan)])
    del parts
    found: dict[Node, Floats] = {}
    for count in dict.fromkeys(map(periods, lags)):
        its_lags = [lag for lag in lags if periods(lag) == count]
        clock.check_reach(0 if data.source.trained else abs(count), str(its_lags[0]))
        rows = np.append(clock.earlier(count), -1)
        found |= {lag: values[columns.index(lag.arguments[0])][rows] for lag in its_lags}
    return Lags(clock, found)


def _lags_in(nodes: Iterable[Node]) -> list[Call]:
    return list(dict.fromkeys(lag for node in nodes for lag in _lagged_columns(node)))


def _lagged_columns(node: Node) -> Iterator[Call]:
    if isinstance(node, Call) and is_lagged_column(node):
        yield node
    else:
        for operand in operands(node):
            yield from _lagged_columns(operand)


def _part(
    spec: ClockSpec, derivation: Derivation, columns: list[Node], block: Block
) -> Listed[tuple[BlockTimes, Floats]]:
    stamps, rows = BlockTimes.of(spec, block, _times(spec, derivation, block))
    values = np.array([derivation.value(column, block)[rows] for column in columns])
    return Listed([(stamps, values)])


def order_notices(clock: Clock, asked: ClockSpec) -> dict[str, Notice]:
    """Sorted as text, week 10 comes before week 2."""
    levels = list(clock.spec.levels)
    if asked.levels:
        check_named(str(asked.time), asked.levels, levels)
    if asked.levels or asked.is_date or all(map(number_in, levels)) or (likely := likely_order(levels)) == levels:
        return {}
    message = (
        f"{quoted(str(clock.spec.time))} is taken in the order {listed(levels)}. "
        f"If that is not the order in time, add --levels {shlex.quote(levels_text(str(clock.spec.time), likely))}"
    )
    return {"time_order": Notice("time_order", message)}

"""The pass that learns means, SDs and knots from the rows used, each group its own."""

from __future__ import annotations

from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from lmcli.core.splines import quantile_knots
from lmcli.core.types import Cell, Floats, Keyed
from lmcli.data.blocks import Block
from lmcli.data.dataset import Dataset
from lmcli.data.passes.jobs import BlockSize
from lmcli.design.frame import FrameBuilder
from lmcli.formula.learned import Learned, learners_in, spline_columns
from lmcli.formula.syntax import Call
from lmcli.frozen import Frozen


def with_learned(data: Dataset, frames: FrameBuilder, size: BlockSize) -> FrameBuilder:
    """Inner calls are learned before those that hold them. The parsed blocks are kept for the next pass."""
    waiting = learners_in(*frames.variables)
    while waiting:
        ready = [call for call in waiting if not set(learners_in(call.arguments[0])).intersection(waiting)]
        arguments = replace(frames, variables=tuple(call.arguments[0] for call in ready))
        found = data.scan(frames.reading, partial(_summaries, arguments, ready), size, keep=True) or Keyed()
        groups = frames.group_numbers or {group: at for at, group in enumerate(found)}
        constants = {str(call): np.array([found[group][call].constants(call) for group in groups]) for call in ready}
        frames = replace(
            frames,
            reading=replace(frames.reading, checks_guesses=False),
            learned=Learned({**frames.learned.constants, **constants}),
            group_numbers=groups,
        )
        waiting = [call for call in waiting if call not in ready]
    return frames


def _summaries(arguments: FrameBuilder, calls: list[Call], block: Block) -> Keyed[Cell, Keyed]:
    def summary(call: Call, values: Floats) -> _Moments | _Values:
        return _Values([values.copy()]) if call.function == "ns" else _Moments.of(values)

    groups = arguments.frame(block).groups(arguments.by)
    return Keyed((group, Keyed(zip(calls, map(summary, calls, frame.values)))) for group, frame in groups)


class _Moments(Frozen):
    count: int
    mean: float
    # Of the differences from the mean.
    squares: float

    @staticmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of(values: Floats) -> _Moments:
        # About one of the values, so that a constant has exactly no spread.
        mean = values[0] + (values - values[0]).mean()
        return _Moments(len(values), mean, ((values - mean) ** 2).sum())

    @np.errstate(over="ignore", invalid="ignore")
    def merge(self, later: _Moments) -> _Moments:
        count, step = self.count + later.count, later.mean - self.mean
        between = step**2 * self.count * later.count / count
        return _Moments(count, self.mean + step * later.count / count, self.squares + later.squares + between)

    def constants(self, call: Call) -> Floats:
        """A constant is scaled to zeros, and so aliased. A spread that overflows leaves the call undefined."""
        sd = np.sqrt(self.squares / max(self.count - 1, 1)) or 1.0
        return np.array([self.mean, sd if sd < np.inf else np.nan] if call.function == "scale" else [self.mean])


class _Values(Struct):
    """Exact quantiles need them all."""

    parts: list[Floats]

    def merge(self, later: _Values) -> _Values:
        self.parts += later.parts
        return self

    def constants(self, call: Call) -> Floats:
        return quantile_knots(np.concatenate(self.parts), len(spline_columns(call)))

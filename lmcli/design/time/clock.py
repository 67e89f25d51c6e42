"""Each row's unit and time: the one clock of lags, Newey-West errors and correlated errors.

Rows may come in any order, so the clock holds a few numbers for every row, and a block finds its own by their lines.
"""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from lmcli.core.factors import Levels
from lmcli.core.types import Bools, Floats, Ints
from lmcli.data.blocks import Block
from lmcli.data.cells.levels import in_order
from lmcli.data.dictionary import Dictionary
from lmcli.data.files import DataFile
from lmcli.design.time.spec import ClockSpec
from lmcli.design.time.steps import DateStep, date_text
from lmcli.errors import DataError, UsageError, listed, quoted
from lmcli.frozen import Frozen

LINES_IN_A_FILE = 2**40
_ROWS_AT_ONCE = 2**16

Number = TypeVar("Number", bound=np.number)


class BlockTimes(Frozen):
    """What a block tells the clock, of its rows that have a unit and a time."""

    file: str
    lines: Ints
    labels: Dictionary | None
    units: Ints
    times: Floats | Levels | None

    @staticmethod
    def of(spec: ClockSpec, block: Block, times: Floats | Levels | None) -> tuple[BlockTimes, Ints]:
        """With the positions of those rows."""
        factors = [block.factors[name] for name in spec.series]
        known = np.ones(len(block.lines), dtype=bool)
        for column in factors if times is None else [*factors, times]:
            known &= column.codes >= 0 if isinstance(column, Levels) else ~np.isnan(column)
        rows = np.flatnonzero(known)
        labels = None
        units: Ints = np.zeros(len(rows), dtype=np.intp)
        if factors and len(rows):
            labels, units = Dictionary.of([levels[rows] for levels in factors])
        times = None if times is None else times[rows]
        return BlockTimes(block.file.input.name, block.lines[rows], labels, units.astype(np.int32), times), rows


class Clock(Frozen, eq=False):
    spec: ClockSpec
    files: dict[str, int]
    # For each row, in the order of the files: its file and line as one number, its unit's code, and its time.
    places: Ints
    units: Ints
    ticks: Floats
    # The rows by unit, and then by time.
    order: Ints

    @staticmethod
    def of(spec: ClockSpec, stamps: Iterable[BlockTimes], files: Sequence[DataFile]) -> Clock:
        """The stamps are read several times, one by one, and none is empty."""
        numbers = {file.input.name: at for at, file in enumerate(files)}
        if len(numbers) < len(files):
            raise UsageError("a file is named twice, so its rows have no one place in time", "Name each file once")
        if not (n := sum(len(each.lines) for each in stamps)):
            none = np.zeros(0, dtype=np.intp)
            return Clock(spec, numbers, none, none, np.zeros(0), none)
        labels, units = _units(stamps, n)
        times, levels = _times(spec, stamps, n) if spec.time else (np.arange(n, dtype=float), ())
        order = _sorted(units, times)
        follows = _repeats(units, order)
        if not spec.time:
            # Each unit counts from 1.
            counts, starts = np.ones(n, dtype=np.min_scalar_type(-n - 1)), np.flatnonzero(~follows) + 1
            counts[starts] = 1 - np.diff(starts, prepend=0)
            times[order] = counts.cumsum(dtype=counts.dtype)
        places = _joined((numbers[each.file] * LINES_IN_A_FILE + each.lines for each in stamps), n, np.int64)
        clock = Clock(replace(spec, levels=levels), numbers, places, units, times, order)
        if spec.time and spec.is_date and not spec.is_factor:
            clock._check_distinct(follows, labels, files)
            step = spec.step or DateStep.commonest(times[clock.order], follows)
            clock = replace(clock, spec=replace(spec, step=step), ticks=step.ticks_of(times))
        clock._check_distinct(follows, labels, files)
        return clock

    @property
    def period(self) -> float:
        """In ticks."""
        return self.spec.step.ticks if self.spec.step else 1.0

    def rows_of(self, block: Block) -> Ints:
        """The position here of each of a block's rows, or -1 if it has no unit or time."""
        wanted = self.files[block.file.input.name] * LINES_IN_A_FILE + block.lines
        start, end = self.places.searchsorted([wanted[0], wanted[-1] + 1]) if len(wanted) else (0, 0)
        if end - start == len(wanted) and (self.places[start:end] == wanted).all():
            return np.arange(start, end)
        if start == end:
            return np.full(len(wanted), -1)
        rows = np.minimum(start + self.places[start:end].searchsorted(wanted), end - 1)
        return np.where(self.places[rows] == wanted, rows, -1)

    def rows_at(self, files: Sequence[str], lines: Ints) -> Ints:
        """For rows that it has, from any files."""
        return self.places.searchsorted(np.array([self.files[name] for name in files]) * LINES_IN_A_FILE + lines)

    def gaps(self, rows: Ints) -> Floats:
        """For rows in order: the periods since the one before, and infinity where a unit starts."""
        return self._tick_gaps(rows) / self.period

    def earlier(self, periods: int) -> Ints:
        """For each row, that of its unit so many periods before, or -1."""
        line, found = self.on_one_line(abs(periods)), np.empty_like(self.order)
        for rows in (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(line), _ROWS_AT_ONCE)):
            wanted = line[rows] - periods * self.period
            at = line.searchsorted(wanted).clip(max=len(line) - 1)
            found[self.order[rows]] = np.where(line[at] == wanted, self.order[at], -1)
        return found

    def on_one_line(self, reach: int) -> Floats:
        """Ticks for the rows in order, on which other units lie more than `reach` periods away."""
        gaps = self._tick_gaps(self.order)
        return np.cumsum(np.minimum(gaps, (reach + 1) * self.period, out=gaps), out=gaps)

    def check_reach(self, periods: int, subject: str) -> None:
        """For what pairs rows by whole periods, and would quietly find no pairs."""
        gaps = self.gaps(self.order)
        if not self.spec.step and (gaps != np.floor(gaps)).any():
            problem = "it has fractions"
        elif 0 < periods < gaps.min(initial=np.inf) < np.inf:
            problem = f"no two rows of a series are less than {gaps.min():.15g} apart"
        else:
            return
        raise DataError(
            f"{subject} counts whole periods of {quoted(str(self.spec.time))}, but {problem}",
            f"To count each of its values as one period, add --factor {shlex.quote(str(self.spec.time))}",
        )

    def _time_text(self, tick: float) -> str:
        if self.spec.is_factor:
            return self.spec.levels[int(tick)]
        if self.spec.is_date:
            return self.spec.step.date_at(tick) if self.spec.step else date_text(tick)
        return f"{tick:.15g}"

    def _tick_gaps(self, rows: Ints) -> Floats:
        gaps = np.diff(self.ticks[rows], prepend=-np.inf)
        gaps[1:][np.diff(self.units[rows]) != 0] = np.inf
        return gaps

    def _check_distinct(self, follows: Bools, labels: Dictionary | None, files: Sequence[DataFile]) -> None:
        if not len(repeats := np.flatnonzero(follows & _repeats(self.ticks, self.order))):
            return
        at, spec = repeats[self.order[repeats + 1].argmin()], self.spec
        rows = self.order[at : at + 2]
        first, second = (files[place // LINES_IN_A_FILE].place(place % LINES_IN_A_FILE) for place in self.places[rows])
        cell = labels[self.units[rows[:1]]].cells[0] if labels else ()
        whose = f" for {listed(f'{name} {quoted(level)}' for name, level in zip(spec.series, cell))}" if cell else ""
        raise DataError(
            f"{second}: {spec.time} {self._time_text(self.ticks[rows[0]])}{whose} was already at {first}",
            "A unit has one row for each time. "
            + ("Correct one" if spec.unit else "Name the units with --unit COLUMN"),
        )


def _joined(parts: Iterable[Ints | Floats], n: int, dtype: type[Number]) -> NDArray[Number]:
    """End to end, with one in memory at a time."""
    whole, end = np.empty(n, dtype), 0
    for part in parts:
        whole[end : (end := end + len(part))] = part
    return whole


def _repeats(values: Ints | Floats, order: Ints) -> Bools:
    """For each row in order but the first, whether it has the value of the row before."""
    some = (values[order[start : start + _ROWS_AT_ONCE + 1]] for start in range(0, len(order), _ROWS_AT_ONCE))
    return np.concatenate([each[1:] == each[:-1] for each in some])


def _units(stamps: Iterable[BlockTimes], n: int) -> tuple[Dictionary | None, Ints]:
    if not (parts := [each.labels for each in stamps if each.labels]):
        return None, np.zeros(n, dtype=np.int32)
    labels, codes = Dictionary.union(parts)
    return labels, _joined((new[each.units] for new, each in zip(codes, stamps)), n, np.int32)


def _times(spec: ClockSpec, stamps: Iterable[BlockTimes], n: int) -> tuple[Floats, tuple[str, ...]]:
    """Their values; or their ranks, and the levels."""

    def factors() -> Iterable[Levels]:
        return (each.times for each in stamps if isinstance(each.times, Levels))

    if present := {label for each in factors() for label, count in each.counts().items() if count}:
        levels = (*spec.levels, *in_order(present.difference(spec.levels)))
        ranks = {level: float(at) for at, level in enumerate(levels)}
        parts = (np.array([ranks.get(label, np.nan) for label in each.labels])[each.codes] for each in factors())
        return _joined(parts, n, np.float64), levels
    times = _joined((each.times for each in stamps if isinstance(each.times, np.ndarray)), n, np.float64)
    if not spec.is_factor:
        return times, ()
    days = np.unique(times)
    return days.searchsorted(times).astype(float), tuple(map(date_text, days.tolist()))


def _sorted(units: Ints, times: Floats) -> Ints:
    """By one key, whose sort is quick where the rows are nearly in order."""
    if np.ptp(times) >= 2**31 or (times != np.floor(times)).any():
        order = times.argsort(kind="stable")
        return order[units[order].argsort(kind="stable")]
    keys = (times - times.min()).astype(np.int64)
    keys += np.multiply(units, keys.max() + 1, dtype=np.int64)
    return keys.argsort(kind="stable")

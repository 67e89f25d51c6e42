"""Numbers such as -999 that stand for a missing value: repeated, round, and far from all else in their column.

A column's range is that of its ordinary values, widened by each possible code that lies near it. A code that is near
the range of some rows is near that of all, so blocks can settle most codes alone, and their order does not matter.
"""

from __future__ import annotations

from collections import Counter

import numpy as np
from msgspec import Struct

from lmcli.core.types import Bools, Floats, Ints
from lmcli.data.blocks import Block
from lmcli.errors import Notice, counted, listed, quoted

_NINES = [10**digits - less for digits in range(2, 11) for less in (1, 2, 3)]
_NINES += [digit * (10**digits // 9) for digits in range(2, 10) for digit in (7, 8)]
_NINES += [(10**digits - 1) / 10**places for places in (1, 2, 3) for digits in range(places + 2, 10)]
# Fill values of scientific formats, and the ends of 16 and 32 bit integers.
_FILLS = [1e20, 1e30, 32767, 32768, 65535, 2**31 - 1, 2**31]
_ROUND = [digit * 10**power for digit in range(1, 10) for power in range(2, 10)]
# These are seldom measured, so they need not be as far off as a round number must.
_TELLTALE = np.unique(np.r_[_NINES + _FILLS, np.negative(_NINES + _FILLS), -9, -9.9, -9.99])
_CODES = np.unique(np.r_[_TELLTALE, _ROUND, np.negative(_ROUND), -8:0])

# With fewer other values than this, a column is one of doses or scores, which may be spaced in any way.
_FEWEST_VALUES = 10
_FEWEST_BESIDE_TELLTALE = 5
_SAMPLE_ROWS = 400
_FIRST_LOOK = 32


class Extremes(Struct):
    # For each column, its range, and the possible codes beyond it with how many used rows hold each.
    low: Floats
    high: Floats
    beyond: dict[int, Counter[float]]
    # Every `stride`-th line of each file, to tell how many values a column has: its offset from the first, and its row.
    offsets: Ints
    sample: Floats
    stride: int

    @staticmethod
    def of(block: Block, used: Ints) -> Extremes:
        values = block.numbers
        low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
        beyond = {}
        if len(doubtful := np.flatnonzero(_among(low, _CODES) | _among(high, _CODES))):
            ends = np.c_[low[doubtful], high[doubtful]]
            inner = _range(np.c_[ends, values[doubtful, :_FIRST_LOOK]])
            settled = (~_among(ends, _CODES) | _is_near(ends, *(end[:, None] for end in inner))).all(axis=1)
            for at, least, most in zip(doubtful[~settled].tolist(), *(end[~settled] for end in inner)):
                low[at], high[at], beyond[at] = _set_apart(values[at], used, least, most)
        first, last = block.file.first_line, int(block.lines[-1])
        stride = 1 << ((last - first) // _SAMPLE_ROWS).bit_length()
        lines = np.arange(last - (last - first) % stride, block.lines[0] - 1, -stride)
        rows = block.lines.searchsorted(lines)
        rows = rows[block.lines[rows] == lines]
        return Extremes(low, high, beyond, block.lines[rows] - first, values[:, rows], stride)

    def merge(self, later: Extremes) -> Extremes:
        self.low, self.high = np.fmin(self.low, later.low), np.fmax(self.high, later.high)
        for column, counts in later.beyond.items():
            self.beyond.setdefault(column, Counter()).update(counts)
        offsets = np.concatenate([self.offsets, later.offsets])
        self.stride = max(self.stride, later.stride)
        while np.count_nonzero((offsets > 0) & (offsets % self.stride == 0)) > _SAMPLE_ROWS:
            self.stride *= 2
        kept = offsets % self.stride == 0
        self.offsets, self.sample = offsets[kept], np.hstack([self.sample, later.sample])[:, kept]
        return self

    def codes(self, names: list[str]) -> dict[str, list[float]]:
        return {names[column]: list(each[0]) for column in sorted(self.beyond) if (each := self._codes(column))}

    def notice(self, names: list[str]) -> Notice | None:
        found = {column: each for column in sorted(self.beyond) if (each := self._codes(column))}
        if not found:
            return None
        findings = [
            f"{quoted(names[column])} is {' or '.join(map(written, codes))} in {counted(sum(codes.values()), 'row')}, "
            f"far from its other values ({low:g} to {high:g})"
            for column, (codes, low, high) in found.items()
        ]
        codes = sorted({code for each, _, _ in found.values() for code in each})
        message = f"{listed(findings, 3)}. If that means missing, add --na {' '.join(map(written, codes))}"
        spanning = np.any([(self.low <= code) & (code <= self.high) for code in codes], axis=0)
        if spanning.any():
            message += f". That applies to {listed(np.array(names)[spanning])} too, where it may be a true value"
        return Notice("missing_code", message)

    def _codes(self, column: int) -> tuple[dict[float, int], float, float] | None:
        """With the range of the other values."""
        counts, low, high = self.beyond[column], self.low[column], self.high[column]
        far = np.array(sorted(counts))
        while (near := _is_near(far, low, high)).any():
            low, high, far = min(low, far[near].min()), max(high, far[near].max()), far[~near]
        sample = self.sample[column]
        others = np.unique(sample[(low <= sample) & (sample <= high)])
        if len(others) < _FEWEST_BESIDE_TELLTALE:
            return None
        # The ends of an evenly spaced or a geometric series are no further off than its other members.
        steps = np.diff(others)
        is_apart = (low - far > 3 * np.median(steps)) | (far - high > 10 * steps[-1])
        repeated = np.array([counts[code] > 1 for code in far], dtype=bool)
        codes = far[is_telltale(far) | (is_apart & repeated & (len(others) >= _FEWEST_VALUES))]
        found = {code: counts[code] for code in codes.tolist() if counts[code]}
        return (found, low, high) if max(found.values(), default=0) > 1 else None


def is_telltale(values: Floats) -> Bools:
    return _among(values, _TELLTALE)


def _among(values: Floats, codes: Floats) -> Bools:
    return codes.take(codes.searchsorted(values), mode="clip") == values


def _range(values: Floats) -> tuple[Floats, Floats]:
    """Of the values that cannot be codes, along the last axis. NaN if there are none."""
    ordinary = np.where(_among(values, _CODES), np.nan, values)
    return np.fmin.reduce(ordinary, axis=-1, initial=np.nan), np.fmax.reduce(ordinary, axis=-1, initial=np.nan)


@np.errstate(over="ignore")
def _is_near(codes: Floats, low: Floats, high: Floats) -> Bools:
    gap = np.maximum(low - codes, codes - high)
    reach = np.where(is_telltale(codes), 0.5, 2) * (high - low)
    # However wide the range, a negative code is far from values that are never negative.
    reach = np.where((codes < 0) & (low >= 0), 0, reach)
    return gap <= np.maximum(reach, np.maximum(np.abs(codes) / 4, 3))


def _set_apart(values: Floats, used: Ints, low: float, high: float) -> tuple[float, float, Counter[float]]:
    """Given a part of the range of the ordinary values: all of it, and the possible codes beyond."""
    outside = np.unique(values.compress(~((low <= values) & (values <= high))))
    least, most = _range(np.r_[outside, low, high])
    codes = outside[~((least <= outside) & (outside <= most)) & ~np.isnan(outside)]
    counted_rows = values if len(used) == len(values) else values[used]
    return float(least), float(most), Counter({code: int(np.count_nonzero(counted_rows == code)) for code in codes})


def written(code: float) -> str:
    return f"{code:.15g}" if abs(code) < 1e15 else f"{code:.0f}"

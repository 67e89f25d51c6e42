"""Where records begin and end in delimited text. A line end inside quotes is no boundary."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from lmcli import limits
from lmcli.core.types import Bools, Bytes, Ints
from lmcli.data.text.plain_tabs import requoted, stray_quotes, without_quotes
from lmcli.errors import DataError
from lmcli.frozen import Frozen

_QUOTE, _LF, _CR = b'"\n\r'
_TAIL = 4096


class Chunk(Frozen):
    """Whole records."""

    data: bytearray
    first_line: int
    lines: int
    # Bytes that are not in the file.
    added: int = 0
    is_last: bool = False


def split(stream: Any, name: str, delimiter: str, size: int, line: int, plain_width: int = 0) -> Iterator[Chunk]:
    """Each cut depends only on where its chunk starts, so a reader that starts at any cut agrees.

    `plain_width` is the number of fields in a row, if the text may be tab-separated with no quoting."""
    carried, window = bytearray(), size
    while True:
        data = bytearray(max(window, len(carried)))
        data[: len(carried)] = carried
        filled = len(carried)
        while filled < window and (got := stream.readinto(memoryview(data)[filled:])):
            filled += got
        if not filled:
            return
        if at_end := filled < window:
            data[filled:] = b"" if data[filled - 1] == _LF else b"\n"
        end = len(data) if at_end else window
        strays, end = stray_quotes(data, end, plain_width, at_end) if plain_width else ([], end)
        unquoted = without_quotes(data, strays)
        cut = _last_boundary(unquoted, end, delimiter) if end else 0
        if not cut:
            if at_end or window > limits.RECORD_BYTES:
                raise _endless(Records(Chunk(unquoted, line, 0), delimiter), name, at_end)
            carried, window = data, min(2 * window, limits.RECORD_BYTES + 1)
            continue
        carried, window = data[cut:], size
        del data[cut:]
        data = requoted(data, [cell for cell in strays if cell.start < cut])
        chunk = Chunk(data, line, int(np.count_nonzero(_line_ends(data))), len(data) - cut, at_end and not carried)
        line += chunk.lines
        yield chunk


def overlong(name: str, line: int) -> DataError:
    return DataError(
        f"{name}, line {line} is longer than the limit of {limits.RECORD_BYTES >> 20} MB",
        "The file seems to have no line ends: save it with one row on each line",
    )


def _endless(records: Records, name: str, at_end: bool) -> DataError:
    positions, inside, _ = _quote_states(records.array, records.delimiter)
    if not inside[-1]:
        return overlong(name, records.chunk.first_line)
    opening = positions[np.flatnonzero(~inside)[-1]]
    extent = "is never closed" if at_end else f"is not closed within {limits.RECORD_BYTES >> 20} MB"
    return DataError(
        f"{name}, line {records.chunk.first_line + records.line_ends.searchsorted(opening)}: a quote {extent}",
        'Close it or remove it. Inside quotes, write a quote as ""',
    )


def _line_ends(data: bytearray) -> Bools:
    array = np.frombuffer(data, np.uint8)
    ends = array == _LF
    if b"\r" in data:
        returns = array == _CR
        returns[:-1] &= ~ends[1:]
        ends |= returns
    return ends


def _last_boundary(data: bytearray, end: int, delimiter: str) -> int:
    # A final CR may be half of a CRLF.
    end -= data[end - 1] == _CR
    newline = data.rfind(b"\n", 0, end)
    end = max(newline, data.rfind(b"\r", newline + 1, end)) + 1
    if data.find(b'"', 0, end) < 0:
        return end
    array = np.frombuffer(data, np.uint8, end)
    for start in (data.rfind(b"\n", 0, max(end - _TAIL, 0)) + 1, 0):
        positions, inside, known_from = _quote_states(array[start:], delimiter)
        ends = np.flatnonzero(_line_ends(data[start:end]))
        ends = ends[~inside[positions.searchsorted(ends)]]
        if len(ends) and (start == 0 or ends[-1] > known_from):
            return start + int(ends[-1]) + 1
    return 0


def _quote_states(array: Bytes, delimiter: str) -> tuple[Ints, Bools, int]:
    """Where quoting may change; whether the text before each such place, and after the last, is quoted;
    and the first place from which that holds even if the text began inside quotes.

    An even run of quotes changes nothing. An odd run at a field's start opens or closes. Any other
    odd run closes, or is plain text as in `5" pipe`: either way, what follows is not quoted.
    """
    quotes = np.flatnonzero(array == _QUOTE)
    run_starts = np.flatnonzero(np.diff(quotes, prepend=-2) > 1)
    positions = quotes[run_starts[np.diff(run_starts, append=len(quotes)) % 2 == 1]]
    before = array[positions - 1]
    toggles = (before == ord(delimiter)) | (before == _LF) | (before == _CR) | (positions == 0)
    count = toggles.cumsum()
    inside = (count - np.maximum.accumulate(np.where(toggles, 0, count))) % 2 == 1
    return positions, np.r_[False, inside], int(positions[~toggles].min(initial=len(array)))


def quoted_bytes(array: Bytes, delimiter: str) -> Bools:
    positions, inside, _ = _quote_states(array, delimiter)
    return np.repeat(inside, np.diff(positions, prepend=0, append=len(array)))


class Records:
    """A close look at a chunk, for when its lines are not simply its rows."""

    def __init__(self, chunk: Chunk, delimiter: str) -> None:
        self.chunk = chunk
        self.delimiter = delimiter
        self.array = np.frombuffer(chunk.data, np.uint8)
        self.line_ends = np.flatnonzero(_line_ends(chunk.data))
        self._positions, self._inside, _ = _quote_states(self.array, delimiter)
        last_lines = np.flatnonzero(self._unquoted(self.line_ends))
        self.spans = np.diff(last_lines, prepend=-1)
        self.lines = chunk.first_line + last_lines - self.spans + 1
        self.bounds = np.r_[0, self.line_ends[last_lines] + 1]

    def __getitem__(self, record: int | np.integer) -> bytes:
        return bytes(self.chunk.data[self.bounds[record] : self.bounds[record + 1]])

    @cached_property
    def widths(self) -> Ints:
        delimiters = np.flatnonzero(self.array == ord(self.delimiter))
        return np.diff(delimiters[self._unquoted(delimiters)].searchsorted(self.bounds)) + 1

    def blank(self, width: int) -> Bools:
        # In a file of one column, "" is how a missing value is told from a blank line.
        filler = b" \t\r\n\x1a" + self.delimiter.encode() + (b'"' if width > 1 else b"")
        is_filler = np.zeros(256, dtype=bool)
        is_filler[list(filler)] = True
        starts, last = self.bounds[:-1], self.bounds[1:] - 1
        blank = is_filler[self.array[starts]] & is_filler[self.array[np.minimum(starts + 1, last)]]
        for record in np.flatnonzero(blank & (last - starts > 1)):
            blank[record] = not self[record].strip(filler)
        return blank

    def only(self, wanted: Bools) -> Bytes:
        return self.array[np.repeat(wanted, np.diff(self.bounds))]

    def _unquoted(self, places: Ints) -> Bools:
        return ~self._inside[self._positions.searchsorted(places)]

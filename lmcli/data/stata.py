"""Numbers straight from the fixed-width rows of a Stata 13 or later file. pyreadstat makes an object of each cell."""

import re
from collections.abc import Collection
from typing import IO

import numpy as np

from lmcli.core.types import Floats

# By type code. Stata's missing values are those from a bound upwards.
_NUMBERS = {
    65526: ("f8", 2.0**1023),
    65527: ("f4", 2.0**127),
    65528: ("i4", 2_147_483_621),
    65529: ("i2", 32_741),
    65530: ("i1", 101),
}
# The other codes are the widths of text.
_LONG_TEXT, _LONG_TEXT_BYTES = 32768, 8
_PIECE_BYTES = 2**20


def stata_numbers(file: IO[bytes], width: int, rows: int, positions: Collection[int]) -> dict[int, Floats]:
    """NaN where missing. An older file gives no columns."""
    start = file.read(1024)
    found = re.match(rb"(?s)<stata_dta><header><release>11[7-9]</release><byteorder>([LM]).*?</header><map>", start)
    if not found or not positions:
        return {}
    order = "<" if found[1] == b"L" else ">"
    sections = np.frombuffer(start, f"{order}u8", 14, found.end()).tolist()
    # Some writers do not fill in where the sections are.
    for number, tag in ((9, b"<data>"), (2, b"<variable_types>")):
        file.seek(sections[number])
        if file.read(len(tag)) != tag:
            return {}
    codes = np.frombuffer(file.read(2 * width), f"{order}u2").tolist()
    types = [
        _NUMBERS[code][0] if code in _NUMBERS else f"V{_LONG_TEXT_BYTES if code == _LONG_TEXT else code}"
        for code in codes
    ]
    row = np.dtype([(str(at), order + kind) for at, kind in enumerate(types)])
    file.seek(sections[9] + len("<data>"))
    columns, length = {at: np.empty(rows) for at in positions}, max(1, _PIECE_BYTES // row.itemsize)
    for first in range(0, rows, length):
        count = min(length, rows - first)
        piece = np.frombuffer(file.read(count * row.itemsize), row, count)
        for at, column in columns.items():
            column[first : first + count] = piece[str(at)]
    for at, column in columns.items():
        column[column >= _NUMBERS[codes[at]][1]] = np.nan
    return columns

"""Columns aligned by runs of spaces or tabs, which are read as if one space stood for each run."""

import re

import numpy as np
from msgspec.structs import replace

from lmcli.data.text.records import Chunk, quoted_bytes

_SPACE, _TAB, _LF, _CR = b" \t\n\r"


def squeezed(chunk: Chunk) -> Chunk:
    """With one space between cells, and none at the ends of a line."""
    array = np.frombuffer(chunk.data, np.uint8)
    is_gap = (array == _SPACE) | (array == _TAB)
    array = np.where(is_gap, np.uint8(_SPACE), array)
    if b'"' in chunk.data:
        is_gap &= ~quoted_bytes(array, " ")
    # The last byte of each run stays, unless a line ends after it, and then unless a line starts before it.
    kept = ~is_gap
    kept[:-1] |= ~(is_gap | (array == _LF) | (array == _CR))[1:]
    array, is_gap = array[kept], is_gap[kept]
    is_gap[1:] &= ((array == _LF) | (array == _CR))[:-1]
    return replace(chunk, data=bytearray(array[~is_gap]))


def squeezed_line(line: str) -> str:
    return " ".join(re.findall(r'"(?:[^"]|"")*"(?!\S)|[^ \t\r\n]+', line)) + "\n"


def has_row_names(header: str, rows: list[str]) -> bool:
    """As R and pandas print a table: each row starts with a name that ends before the header begins."""
    indent = len(header) - len(header.lstrip(" "))
    return all((name := re.match(r"\s*\S+", row)) and name.end() < indent for row in rows if row.strip())

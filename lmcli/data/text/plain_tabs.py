"""Plain tab-separated text has no quoting, so a quote that starts a cell may be a ditto or inch mark.

R and spreadsheets do quote it. A quote is taken for text where it does not enclose its cell, and both its line
and the next are whole rows without its help.
"""

import re

# A quote that starts a cell and does not end it.
_OPEN_CELL = re.compile(rb'"(?<![^\t\r\n]")(?!(?:[^"\t\r\n]|"")*+" *[\t\r\n])[^\t\r\n]*')
_QUOTED_CELL = re.compile(rb'"(?:[^"]|"")*+"')
_LINE_AND_NEXT = re.compile(rb"([^\r\n]*+)[\r\n]\s*?(?:([^\r\n]*\S[^\r\n]*+)[\r\n]|\Z)")


def stray_quotes(data: bytearray, end: int, width: int, is_last: bool) -> tuple[list[slice], int]:
    """The cells that start with one, and how far the text could be judged without what follows `end`."""
    cells: list[slice] = []
    position = data.find(b'"', 0, end)
    while position >= 0 and (cell := _OPEN_CELL.search(data, position, end)):
        newline = data.rfind(b"\n", 0, cell.start())
        start = max(newline, data.rfind(b"\r", newline + 1, cell.start())) + 1
        lines = _LINE_AND_NEXT.match(data, start, end)
        if not lines or (lines[2] is None and not is_last):
            return cells, start
        if all(line.count(b"\t") == width - 1 for line in filter(None, lines.groups())):
            cells.append(slice(*cell.span()))
            position = cell.end()
        else:
            quoted = _QUOTED_CELL.match(data, cell.start(), end)
            position = quoted.end() if quoted else -1
    return cells, end


def without_quotes(data: bytearray, cells: list[slice]) -> bytearray:
    if cells:
        data = data.copy()
    for cell in cells:
        data[cell] = data[cell].replace(b'"', b"'")
    return data


def requoted(data: bytearray, cells: list[slice]) -> bytearray:
    """With those cells quoted as the parser expects."""
    if not cells:
        return data
    result, start = bytearray(), 0
    for cell in cells:
        result += data[start : cell.start] + b'"' + data[cell].replace(b'"', b'""') + b'"'
        start = cell.stop
    return result + data[start:]

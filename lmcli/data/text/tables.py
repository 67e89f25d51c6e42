"""Telling where a table ends, and that a file holds more than one."""

import csv
import re
from collections.abc import Callable
from itertools import islice, pairwise

from lmcli.data.cells.looks import clean, is_number_text
from lmcli.data.cells.strays import second_table
from lmcli.data.names import folded
from lmcli.data.omitted import END, Omitted
from lmcli.data.text.records import Chunk
from lmcli.errors import DataError, quoted
from lmcli.frozen import Frozen

_DELIMITERS = ",;\t|"
_MOST_NAMES = 20
_MOST_LINES = 1000
# So many lines with no row among them are the end of the table, whatever may follow.
_LINES_PAST_THE_END = 20


class Table(Frozen):
    """Explains lines that are not its rows, with the --omit-lines that leaves them out."""

    names: list[str]
    delimiter: str
    width: int
    place: Callable[[int], str]
    omitted: Omitted

    def check_is_alone(self, chunk: Chunk) -> None:
        """Refuses a second header, or notes at the end that are as wide as the rows."""
        if line := _repeated_header(chunk, self.names, self.delimiter):
            first = chunk.first_line + title_start(_lines(chunk), line - chunk.first_line, self.delimiter)
            raise second_table(self.place(line), self.omitted.option(first, END))
        footer = None
        for at, text in reversed(list(enumerate(_lines(chunk)))) if chunk.is_last and self.width > 1 else ():
            if (note := _note(text, self.delimiter, max(self.width // 2, 1))) is None:
                break
            if re.search(r"\w[ :]", note):
                footer = chunk.first_line + at, note
        if footer:
            raise DataError(
                f"{self.place(footer[0])} is a note below the table: {quoted(footer[1])}",
                f"Add {self.omitted.option(footer[0], END)}",
            )

    def leaving_out(self, chunk: Chunk, line: int) -> str:
        """The remedy for a line that may be a note, which covers the notes or the second table that follow it."""
        later = [_fields(text, self.delimiter) for text in _lines(chunk)[line + 1 - chunk.first_line :]]
        is_note = [not any(map(_is_number, row)) and len(list(filter(None, row))) < self.width for row in later]
        has_rows = any(len(row) == self.width and not note for row, note in zip(later, is_note))
        if not has_rows and (chunk.is_last or len(later) >= _LINES_PAST_THE_END):
            return f"if the table ends above it, add {self.omitted.option(line, END)}"
        return f"if it is a note, add {self.omitted.option(line, line + [*is_note, False].index(False))}"


def title_start(lines: list[str], header: int, delimiter: str) -> int:
    """The first of the lines above a header that are neither rows nor blank, or else the header."""
    start = header
    for at in reversed(range(header)):
        if (note := _note(lines[at], delimiter)) is None:
            break
        start = at if note else start
    return start


def has_table_above(lines: list[str], top: int, delimiter: str, hints: set[str]) -> bool:
    """Whether what would be passed over as a title has rows of numbers, or numbers under the names asked for."""
    asked_for = hints.intersection(map(folded, _fields(lines[top], delimiter)))
    above = [line for line in lines[:top] if line.strip() and not line.startswith("#")]
    for mark in {delimiter, *_DELIMITERS}:
        for first, second in pairwise(_fields(line, mark) for line in above):
            if len(first) == len(second) > 1:
                under = {folded(name) for name, cell in zip(first, second) if _is_number(cell)}
                if (under & asked_for and asked_for <= set(map(folded, first))) or all(map(_is_row, (first, second))):
                    return True
    return False


def _repeated_header(chunk: Chunk, names: list[str], delimiter: str) -> int | None:
    """The first line on which most of the header's names stand again, whatever separates them."""
    wanted = list(dict.fromkeys(folded(name) for name in names if name.strip() and not _is_number(name)))[:_MOST_NAMES]
    needed = max(2, len(wanted) // 2)
    if len(wanted) < needed:
        return None
    text = chunk.data.decode(errors="surrogateescape").casefold().replace("\r\n", "\n").replace("\r", "\n")
    marks = _DELIMITERS + delimiter
    # Each search is for a plain string, which is quick. A line with enough names has one of these.
    starts = {
        text.rfind("\n", 0, found.start()) + 1
        for name in wanted[: len(wanted) - needed + 1]
        for found in islice(re.finditer(rf'{re.escape(name)}"? *[{re.escape(marks)}\n]', text), _MOST_LINES)
    }
    for start in sorted(starts):
        line = text[start : text.find("\n", start)].lstrip("\ufeff")
        for fields in (_fields(line, mark) for mark in marks):
            if len(set(map(folded, fields)).intersection(wanted)) >= needed and not any(map(_is_number, fields)):
                return chunk.first_line + text.count("\n", 0, start)
    return None


def _note(line: str, delimiter: str, most_cells: int = 1) -> str | None:
    """The text of a line that has no number, and few cells unless spaces separate them."""
    cells = list(filter(None, map(str.strip, _fields(line, delimiter))))
    return None if (len(cells) > most_cells and delimiter != " ") or any(map(_is_number, cells)) else " ".join(cells)


def _lines(chunk: Chunk) -> list[str]:
    return [line.decode(errors="surrogateescape") for line in chunk.data.splitlines()]


def _fields(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter), [])


def _is_number(cell: str) -> bool:
    return is_number_text(clean(cell))


def _is_row(fields: list[str]) -> bool:
    """Not a setting and its value, as in `Latitude,52.1`."""
    return 2 * sum(map(_is_number, fields)) > len(fields)

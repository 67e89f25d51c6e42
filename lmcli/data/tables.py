"""Telling that a text file holds more than one table."""

import csv
import re
from itertools import islice, pairwise

from lmcli.data.cells import clean, number_in
from lmcli.data.names import folded
from lmcli.data.records import Chunk

_DELIMITERS = ",;\t|"
_MOST_NAMES = 20
_MOST_LINES = 1000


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


def repeated_header(chunk: Chunk, names: list[str]) -> int | None:
    """The first line on which most of the header's names stand again, whatever separates them."""
    wanted = list(dict.fromkeys(folded(name) for name in names if name.strip() and not _is_number(name)))[:_MOST_NAMES]
    needed = max(2, len(wanted) // 2)
    if len(wanted) < needed:
        return None
    text = chunk.data.decode(errors="surrogateescape").casefold().replace("\r\n", "\n").replace("\r", "\n")
    # Each search is for a plain string, which is quick. A line with enough names has one of these.
    starts = {
        text.rfind("\n", 0, found.start()) + 1
        for name in wanted[: len(wanted) - needed + 1]
        for found in islice(re.finditer(rf'{re.escape(name)}"? *[{_DELIMITERS}\n]', text), _MOST_LINES)
    }
    for start in sorted(starts):
        line = text[start : text.find("\n", start)].lstrip("\ufeff")
        for fields in (_fields(line, mark) for mark in _DELIMITERS):
            if len(set(map(folded, fields)).intersection(wanted)) >= needed and not any(map(_is_number, fields)):
                return chunk.first_line + text.count("\n", 0, start)
    return None


def _fields(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter), [])


def _is_number(cell: str) -> bool:
    return bool(number_in(clean(cell).replace(",", ".")))


def _is_row(fields: list[str]) -> bool:
    """Not a setting and its value, as in `Latitude,52.1`."""
    return 2 * sum(map(_is_number, fields)) > len(fields)

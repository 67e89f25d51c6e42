"""Numbers from text that the typed parse would not take."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.core.types import Floats
from lmcli.data import arrow
from lmcli.data.cells.looks import LOGICAL_VALUES, MINUS_SIGNS, is_utf8, number_pattern
from lmcli.data.source import Spelling

_SPACES = " \u00a0\u202f\u2009"
_ALIKE_MARKS = {" ": _SPACES, "'": "'’"}


def numbers_from_text(cells: pa.Array, decimal: str, spelling: Spelling, logical: bool) -> tuple[Floats, int | None]:
    """The values, NaN where missing; and the first row that holds something else, if one does."""
    spellings = arrow.text_array(["", *spelling.missing])
    characters = arrow.bytes_of(cells)[0]
    if not all(map(is_utf8, spelling.missing)):
        cells = pc.if_else(pc.is_in(cells, spellings), spellings[0], cells)
    text = cells.view(pa.string())
    try:
        text.validate(full=True)
    except pa.ArrowInvalid:
        return np.empty(0), _first_failure(text, lambda part: part.validate(full=True))

    def holds(marks: str) -> bool:
        return any((characters == mark.encode()[-1]).any() for mark in marks)

    if holds(_SPACES + '\t"'):
        text = pc.utf8_trim(text, _SPACES + '\t"')
    missing = arrow.is_true(pc.is_in(text.view(arrow.TEXT), spellings))
    text = arrow.nulled(text, missing)
    for minus in filter(holds, MINUS_SIGNS if characters.max(initial=0) > 127 else ""):
        text = pc.replace_substring(text, minus, "-")
    wrong = np.zeros(len(text), dtype=bool)
    if spelling.thousands and spelling.thousands != decimal:
        marks = _ALIKE_MARKS.get(spelling.thousands, spelling.thousands)
        mark = f"[{re.escape(marks)}]".replace("\\ ", " ")
        grouped = rf"[-+]?[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{2,3}})*{mark}[0-9]{{3}}(?:[{decimal}][0-9]*)?"
        if holds(marks):
            well_formed = pc.match_substring_regex(text, f"^(?:{grouped}|{number_pattern(decimal)}|\\pL+)$")
            wrong |= ~missing & ~arrow.is_true(well_formed)
            for alike in filter(holds, marks):
                text = pc.replace_substring(text, alike, "")
    if decimal == ",":
        wrong |= arrow.is_true(pc.match_substring(text, "."))
        text = pc.replace_substring(text, ",", ".")
    if logical and holds("uUlL"):
        for word, value in LOGICAL_VALUES.items():
            text = pc.replace_substring_regex(text, f"(?i)^{word}$", str(value))
    try:
        values = np.where(missing, np.nan, arrow.values_of(text.cast(arrow.NUMBERS), float))
        wrong |= ~missing & ~np.isfinite(values)
    except pa.ArrowInvalid:
        values = np.empty(0)
        wrong[_first_failure(text, lambda part: part.cast(arrow.NUMBERS))] = True
    return values, int(wrong.argmax()) if wrong.any() else None


def _first_failure(array: pa.Array, attempt: Callable[[pa.Array], object]) -> int:
    """Arrow says that some cell is wrong but not which, so bisect."""
    low, high = 0, len(array)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            attempt(array[low:middle])
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low

"""Which decimal mark each file is read with.

`2,5` and `2.5` show their mark, but `2.500` does not: its dot may group thousands. A file that shows no mark
takes that of the files stacked with it, or of the data that a saved model was fitted to.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence

from msgspec import Struct

from lmcli.data.cells.looks import is_number_text, shows_mark
from lmcli.data.source import Spelling


class DecimalMark(Struct):
    """Of one file."""

    # What the file itself points to, if anything.
    shown: str | None = None
    # Whether a cell with the other mark would be a fault, and not news.
    is_final: bool = False
    decimal: str = "."
    # With evidence for both marks, a cell that could have either is refused.
    is_disputed: bool = False

    def settle(self, decimal: str) -> None:
        self.shown, self.decimal, self.is_final, self.is_disputed = decimal, decimal, True, False


def marks_in(columns: Sequence[Sequence[str]], asked_for: Collection[int], missing: tuple[str, ...]) -> DecimalMark:
    """From the first cells of each column. Those that the user asked for count most."""

    def shown(mark: str, positions: Collection[int]) -> bool:
        for position in positions:
            cells = [cell for cell in map(str.strip, columns[position]) if cell and cell not in missing]
            if any(shows_mark(cell, mark) for cell in cells) and all(
                is_number_text(cell) or not cell[0].isalpha() for cell in cells
            ):
                return True
        return False

    for positions in (asked_for, range(len(columns))):
        for mark in ".,":
            if shown(mark, positions):
                return DecimalMark(mark, is_final=positions is asked_for)
    return DecimalMark()


def judge_together(files: Sequence[DecimalMark], trained: Spelling | None) -> None:
    """Sets the mark that each file is read with, until a cell of its own settles it."""
    shown = {marks.shown for marks in files if marks.shown}
    if trained and trained.decimal:
        shown = {trained.decimal} | (shown & {trained.thousands})
    for marks in files:
        marks.decimal = marks.shown or ("," if shown == {","} else ".")
        if marks.shown:
            marks.is_disputed = not marks.is_final and trained is not None and marks.shown == trained.thousands
        else:
            marks.is_disputed = len(shown) > 1


def mark_shown_by(text: str) -> str | None:
    return next((mark for mark in ".," if shows_mark(text, mark)), None)


def has_mark(text: str) -> bool:
    return bool(re.fullmatch(r"\W?[0-9]*[.,][0-9]+(?:[eE]\W?[0-9]+)?", text))

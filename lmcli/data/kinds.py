"""Whether a column is numbers or a factor: guessed from its first cells, and settled by all of them."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum

from lmcli import limits
from lmcli.data.cells import Look, Stray, is_utf8, look_of
from lmcli.errors import DataError

_GUESS_FROM = 5
_COMPACT_DATE = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])")


class Kind(Enum):
    """Every block checks a guess against its own cells."""

    NUMBERS = "numbers"
    LABELS = "labels"
    # Guesses: numbers, none zero-padded; text, none of it like a quantity; digits, some zero-padded.
    LIKELY_NUMBERS = "likely numbers"
    WORDS = "words"
    CODES = "codes"
    # A factor whose levels are numbers, so that 6 and 6.0 are one level.
    NUMERALS = "numerals"

    @property
    def is_numeric(self) -> bool:
        return self in (Kind.NUMBERS, Kind.LIKELY_NUMBERS)


class Surprise(DataError):
    """A cell contradicts a guess. The first pass settles the matter and starts again."""

    def __init__(self, stray: Stray) -> None:
        error = stray.error(could_be_factor=False)
        super().__init__(error.message, error.hint)
        self.args = (stray,)
        self.stray = stray


class SurprisingLabel(Surprise):
    """The guess was that a declared factor's levels are all numbers."""


class DoubtfulMark(Surprise):
    """A number may not have the decimal mark that its file was taken to have."""

    def __init__(self, stray: Stray, columns: tuple[str, ...]) -> None:
        super().__init__(stray)
        self.args = (stray, columns)
        self.columns = columns


def guess_kind(cells: list[str], decimal: str) -> Kind:
    """From cells that are not missing."""
    looks = {look_of(cell, decimal) for cell in cells[:_GUESS_FROM]}
    if looks == {Look.WORD}:
        return Kind.WORDS
    return Kind.CODES if Look.PADDED in looks else Kind.LIKELY_NUMBERS


def guess_factor_kind(cells: list[str], decimal: str) -> Kind:
    return Kind.NUMERALS if all(look_of(cell, decimal) is Look.NUMBER for cell in cells) else Kind.LABELS


def are_compact_dates(cells: list[str]) -> bool:
    """Like 20240131: as numbers, these leap at each month's end."""
    return all(map(_COMPACT_DATE.fullmatch, cells)) and len(set(cells)) >= _GUESS_FROM


@dataclass
class Census:
    """How often each distinct cell of a column occurs, and where it does first."""

    counts: Counter[str] = field(default_factory=Counter)
    first: dict[str, Stray] = field(default_factory=dict)

    @property
    def is_full(self) -> bool:
        """More of the column could not make it a factor."""
        return len(self.counts) > limits.LEVELS

    def add(self, cell: Stray, count: int = 1) -> None:
        self.counts[cell.text] += count
        self.first.setdefault(cell.text, cell)

    def merge(self, later: Census) -> Census:
        for text, cell in later.first.items():
            self.add(cell, later.counts[text])
        return self

    def verdict(self) -> Kind:
        looks = {text: look_of(text, cell.decimal) for text, cell in self.first.items()}
        for text, look in looks.items():
            if look is Look.ERROR or not is_utf8(text):
                raise self.first[text].error(could_be_factor=False)
        # 1A, 2B and 3C are labels, where 1kg, 2kg and 3kg are amounts.
        lettered = [text for text in looks if re.fullmatch(r"\d+[^\W\d]+", text) and looks[text] is Look.DECORATED]
        if len({text.lstrip("0123456789") for text in lettered}) > 1:
            looks |= dict.fromkeys(lettered, Look.WORD)

        words = [text for text, look in looks.items() if look is Look.WORD]
        in_words = sum(self.counts[word] for word in words)
        if 2 * len(words) > len(looks) and 2 * in_words > self.counts.total():
            return Kind.LABELS
        for text, look in looks.items():
            if look not in (Look.NUMBER, Look.PADDED):
                raise self.first[text].error(could_be_factor=True)
        is_codes = Look.PADDED in looks.values() and all(map(str.isdigit, looks))
        return Kind.LABELS if is_codes else Kind.NUMBERS

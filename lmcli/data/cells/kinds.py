"""Whether a column is numbers or a factor: guessed from its first cells, and settled by all of them."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from enum import Enum

from msgspec import Struct, field

from lmcli import limits
from lmcli.data.cells.looks import LOGICAL_VALUES, Look, is_utf8, look_of
from lmcli.data.cells.strays import Stray
from lmcli.errors import DataError, listed, quoted
from lmcli.formula.syntax import Name, Text

GUESS_FROM = 5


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


class WrongGuess(DataError):
    """A cell contradicts a guess. The first pass settles the matter and starts again."""

    def __init__(self, stray: Stray) -> None:
        error = stray.error(could_be_factor=False)
        super().__init__(error.message, error.hint)
        self.args = (stray,)
        self.stray = stray


class LabelAmongNumerals(WrongGuess):
    """The guess was that a declared factor's levels are all numbers."""


class DoubtfulMark(WrongGuess):
    """A number may not have the decimal mark that its file was taken to have."""

    def __init__(self, stray: Stray, columns: tuple[str, ...]) -> None:
        super().__init__(stray)
        self.args = (stray, columns)
        self.columns = columns


def guess_kind(cells: list[str], decimal: str) -> Kind:
    """From cells that are not missing."""
    looks = {look_of(cell, decimal) for cell in cells[:GUESS_FROM]}
    if looks == {Look.WORD}:
        return Kind.WORDS
    return Kind.CODES if Look.PADDED in looks else Kind.LIKELY_NUMBERS


def guess_factor_kind(cells: list[str], decimal: str) -> Kind:
    return Kind.NUMERALS if all(look_of(cell, decimal) is Look.NUMBER for cell in cells) else Kind.LABELS


class ValueCounts(Struct):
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

    def merge(self, later: ValueCounts) -> ValueCounts:
        for text, cell in later.first.items():
            self.add(cell, later.counts[text])
        return self

    def refusal(self, stray: Stray) -> DataError:
        """For a column that must be numbers. If it is all words, --na would only lead from one to the next."""
        words = [text for text in self.first if look_of(text, stray.decimal) is Look.WORD and is_utf8(text)]
        if len(self.first) < 2 or len(words) < len(self.first) or any(word.lower() in LOGICAL_VALUES for word in words):
            return stray.error(could_be_factor=False)
        condition = shlex.quote(f"{Name(stray.column)} == {Text(max(words, key=str.casefold))}")
        hint = f"For 1 where it holds and 0 elsewhere, write the condition {condition}"
        return DataError(
            f"{stray.place}: column {quoted(stray.column)} holds {listed(map(quoted, words), 3)}, "
            "but a response, a weight or arithmetic needs numbers",
            hint if len(words) == 2 else f"Name a column of numbers. {hint}",
        )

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
                # A level for each day would leave nothing to fit.
                repeats = look is not Look.DATE or 2 * len(looks) <= self.counts.total()
                raise self.first[text].error(could_be_factor=repeats and not self.is_full)
        is_codes = Look.PADDED in looks.values() and all(map(str.isdigit, looks))
        return Kind.LABELS if is_codes else Kind.NUMBERS

"""Factor levels from text."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count

import numpy as np
import pyarrow as pa

from lmcli.core.factors import Levels
from lmcli.core.types import Cell, Ints
from lmcli.data import arrow
from lmcli.data.cells.kinds import Kind
from lmcli.data.cells.looks import Look, clean, is_utf8, look_of, number_in, value_of
from lmcli.data.dictionary import ArrowLabels
from lmcli.data.source import Spelling

_MANY = 1000
_REMEMBERED = 300_000
_EXPECTED = {
    Kind.WORDS: {Look.WORD},
    Kind.CODES: {Look.NUMBER, Look.PADDED},
    Kind.NUMERALS: {Look.NUMBER},
    Kind.LABELS: set(Look) - {Look.ERROR},
}


class Unexpected(Exception):
    """Holds a cell that its kind of column should not have."""


def in_order(labels: Iterable[str], given: Sequence[str] = ()) -> list[str]:
    """Those of a given order first. Others go by value where all are numbers, else by code point in any locale."""
    if given:
        present = set(labels)
        return [*filter(present.__contains__, given), *in_order(present.difference(given))]
    labels = sorted(labels)
    numbers = {label: number_in(label) for label in labels}
    return sorted(labels, key=lambda label: float(numbers[label] or 0)) if all(numbers.values()) else labels


def cell_order(cells: Sequence[Cell], factors: Sequence[str], orders: Mapping[str, Sequence[str]]) -> list[int]:
    """The positions of some cells, sorted by the first factor's levels and then by the next one's."""
    ranks = []
    for name, labels in zip(factors, zip(*cells)):
        rank = {label: at for at, label in enumerate(in_order(set(labels), orders.get(name, ())))}
        ranks.append(list(map(rank.__getitem__, labels)))
    return np.lexsort(ranks[::-1]).tolist() if ranks else list(range(len(cells)))


def numeral(text: str, decimal: str = ".") -> str:
    """One spelling for each number: 6.0 is 6, and 0,50 is 0.5. Other text stays as it is."""
    value = value_of(text, decimal)
    if value is None:
        return text
    plain = f"{value:f}"
    plain = plain.rstrip("0").rstrip(".") if "." in plain else plain
    return "0" if plain == "-0" else plain


class _Labels(dict[bytes, str]):
    """The level that each cell stands for, worked out once. A missing value is ""."""

    def __init__(self, kind: Kind, decimal: str, spelling: Spelling, checked: bool) -> None:
        self._kind, self._decimal, self._spelling, self._checked = kind, decimal, spelling, checked

    def __missing__(self, cell: bytes) -> str:
        if len(self) > _REMEMBERED:
            self.clear()
        label = clean(cell.decode(errors="surrogateescape"))
        if self._spelling.is_missing(label, self._decimal):
            label = ""
        elif not is_utf8(label) or (self._checked and not self._is_expected(label)):
            raise Unexpected(cell)
        elif self._kind is Kind.NUMERALS and not (label.isdigit() and label[0] != "0"):
            label = numeral(label, self._decimal)
        self[cell] = label
        return label

    def _is_expected(self, label: str) -> bool:
        if self._kind is Kind.LABELS and not label.startswith(("#", "Err")):
            return True
        if self._kind is Kind.CODES and not label.isdigit():
            return False
        return look_of(label, self._decimal) in _EXPECTED[self._kind]


_labels = lru_cache(maxsize=8)(_Labels)


def levels_from_text(
    column: pa.Array, kind: Kind, decimal: str, spelling: Spelling, checked: bool
) -> tuple[Levels, set[str]]:
    """The levels of a dictionary array, and the spellings in it that were taken for missing."""
    codes = arrow.values_of(column.indices, np.int32)
    if (
        len(column.dictionary) > _MANY
        and not spelling.missing_numbers
        and _are_clean(column.dictionary, kind, spelling.missing)
    ):
        return Levels(codes, ArrowLabels(column.dictionary)), set()
    cells = column.dictionary.to_pylist()
    labels = list(map(_labels(kind, decimal, spelling, checked).__getitem__, cells))
    distinct = dict.fromkeys(labels)
    if len(distinct) == len(labels) and "" not in distinct:
        return Levels(codes, labels), set()
    distinct.pop("", None)
    positions = {"": -1, **dict(zip(distinct, count()))}
    recoded = np.fromiter(map(positions.__getitem__, labels), np.int32, len(labels))
    spellings = {clean(cells[at].decode(errors="surrogateescape")) for at in np.flatnonzero(recoded < 0)}
    return Levels(recoded[codes], list(distinct)), spellings - {""}


def unusual_numerals(cells: pa.Array) -> Ints:
    """The positions of the cells that are not plainly whole numbers, as 6 and 6.0 are."""
    characters, offsets = arrow.bytes_of(cells)
    signs = np.diff(np.flatnonzero(characters - ord("0") > 9).searchsorted(offsets))
    rows = np.flatnonzero(signs)
    ends = offsets[rows + 1]
    ends_in_zero = (characters[ends - 1] == ord("0")) & np.isin(characters[ends - 2], list(b".,"))
    return rows[~(ends_in_zero & (signs[rows] == 1) & (ends - offsets[rows] > 2))]


def _are_clean(cells: pa.Array, kind: Kind, missing: tuple[str, ...]) -> bool:
    """Whether each cell is plainly its own label, which spares a look at each of many cluster IDs."""
    characters, offsets = arrow.bytes_of(cells)
    lengths = np.diff(offsets)
    for text in (text.encode(errors="surrogateescape") for text in ("", *missing)):
        alike = offsets[:-1][lengths == len(text)]
        for at, byte in enumerate(text):
            alike = alike[characters[alike + at] == byte]
        if len(alike):
            return False
    if kind is Kind.NUMERALS:
        return bool((characters - ord("0") < 10).all() and (characters[offsets[:-1][lengths > 1]] != ord("0")).all())
    # No space, quote, byte beyond ASCII, or sign of a spreadsheet error.
    return kind is Kind.LABELS and bool(((characters > ord("#")) & (characters < 127) & (characters != ord(":"))).all())

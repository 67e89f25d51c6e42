"""From a chunk of any file to typed columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from lmcli.core.factors import Levels
from lmcli.core.types import Floats, Ints
from lmcli.data import arrow
from lmcli.data.blocks import Block, Reading
from lmcli.data.cells.kinds import DoubtfulMark, Kind, LabelAmongNumerals, ValueCounts, WrongGuess
from lmcli.data.cells.levels import Unexpected, levels_from_text, unusual_numerals
from lmcli.data.cells.looks import Look, look_of
from lmcli.data.cells.marks import has_mark, mark_shown_by
from lmcli.data.cells.strays import Stray
from lmcli.data.files import DataFile, ParsedChunk, RawChunk, stray_in
from lmcli.errors import DataError

Parse = Callable[[RawChunk, Mapping[int, pa.DataType]], ParsedChunk]


class BlockReader:
    def __init__(self, file: DataFile, reading: Reading, parse: Parse | None = None) -> None:
        """`parse` stands in for the file's own, to give only some of the rows."""
        self.file, self._reading, self._parse = file, reading, parse or file.read
        self._numbers, self._factors, self._texts = reading.positions(file)
        self._dates = {name: file.header.position(name) for name in reading.dates}
        self._wanted = [(at, arrow.LEVELS) for at in self._factors]
        self._wanted += [(at, arrow.TEXT) for at in (*self._texts, *self._dates.values())]
        # A parse gives each column one type, so a column wanted in two takes a second parse.
        self.types = dict.fromkeys(self._numbers, arrow.NUMBERS)
        for at, kind in self._wanted:
            self.types.setdefault(at, kind)
        self.positions = list(self.types)
        self._guessed = np.array([kind is Kind.LIKELY_NUMBERS for kind in reading.numbers.values()], dtype=bool)
        self._sentinels = list(map(float, reading.spelling.missing_numbers))

    def read(self, chunk: RawChunk) -> Block:
        with self._one_table(chunk):
            return self._block(chunk)

    @contextmanager
    def _one_table(self, chunk: RawChunk) -> Iterator[None]:
        """A second table explains a misshapen row or a word among numbers, whose own remedy would pool the two."""
        try:
            yield
        except WrongGuess as wrong:
            stray = wrong.stray
            if stray.column in self._reading.numbers and look_of(stray.text, stray.decimal) is Look.WORD:
                self.file.check_one_table(chunk)
            raise
        except DataError:
            self.file.check_one_table(chunk)
            raise

    def _block(self, chunk: RawChunk) -> Block:
        piece, wanted = self._parse(chunk, self.types), self._wanted
        found = {(at, kind): piece.batch[str(at)] for at, kind in wanted if self.types[at] == kind}
        for kind in (arrow.LEVELS, arrow.TEXT):
            if again := {at: kind for at, other in wanted if other == kind and (at, kind) not in found}:
                found |= zip(again.items(), self._parse(chunk, again).batch.columns)

        numbers, has_gaps = self._number_columns(chunk, piece)
        factors, spellings, numerals = {}, {}, []
        for name, position in zip(self._reading.factors, self._factors):
            factors[name], spellings[name] = self._factor(name, found[position, arrow.LEVELS], piece.lines)
            if self._reading.checks_guesses and self._reading.factors[name] is Kind.NUMERALS:
                numerals += self._numerals(name, found[position, arrow.LEVELS], factors[name], piece.lines)
        texts = [found[position, arrow.TEXT] for position in self._texts]
        dates = {name: self._days(name, found[at, arrow.TEXT], piece.lines) for name, at in self._dates.items()}
        lines, notices = piece.lines, piece.notices
        return Block(self.file, lines, numbers, has_gaps, factors, texts, spellings, notices, numerals, dates)

    def _days(self, name: str, column: pa.Array, lines: Ints) -> Floats:
        from lmcli.data.cells.dates import days_from_text

        days, wrong = days_from_text(column, self._reading.dates[name], self._reading.spelling.missing)
        if wrong.any():
            stray = stray_in(self.file, name, arrow.text_at(column, row := int(wrong.argmax())), lines[row])
            raise stray.not_a_date(self._reading.dates[name])
        return days

    def _number_columns(self, chunk: RawChunk, piece: ParsedChunk) -> tuple[Floats, bool]:
        if not self._numbers or not len(piece.lines):
            return np.empty((len(self._numbers), len(piece.lines))), False
        if self.file.marks.is_disputed and (stray := next(self.marked(chunk, self._reading.numbers), None)):
            raise self._doubt(stray)
        batch = piece.batch.select(range(len(self._numbers)))
        if are_typed := arrow.holds_numbers(batch):
            values = arrow.matrix_of(batch)
            gaps = values.size - int(np.count_nonzero(np.isfinite(values)))
            if gaps and self._has_strange_gaps(batch, values, gaps):
                batch = self._parse(chunk, dict.fromkeys(self._numbers, arrow.TEXT)).batch
                are_typed = False
        if not are_typed:
            columns = zip(self._reading.numbers, batch.columns)
            values = np.array([self._from_text(name, column, piece.lines) for name, column in columns])
            gaps = int(np.count_nonzero(np.isnan(values)))
        if self._sentinels:
            values = np.where(np.isin(values, self._sentinels), np.nan, values)
        if self._reading.checks_guesses:
            self._check_padding(chunk, values, piece.lines, not are_typed)
        return values, bool(gaps or self._sentinels)

    def _has_strange_gaps(self, batch: pa.RecordBatch, values: Floats, gaps: int) -> bool:
        """`inf`, `1e999` and `NAN` pass the typed parse."""
        if self.file.nan_is_missing:
            return bool(np.isinf(values).any())
        return gaps != sum(column.null_count for column in batch.columns)

    def _from_text(self, name: str, column: pa.Array, lines: Ints) -> Floats:
        from lmcli.data.cells.numbers import numbers_from_text  # clean files never import pyarrow.compute

        is_guess = self._reading.numbers[name] is Kind.LIKELY_NUMBERS
        if column.type == arrow.NUMBERS:
            values = np.where(arrow.is_null(column), np.nan, arrow.values_of(column, float))
            if np.isinf(values).any():
                raise stray_in(self.file, name, "inf", lines[np.isinf(values).argmax()]).error(could_be_factor=False)
            return values
        values, wrong = numbers_from_text(column, self.file.marks.decimal, self._reading.spelling, logical=not is_guess)
        if wrong is None:
            return values
        stray = stray_in(self.file, name, arrow.text_at(column, wrong), lines[wrong])
        if not self.file.marks.is_final and has_mark(stray.text):
            raise self._doubt(stray)
        raise WrongGuess(stray)

    def _check_padding(self, chunk: RawChunk, values: Floats, lines: Ints, from_text: bool) -> None:
        """007 parses as 7, so a column of whole numbers may be codes after all."""
        start = np.nan_to_num(values[:, :8])
        whole = np.flatnonzero(self._guessed & (start == np.floor(np.abs(start))).all(axis=1))
        if not len(whole) or not (from_text or self.file.may_be_padded(chunk)):
            return
        names = list(self._reading.numbers)
        columns = self._parse(chunk, {self._numbers[at]: arrow.TEXT for at in whole}).batch.columns
        for at, column in zip(whole, columns):
            characters, offsets = arrow.bytes_of(column)
            rows = np.flatnonzero(np.diff(offsets) > 1)
            first, second = characters[offsets[rows]], characters[offsets[rows] + 1]
            suspect = ((first == ord("0")) & (second != ord("."))) | ((first == ord(" ")) & (second <= ord("0")))
            for row in rows[suspect]:
                stray = stray_in(self.file, names[at], arrow.text_at(column, row), lines[row])
                if look_of(stray.text, self.file.marks.decimal) is Look.PADDED:
                    raise WrongGuess(stray)

    def _factor(self, name: str, column: pa.Array, lines: Ints) -> tuple[Levels, set[str]]:
        reading, kind = self._reading, self._reading.factors[name]
        try:
            return levels_from_text(column, kind, self.file.marks.decimal, reading.spelling, reading.checks_guesses)
        except Unexpected as unexpected:
            (cell,) = unexpected.args
            row = (arrow.values_of(column.indices, np.int32) == column.dictionary.to_pylist().index(cell)).argmax()
            stray = stray_in(self.file, name, cell.decode(errors="surrogateescape"), lines[row])
        if kind is Kind.LABELS:
            raise stray.error(could_be_factor=False)
        if kind is Kind.NUMERALS and not self.file.marks.is_final and mark_shown_by(stray.text):
            raise self._doubt(stray)
        raise LabelAmongNumerals(stray) if kind is Kind.NUMERALS else WrongGuess(stray)

    def _numerals(self, name: str, column: pa.Array, levels: Levels, lines: Ints) -> list[Stray]:
        if not len(unusual := unusual_numerals(column.dictionary)):
            return []
        codes, first_rows = arrow.values_of(column.indices, np.int32), np.full(len(column.dictionary), len(lines) - 1)
        np.minimum.at(first_rows, codes, np.arange(len(lines)))
        return [
            stray_in(self.file, name, arrow.text_at(column.dictionary, code), lines[row])
            for code, row in zip(unusual.tolist(), first_rows[unusual])
            if codes[row] == code and levels.codes[row] >= 0
        ]

    def _doubt(self, stray: Stray) -> DoubtfulMark:
        stray = stray._replace(decimal="." if "," in stray.text else ",")
        return DoubtfulMark(stray, (stray.column, *self._reading.numbers))

    def marked(self, chunk: RawChunk, names: Iterable[str]) -> Iterator[Stray]:
        """The numbers in some columns that have a dot or a comma."""
        positions = {self.file.header.position(name): name for name in names}
        piece = self._parse(chunk, dict.fromkeys(positions, arrow.TEXT))
        return self._marked(zip(positions.values(), piece.batch.columns), piece.lines)

    def first_marked(self, block: Block) -> Stray | None:
        """Of a block that holds every column as text."""
        columns = zip(self._reading.numbers, map(block.texts.__getitem__, self._numbers))
        return next(self._marked(columns, block.lines), None)

    def _marked(self, columns: Iterable[tuple[str, pa.Array]], lines: Ints) -> Iterator[Stray]:
        for name, column in columns:
            characters, offsets = arrow.bytes_of(column)
            is_mark = (characters == ord(".")) | (characters == ord(","))
            for row in offsets.searchsorted(np.flatnonzero(is_mark), "right") - 1:
                stray = stray_in(self.file, name, arrow.text_at(column, row), lines[row])
                if has_mark(stray.text) and stray.text not in self._reading.spelling.missing:
                    yield stray

    def value_counts(self, chunk: RawChunk) -> ValueCounts:
        """Of the reading's one factor."""
        (name,), spelling = self._reading.factors, self._reading.spelling
        with self._one_table(chunk):
            piece = self._parse(chunk, {self._factors[0]: arrow.LEVELS})
        column, value_counts = piece.batch[0], ValueCounts()
        _, rows, counts = np.unique(arrow.values_of(column.indices, np.int32), return_index=True, return_counts=True)
        for cell, row, count in zip(column.dictionary.to_pylist(), rows, counts.tolist()):
            stray = stray_in(self.file, name, cell.decode(errors="surrogateescape"), piece.lines[row])
            if spelling.thousands and look_of(stray.text, stray.decimal) is Look.GROUPED:
                stray = stray._replace(text=stray.text.replace(spelling.thousands, ""))
            if not spelling.is_missing(stray.text, stray.decimal):
                value_counts.add(stray, count)
            if value_counts.is_full:
                break
        return value_counts

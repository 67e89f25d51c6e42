"""Reading only the rows that meet a condition. The others' cells are never judged, so they may hold anything."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from lmcli.core.factors import crossed
from lmcli.core.types import Floats, Ints
from lmcli.data import arrow
from lmcli.data.block_reader import BlockReader
from lmcli.data.blocks import Block, LeftOut, Reading, RowCondition
from lmcli.data.cells.kinds import DoubtfulMark, ValueCounts, WrongGuess
from lmcli.data.cells.looks import Look, look_of
from lmcli.data.files import DataFile, ParsedChunk, RawChunk
from lmcli.data.screening.excerpt import screened
from lmcli.errors import DataError


def reader_of(file: DataFile, reading: Reading) -> BlockReader:
    return _SelectingReader(file, reading, reading.where) if reading.where else BlockReader(file, reading)


class _SelectingReader(BlockReader):
    def __init__(self, file: DataFile, reading: Reading, where: RowCondition) -> None:
        super().__init__(file, reading)
        self._where = where
        self.types = self.types | BlockReader(file, where.reading).types
        self.positions = list(self.types)

    def read(self, chunk: RawChunk) -> Block:
        parsed, left_out = self._selected(chunk)
        block = BlockReader(self.file, self._reading, parsed).read(chunk)
        return replace(block, left_out=left_out, whole=self._whole(parsed.piece))

    def value_counts(self, chunk: RawChunk) -> ValueCounts:
        return BlockReader(self.file, self._reading, self._selected(chunk)[0]).value_counts(chunk)

    def _whole(self, piece: ParsedChunk) -> tuple[Ints, Floats] | None:
        """A total may be kept while some of its parts are left out. It is sought only among plain numbers."""
        if not (self._numbers and len(piece.lines)):
            return None
        batch = piece.batch.select(list(map(str, self._numbers[screened(len(self._numbers))])))
        if not arrow.holds_numbers(batch):
            return None
        values = arrow.matrix_of(batch)
        gaps = ~np.isfinite(values) | np.isin(values, self._sentinels)
        return piece.lines, np.where(gaps, np.nan, values) if gaps.any() else values

    def _selected(self, chunk: RawChunk) -> tuple[_Parsed, LeftOut]:
        with self._one_table(chunk):
            parsed = _Parsed(self.file, self.types, self.file.read(chunk, self.types))
        try:
            block = BlockReader(self.file, self._where.reading, parsed).read(chunk)
        except DoubtfulMark:
            raise
        except WrongGuess as wrong:
            # Nothing was guessed of the condition's columns, so there is nothing to settle.
            as_text = 'If it holds labels, compare it with text in quotes, as in g == "1". '
            is_word = look_of(wrong.stray.text, wrong.stray.decimal) is Look.WORD
            raise DataError(wrong.message, as_text * is_word + wrong.hint) from None
        kept, left_out = self._where.select(block)
        if len(kept) < len(block.lines):
            parsed.rows = kept
        return parsed, left_out


class _Parsed:
    """One parse of a chunk serves the condition, and then the rows that meet it."""

    def __init__(self, file: DataFile, types: Mapping[int, pa.DataType], piece: ParsedChunk) -> None:
        self._file, self._types, self.piece = file, types, piece
        self.rows: Ints | None = None

    def __call__(self, chunk: RawChunk, types: Mapping[int, pa.DataType]) -> ParsedChunk:
        """As `DataFile.read`. Only a column that is wanted in another type is parsed again."""
        others = {position: kind for position, kind in types.items() if self._types[position] != kind}
        again = self._file.read(chunk, others).batch if others else None
        columns = [(again if again is not None and at in others else self.piece.batch)[str(at)] for at in types]
        lines = self.piece.lines
        if self.rows is not None:
            index, lines = arrow.index_array(self.rows), lines[self.rows]
            columns = [_without_unused_levels(column.take(index)) for column in columns]
        return replace(self.piece, batch=pa.record_batch(columns, names=list(map(str, types))), lines=lines)


def _without_unused_levels(column: pa.Array) -> pa.Array:
    if column.type != arrow.LEVELS:
        return column
    old = arrow.values_of(column.indices, np.int32)
    codes, examples = crossed([old], [len(column.dictionary)])
    labels = column.dictionary.take(arrow.index_array(old[examples]))
    return pa.DictionaryArray.from_arrays(arrow.index_array(codes), labels, safe=False)

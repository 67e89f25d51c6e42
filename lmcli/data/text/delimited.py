"""Delimited text. The typed parse is the fast path; a chunk gets a closer look only when that fails."""

from __future__ import annotations

from collections.abc import Collection, Generator, Mapping
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import csv

from lmcli.core.types import Bools, Bytes
from lmcli.data import arrow
from lmcli.data.cells.looks import clean, number_in
from lmcli.data.cells.marks import DecimalMark, marks_in
from lmcli.data.files import ParsedChunk, RunStart
from lmcli.data.names import folded
from lmcli.data.source import ALIGNED, Source, Spelling
from lmcli.data.streams.input import Input
from lmcli.data.text.aligned import squeezed
from lmcli.data.text.layout import find_layout
from lmcli.data.text.records import Chunk, Records, split
from lmcli.data.text.tables import Table
from lmcli.errors import DataError, Notice, counted, quoted

_CHUNKS_IN_A_RUN = 32


class DelimitedFile:
    nan_is_missing = False

    def __init__(self, file: Input, source: Source, hints: Collection[str]) -> None:
        self.input = file
        self._spelling = source.spelling
        self._layout = layout = find_layout(file, source, hints)
        self.header, self.first_line, self.row_bytes = layout.header, layout.first_line, layout.row_bytes
        self._names = [str(position) for position in range(layout.width)]
        self._table = Table(self.header.names, layout.delimiter, layout.width, self.place, file.omitted)
        self.marks = self._marks({folded(hint) for hint in hints}, source.trained)

    def sample(self, position: int) -> list[str]:
        return [row[position] for row in self._layout.sample]

    def text_columns(self) -> list[int]:
        return list(range(len(self.header.names)))

    def declared_kind(self, position: int) -> None:
        return None

    def declared_levels(self, position: int) -> list[str]:
        return []

    def check_one_table(self, chunk: Chunk) -> None:
        self._table.check_is_alone(self._delimited(chunk))

    def place(self, line: int, column: str | None = None) -> str:
        return f"{self.input.name}, line {line}"

    def run_starts(self, size: int, positions: list[int]) -> list[RunStart]:
        if not self.input.is_plain:
            return [None]
        starts, offset = [], self._layout.start
        for number, (_, _, chunk) in enumerate(self.chunks(size, positions)):
            if number % _CHUNKS_IN_A_RUN == 0:
                starts.append((offset, chunk.first_line))
            offset += len(chunk.data) - chunk.added
        return starts

    def chunks(
        self, size: int, positions: list[int], run: RunStart = None
    ) -> Generator[tuple[int, float, Chunk], None, None]:
        start, line = run or (self._layout.start, self.first_line)
        with self.input.text(start) as (stream, raw):
            chunks = split(stream, self.input.name, self._layout.delimiter, size, line, self._layout.plain_width)
            for number, chunk in enumerate(islice(chunks, _CHUNKS_IN_A_RUN if run else None)):
                done = self.input.size and not raw.closed
                yield number // _CHUNKS_IN_A_RUN, raw.tell() / (self.input.size or 1) if done else 0, chunk
                line = chunk.first_line + chunk.lines
        self.input.omitted.check_within(self.input.name, line - 1, "line")

    def read(self, chunk: Chunk, types: Mapping[int, pa.DataType]) -> ParsedChunk:
        chunk = self._delimited(chunk)
        as_text = {position: arrow.TEXT if kind == arrow.NUMBERS else kind for position, kind in types.items()}
        typed = as_text if self._spelling.thousands else types
        batch = self._parse(chunk.data, typed)
        if batch is not None and batch.num_rows == chunk.lines and not _has_empty_row(batch):
            return ParsedChunk(batch, np.arange(chunk.first_line, chunk.first_line + chunk.lines))

        records = Records(chunk, self._layout.delimiter)
        filled = ~records.blank(self._layout.width)
        if batch is None or not filled.all():
            data = chunk.data if filled.all() else records.only(filled)
            batch = None if filled.all() else self._parse(data, typed)
            batch = self._parse(data, as_text) if batch is None else batch
        if batch is None:
            raise self._misshapen(records, filled)
        return ParsedChunk(batch, records.lines[filled], self._swallowed_rows(records))

    def may_be_padded(self, chunk: Chunk) -> bool:
        array = np.frombuffer(chunk.data, np.uint8)
        padded = (array[:-1] == ord("0")) & (array[1:] - ord("0") < 10)
        # Only at the start of a field.
        padded[1:] &= (array[:-2] <= ord('"')) | (array[:-2] == ord(self._layout.delimiter))
        return bool(padded.any())

    def _delimited(self, chunk: Chunk) -> Chunk:
        return squeezed(chunk) if self._layout.is_aligned else chunk

    def _parse(self, data: bytearray | Bytes, types: Mapping[int, pa.DataType]) -> pa.RecordBatch | None:
        """None if some row has the wrong width or some cell the wrong type."""
        columns = {self._names[position]: kind for position, kind in types.items()}
        if not len(data):
            return pa.record_batch([pa.nulls(0, kind) for kind in columns.values()], names=list(columns))
        spare = dict.fromkeys(self._names[len(self.header.names) :], arrow.TEXT)
        try:
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(column_names=self._names, use_threads=False, block_size=len(data) + 1),
                csv.ParseOptions(delimiter=self._layout.delimiter, newlines_in_values=True, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types=columns | spare,
                    include_columns=[*columns, *spare],
                    null_values=[text.encode(errors="surrogateescape") for text in ("", *self._spelling.missing)],
                    decimal_point=self.marks.decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None
        batch = table.combine_chunks().to_batches()[0]
        if any((arrow.bytes_of(batch[name])[0] > ord(" ")).any() for name in spare):
            return None
        return batch.select(range(len(columns))) if spare else batch

    def _misshapen(self, records: Records, filled: Bools) -> DataError:
        width, delimiter = self._layout.width, self._layout.delimiter
        wrong = filled & (records.widths != width)
        expected = len(self.header.names)
        if not wrong.any():
            # The fields are all there, so one that should be empty is not.
            ending = delimiter.encode() * (width - expected)
            wrong = filled & [not records[at].translate(None, b' "\r\n').endswith(ending) for at in range(len(filled))]
        elif records.widths[wrong.argmax()] <= width:
            expected = width
        record = int(wrong.argmax())
        found, text = int(records.widths[record]), records[record].decode(errors="replace").strip()
        leave_out = self._table.leaving_out(records.chunk, int(records.lines[record]))
        if records.spans[record] > 1:
            hint = f"A quote there runs on for {records.spans[record]} lines: close it or remove it"
        elif found < expected:
            hint = f"Complete the row{', with NA for a gap,' * self._layout.is_aligned} or, {leave_out}"
        elif delimiter == " " and "  " in text and not self._layout.is_aligned:
            hint = f"If spaces pad the columns, add --delimiter {ALIGNED}"
        else:
            hint = (
                f"Put quotes round a cell that holds {delimiter!r}, add the missing name to the header or, {leave_out}"
            )
        return DataError(
            f"{self.place(records.lines[record])} is too {'short' if found < expected else 'long'}: "
            f"it has {counted(found, 'field')}, not {expected}: {quoted(text)}",
            hint,
        )

    def _swallowed_rows(self, records: Records) -> tuple[Notice, ...]:
        """Two stray quotes make one cell of all the rows between them."""
        first_row = next(iter(self._layout.sample), [])
        numeric = [at for at, cell in enumerate(first_row) if number_in(clean(cell), self.marks.decimal)]
        missing = ("", *self._spelling.missing)
        delimiter, width = self._layout.delimiter.encode(), self._layout.width
        for record in np.flatnonzero(records.spans > 1):
            for line in records[record].splitlines()[1:3]:
                if line.count(delimiter) != width - 1:
                    continue
                cells = [cell.strip('" ') for cell in line.decode(errors="replace").split(self._layout.delimiter)]
                if all(cells[at] in missing or number_in(cells[at], self.marks.decimal) for at in numeric):
                    first, span = records.lines[record], records.spans[record]
                    message = (
                        f"{self.place(first)}: a quoted cell runs on to line {first + span - 1} and swallows "
                        "lines that look like rows. If they are rows, remove the stray quotes"
                    )
                    return (Notice("swallowed_rows", message),)
        return ()

    def _marks(self, hints: set[str], trained: Spelling | None) -> DecimalMark:
        if self._spelling.decimal:
            return DecimalMark(self._spelling.decimal, is_final=True)
        commas_delimit = self._layout.delimiter == "," and self._layout.width > 1
        if commas_delimit and not (trained and trained.decimal == ","):
            return DecimalMark(".", is_final=True)
        asked_for = [at for at, name in enumerate(self.header.names) if folded(name) in hints]
        marks = marks_in(list(map(self.sample, range(len(self.header.names)))), asked_for, self._spelling.missing)
        return DecimalMark(".") if commas_delimit and not marks.is_final else marks


def _has_empty_row(batch: pa.RecordBatch) -> bool:
    """Whether some row is empty in every column read, as a blank line would be."""
    if any(column.type == arrow.NUMBERS and not column.null_count for column in batch.itercolumns()):
        return False
    empty = np.ones(batch.num_rows, dtype=bool)
    for column in batch.columns:
        if column.type == arrow.NUMBERS:
            empty &= arrow.is_null(column)
        else:
            is_levels = column.type == arrow.LEVELS
            characters, offsets = arrow.bytes_of(column.dictionary if is_levels else column)
            blank = np.diff(offsets) == 0
            blank[~blank] = characters[offsets[:-1][~blank]] <= ord(" ")
            empty &= blank[arrow.values_of(column.indices, np.int32)] if is_levels else blank
        if not empty.any():
            return False
    return True

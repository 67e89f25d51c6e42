"""What the formats share whose columns have types. Their rows are numbered from 1, and a chunk is an Arrow batch."""

from collections.abc import Generator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli.core.types import Bools, Ints
from lmcli.data import arrow
from lmcli.data.cells.kinds import Kind
from lmcli.data.cells.marks import DecimalMark
from lmcli.data.files import ParsedChunk, RunStart
from lmcli.data.names import Header
from lmcli.data.source import Source
from lmcli.data.streams.input import Input
from lmcli.data.typed.conversion import as_json, as_numbers, as_text, is_number
from lmcli.errors import DataError, quoted

SAMPLE_ROWS = 100


class Rows(NamedTuple):
    lines: Ints
    # By position in the file.
    columns: Mapping[int, pa.Array]


Chunks = Generator[tuple[int, float, Rows], None, None]


class TypedFile:
    """A `DataFile`, once a subclass gives it `chunks`."""

    nan_is_missing = True
    first_line = 1

    def __init__(self, file: Input, source: Source, header: Header, types: list[pa.DataType]) -> None:
        self.input, self.header, self.types = file, header, types
        self.marks = DecimalMark(source.spelling.decimal or ".", is_final=True)
        self.row_bytes = 8.0 * len(types)
        self._missing = list(map(float, source.spelling.missing_numbers))
        self._durations_in_ticks = bool(source.trained and source.trained.durations_in_ticks)

    def chunks(self, size: int, positions: list[int], run: RunStart = None) -> Chunks:
        raise NotImplementedError

    def sample(self, position: int) -> list[str]:
        if is_number(self.types[position]):
            return ["0"]
        for _, _, rows in self.chunks(int(SAMPLE_ROWS * self.row_bytes), [position]):
            text = self._converted(rows.columns[position], position, arrow.TEXT)
            return [arrow.text_at(text, row) for row in range(len(text))]
        return []

    def text_columns(self) -> list[int]:
        tests = (pa.types.is_dictionary, pa.types.is_string, pa.types.is_large_string, pa.types.is_binary)
        return [at for at, kind in enumerate(self.types) if any(test(kind) for test in tests)]

    def declared_kind(self, position: int) -> Kind | None:
        return None

    def declared_levels(self, position: int) -> list[str]:
        return []

    def check_one_table(self, chunk: Rows) -> None:
        pass

    def place(self, line: int, column: str | None = None) -> str:
        return f"{self.input.name}, row {line}"

    def run_starts(self, size: int, positions: list[int]) -> list[RunStart]:
        return [None]

    def read(self, chunk: Rows, types: Mapping[int, pa.DataType]) -> ParsedChunk:
        columns = [self._converted(chunk.columns[position], position, kind) for position, kind in types.items()]
        return ParsedChunk(pa.record_batch(columns, names=list(map(str, types))), chunk.lines)

    def may_be_padded(self, chunk: Rows) -> bool:
        return False

    def _cut(self, rows: Rows, size: int) -> Chunks:
        """The chunks of a table that is held whole."""
        count, length = len(rows.lines), max(1, int(size / self.row_bytes))
        for start in range(0, count, length):
            part = slice(start, start + length)
            yield 0, start / count, Rows(rows.lines[part], {at: column[part] for at, column in rows.columns.items()})

    def _converted(self, column: pa.Array, position: int, kind: pa.DataType) -> pa.Array:
        if self._durations_in_ticks and pa.types.is_duration(column.type):
            column = column.cast(pa.int64())
        if kind == arrow.NUMBERS and is_number(column.type):
            return as_numbers(column, self._missing)
        try:
            text = as_text(column)
        except pa.ArrowException:
            if kind != arrow.TEXT:
                name = quoted(self.header.names[position])
                raise DataError(
                    f"{self.input.name}: column {name} holds {column.type}, not numbers or text",
                    "Name the terms with -x, and leave it out",
                ) from None
            text = as_json(column)
        text = pc.coalesce(text, arrow.text_array([""])[0])
        return text.dictionary_encode() if kind == arrow.LEVELS else text


def without_omitted(file: Input, rows: Rows) -> Rows:
    return only(rows, file.omitted.kept(rows.lines))


def only(rows: Rows, wanted: Bools) -> Rows:
    if wanted.all():
        return rows
    index = arrow.index_array(np.flatnonzero(wanted))
    return Rows(rows.lines[wanted], {at: column.take(index) for at, column in rows.columns.items()})

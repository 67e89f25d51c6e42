"""Parquet files, of which only the columns used are read."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile as Reader

from lmcli.data import arrow
from lmcli.data.files import Piece
from lmcli.data.marks import Marks
from lmcli.data.names import Header
from lmcli.data.source import Source
from lmcli.data.streams import Input
from lmcli.errors import DataError, quoted

_SAMPLE_ROWS = 100


class ParquetFile:
    nan_is_missing = True
    first_line = 1

    def __init__(self, file: Input, source: Source) -> None:
        self.input = file
        self.marks = Marks(source.spelling.decimal or ".", is_final=True)
        self._missing = source.spelling.missing_numbers
        with self._open() as reader:
            self._schema = reader.schema_arrow
            self._rows = [reader.metadata.row_group(group).num_rows for group in range(reader.num_row_groups)]
        self._names = self._schema.names
        names = ["" if name.startswith("__index_level_") else name for name in self._names]
        self.header = Header(names, file.name)
        self.row_bytes = 8.0 * len(names)

    def sample(self, position: int) -> list[str]:
        if _is_number(self._schema.field(position).type):
            return ["0"]
        with self._open() as reader:
            for batch in reader.iter_batches(_SAMPLE_ROWS, columns=[self._names[position]]):
                text = self._converted(batch, position, arrow.TEXT)
                return [arrow.text_at(text, row) for row in range(len(text))]
        return []

    def place(self, line: int) -> str:
        return f"{self.input.name}, row {line}"

    def run_starts(self, size: int, positions: list[int]) -> list[Any]:
        return list(range(len(self._rows)))

    def chunks(self, size: int, positions: list[int], run: Any = None) -> Generator[tuple[int, float, Any], None, None]:
        columns, rows = [self._names[position] for position in positions], max(1, int(size / self.row_bytes))
        with self._open() as reader:
            for group in range(len(self._rows)) if run is None else [run]:
                line = 1 + sum(self._rows[:group])
                for batch in reader.iter_batches(rows, [group], columns):
                    yield group, line / sum(self._rows), (line, batch)
                    line += batch.num_rows

    def read(self, chunk: Any, types: Mapping[int, Any]) -> Piece:
        line, batch = chunk
        columns = [self._converted(batch, position, kind) for position, kind in types.items()]
        return Piece(pa.record_batch(columns, names=list(map(str, types))), np.arange(line, line + batch.num_rows))

    def may_be_padded(self, chunk: Any) -> bool:
        return False

    def _converted(self, batch: Any, position: int, kind: Any) -> Any:
        column = batch[self._names[position]]
        if kind == arrow.NUMBERS and column.type == pa.float32() and self._missing:
            # Widened, -999.9 would no longer equal the -999.9 of --na.
            with np.errstate(over="ignore"):
                codes = np.array(list(map(float, self._missing))).astype(np.float32)
            values = arrow.values_of(column, np.float32)
            column = arrow.nulled(column, np.isin(values, codes))
        if kind == arrow.NUMBERS and _is_number(column.type):
            # By way of text a decimal gets the nearest double, as it would from a CSV file.
            return (column.cast(pa.string()) if pa.types.is_decimal(column.type) else column).cast(kind, safe=False)
        try:
            text = column if column.type == arrow.TEXT else column.cast(pa.string())
        except pa.ArrowException:
            raise DataError(
                f"{self.input.name}: column {quoted(self._names[position])} holds {column.type}, not numbers or text",
                "Leave it out of the file",
            ) from None
        text = (pc.ascii_upper(text) if pa.types.is_boolean(column.type) else text).cast(arrow.TEXT)
        text = pc.coalesce(text, arrow.text_array([""])[0])
        return text.dictionary_encode() if kind == arrow.LEVELS else text

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self.input.raw(seekable=True) as raw:
            yield Reader(raw, buffer_size=2**18, pre_buffer=False)


def _is_number(kind: Any) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)

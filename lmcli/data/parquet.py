"""Parquet files, of which only the columns used are read."""

import base64
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile as Reader

from lmcli.data import arrow
from lmcli.data.files import Piece
from lmcli.data.kinds import Kind
from lmcli.data.marks import Marks
from lmcli.data.names import Header
from lmcli.data.parquet_cells import as_json, as_numbers, as_text, is_number
from lmcli.data.source import Source
from lmcli.data.streams import Input
from lmcli.errors import DataError, quoted

_SAMPLE_ROWS = 100
_MOST_BYTES_OF_TEXT = 4 * 2**20


class ParquetFile:
    nan_is_missing = True
    first_line = 1

    def __init__(self, file: Input, source: Source) -> None:
        self.input = file
        self.marks = Marks(source.spelling.decimal or ".", is_final=True)
        self._missing = list(map(float, source.spelling.missing_numbers))
        with self._open() as reader:
            self._schema = reader.schema_arrow
            self._rows = [reader.metadata.row_group(group).num_rows for group in range(reader.num_row_groups)]
            self._categories = _categories(reader.metadata.metadata or {})
        file.omitted.check_within(file.name, sum(self._rows), "row")
        self._names = self._schema.names
        self._occurrences = [self._schema.get_all_field_indices(name).index(at) for at, name in enumerate(self._names)]
        names = ["" if name.startswith("__index_level_") else name for name in self._names]
        self.header = Header(names, file.name)
        self.row_bytes = 8.0 * len(names)

    def sample(self, position: int) -> list[str]:
        if is_number(self._schema.field(position).type):
            return ["0"]
        with self._open() as reader:
            for batch in reader.iter_batches(_SAMPLE_ROWS, columns=[self._names[position]]):
                text = self._converted(batch, position, arrow.TEXT)
                return [arrow.text_at(text, row) for row in range(len(text))]
        return []

    def declared_kind(self, position: int) -> Kind | None:
        values = self._categories.get(self._names[position])
        return None if values is None else Kind.NUMERALS if is_number(values) else Kind.LABELS

    def check_one_table(self, chunk: Any) -> None:
        pass

    def place(self, line: int, column: str | None = None) -> str:
        return f"{self.input.name}, row {line}"

    def run_starts(self, size: int, positions: list[int]) -> list[Any]:
        return list(range(len(self._rows)))

    def chunks(self, size: int, positions: list[int], run: Any = None) -> Generator[tuple[int, float, Any], None, None]:
        columns = list(dict.fromkeys(self._names[position] for position in positions))
        texts = [name for name in columns if not all(map(_has_fixed_width, self._fields(name)))]
        with self._open() as reader:
            # A long text that repeats is stored once, so the stored size alone would understate it.
            first = next(reader.iter_batches(_SAMPLE_ROWS, columns=texts), None) if texts else None
            sampled = _bytes_in_a_row(first) if first else 1.0
            for group in range(len(self._rows)) if run is None else [run]:
                line = 1 + sum(self._rows[:group])
                text_bytes = max(sampled, _stored_bytes_in_a_row(reader.metadata.row_group(group), set(texts)))
                rows = max(1, int(min(size / self.row_bytes, _MOST_BYTES_OF_TEXT / text_bytes)))
                for batch in reader.iter_batches(rows, [group], columns):
                    lines = np.arange(line, line := line + batch.num_rows)
                    if not (kept := self.input.omitted.kept(lines)).all():
                        lines, batch = lines[kept], batch.take(arrow.index_array(np.flatnonzero(kept)))
                    if len(lines):
                        yield group, line / sum(self._rows), (lines, batch)

    def read(self, chunk: Any, types: Mapping[int, Any]) -> Piece:
        lines, batch = chunk
        columns = [self._converted(batch, position, kind) for position, kind in types.items()]
        return Piece(pa.record_batch(columns, names=list(map(str, types))), lines)

    def may_be_padded(self, chunk: Any) -> bool:
        return False

    def _fields(self, name: str) -> list[Any]:
        return [self._schema.field(at) for at in self._schema.get_all_field_indices(name)]

    def _converted(self, batch: Any, position: int, kind: Any) -> Any:
        name = self._names[position]
        column = batch[batch.schema.get_all_field_indices(name)[self._occurrences[position]]]
        if kind == arrow.NUMBERS and is_number(column.type):
            return as_numbers(column, self._missing)
        try:
            text = as_text(column)
        except pa.ArrowException:
            if kind != arrow.TEXT:
                raise DataError(
                    f"{self.input.name}: column {quoted(name)} holds {column.type}, not numbers or text",
                    "Name the terms with -x, and leave it out",
                ) from None
            text = as_json(column)
        text = pc.coalesce(text, arrow.text_array([""])[0])
        return text.dictionary_encode() if kind == arrow.LEVELS else text

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self.input.raw(seekable=True) as raw:
            yield Reader(raw, buffer_size=2**18, pre_buffer=False, page_checksum_verification=True)


def _categories(metadata: Mapping[bytes, bytes]) -> dict[str, Any]:
    """The type of each categorical's values. Only the writer's own schema tells of numeric ones."""
    try:
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(metadata[b"ARROW:schema"])))
    except (KeyError, ValueError, pa.ArrowException):
        return {}
    return {field.name: field.type.value_type for field in schema if pa.types.is_dictionary(field.type)}


def _has_fixed_width(field: Any) -> bool:
    return pa.types.is_primitive(field.type) or is_number(field.type)


def _bytes_in_a_row(batch: Any) -> float:
    columns = (each.dictionary_decode() if pa.types.is_dictionary(each.type) else each for each in batch.columns)
    return max(1.0, sum(column.nbytes for column in columns) / batch.num_rows)


def _stored_bytes_in_a_row(group: Any, names: set[str]) -> float:
    columns = map(group.column, range(group.num_columns if names else 0))
    wanted = (each for each in columns if {each.path_in_schema, each.path_in_schema.partition(".")[0]} & names)
    return sum(column.total_uncompressed_size for column in wanted) / max(group.num_rows, 1)

"""Parquet files, of which only the columns used are read."""

import base64
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile as Reader
from pyarrow.parquet import RowGroupMetaData

from lmcli.data.cells.kinds import Kind
from lmcli.data.cells.looks import clean
from lmcli.data.files import RunStart
from lmcli.data.names import Header
from lmcli.data.source import Source
from lmcli.data.streams.archives import encrypted
from lmcli.data.streams.input import Input
from lmcli.data.typed.conversion import is_number
from lmcli.data.typed.file import SAMPLE_ROWS, Chunks, Rows, TypedFile, without_omitted

_MOST_BYTES_OF_TEXT = 4 * 2**20


class ParquetFile(TypedFile):
    def __init__(self, file: Input, source: Source, hints: Collection[str]) -> None:
        self.input = file
        with self._open() as reader:
            self._schema = reader.schema_arrow
            self._rows = [reader.metadata.row_group(group).num_rows for group in range(reader.num_row_groups)]
            self._categories = _categories(reader.metadata.metadata or {})
        self.rows = sum(self._rows)
        file.omitted.check_within(file.name, self.rows, "row")
        self._names = self._schema.names
        self._occurrences = [self._schema.get_all_field_indices(name).index(at) for at, name in enumerate(self._names)]
        names = ["" if name.startswith("__index_level_") else name for name in self._names]
        super().__init__(file, source, Header(names, file.name), self._schema.types)

    def declared_kind(self, position: int) -> Kind | None:
        category = self._categories.get(self._names[position])
        return category and (Kind.NUMERALS if is_number(category.value_type) else Kind.LABELS)

    def declared_levels(self, position: int) -> list[str]:
        kind = self.types[position]
        if not (pa.types.is_dictionary(kind) and kind.ordered and "string" in str(kind.value_type)):
            return []
        with self._open() as reader:
            groups = (group for group, rows in enumerate(self._rows) if rows)
            batches = (next(reader.iter_batches(1, [group], [self._names[position]])) for group in groups)
            levels = (self._column(batch, position).dictionary.to_pylist() for batch in batches)
            return list(dict.fromkeys(clean(level) for each in levels for level in each))

    def run_starts(self, size: int, positions: list[int]) -> list[RunStart]:
        return list(range(len(self._rows)))

    def chunks(self, size: int, positions: list[int], run: RunStart = None) -> Chunks:
        columns = list(dict.fromkeys(self._names[position] for position in positions))
        texts = [name for name in columns if not all(map(_has_fixed_width, self._fields(name)))]
        with self._open() as reader:
            # A long text that repeats is stored once, so the stored size alone would understate it.
            first = next(reader.iter_batches(SAMPLE_ROWS, columns=texts), None) if texts else None
            sampled = _bytes_in_a_row(first) if first else 1.0
            for group in range(len(self._rows)) if run is None else [run]:
                line = 1 + sum(self._rows[:group])
                text_bytes = max(sampled, _stored_bytes_in_a_row(reader.metadata.row_group(group), set(texts)))
                rows = max(1, int(min(size / self.row_bytes, _MOST_BYTES_OF_TEXT / text_bytes)))
                for batch in reader.iter_batches(rows, [group], columns):
                    found = {at: self._column(batch, at) for at in positions}
                    kept = without_omitted(self.input, Rows(np.arange(line, line := line + batch.num_rows), found))
                    if len(kept.lines):
                        yield group, kept.lines[0] / self.rows, kept

    def _fields(self, name: str) -> list[pa.Field]:
        return [self._schema.field(at) for at in self._schema.get_all_field_indices(name)]

    def _column(self, batch: pa.RecordBatch, position: int) -> pa.Array:
        return batch[batch.schema.get_all_field_indices(self._names[position])[self._occurrences[position]]]

    @contextmanager
    def _open(self) -> Iterator[Reader]:
        with self.input.whole() as raw:
            if raw.read(4) == b"PARE":
                raise encrypted(self.input.name)
            yield Reader(raw, buffer_size=2**18, pre_buffer=False, page_checksum_verification=True)


def _categories(metadata: Mapping[bytes, bytes]) -> dict[str, pa.DataType]:
    """The type of each categorical. Only the writer's own schema tells of numeric ones."""
    try:
        schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(metadata[b"ARROW:schema"])))
    except (KeyError, ValueError, pa.ArrowException):
        return {}
    return {field.name: field.type for field in schema if pa.types.is_dictionary(field.type)}


def _has_fixed_width(field: pa.Field) -> bool:
    return pa.types.is_primitive(field.type) or is_number(field.type)


def _bytes_in_a_row(batch: pa.RecordBatch) -> float:
    columns = (each.dictionary_decode() if pa.types.is_dictionary(each.type) else each for each in batch.columns)
    return max(1.0, sum(column.nbytes for column in columns) / batch.num_rows)


def _stored_bytes_in_a_row(group: RowGroupMetaData, names: set[str]) -> float:
    columns = map(group.column, range(group.num_columns if names else 0))
    wanted = (each for each in columns if {each.path_in_schema, each.path_in_schema.partition(".")[0]} & names)
    return sum(column.total_uncompressed_size for column in wanted) / max(group.num_rows, 1)

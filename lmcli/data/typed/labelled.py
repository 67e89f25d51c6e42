"""Stata, SPSS and SAS files, whose codes may have labels. Each column is read whole, when it is first needed."""

import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat

from lmcli import limits
from lmcli.core.types import Ints
from lmcli.data import arrow
from lmcli.data.cells.kinds import Kind
from lmcli.data.cells.looks import clean, not_utf8
from lmcli.data.files import RunStart
from lmcli.data.names import Header
from lmcli.data.source import Source
from lmcli.data.streams.archives import encrypted
from lmcli.data.streams.input import Input
from lmcli.data.typed.conversion import as_text, is_number
from lmcli.data.typed.file import SAMPLE_ROWS, Chunks, Rows, TypedFile, without_omitted
from lmcli.errors import DataError

_READERS = {"Stata": "read_dta", "SPSS": "read_sav", "SAS": "read_sas7bdat", "SAS transport": "read_xport"}
_TRANSPORT_RECORD_BYTES = 80
_UNUSED_TEXT_COLUMNS = 3


class LabelledFile(TypedFile):
    def __init__(self, file: Input, source: Source, hints: Collection[str]) -> None:
        self.input, self._spelling, self._encoding = file, source.spelling, source.encoding
        with file.whole() as raw:
            if b"ENCRYPTEDSAV" in raw.read(20):
                raise encrypted(file.name)
            size = raw.seek(0, os.SEEK_END)
            # Such a file does not state its rows, so nothing else shows that some are lost.
            if file.format == "SAS transport" and size % _TRANSPORT_RECORD_BYTES:
                raise OSError("it ends within a record")
        first, metadata = self._read(row_limit=SAMPLE_ROWS)
        names, self._stored = metadata.column_names, metadata.readstat_variable_types
        types = [_type(self._stored[name], first[name]) for name in names]
        super().__init__(file, source, Header(names, file.name), types)
        self._rows = self._read(metadataonly=True)[1].number_rows or int(size / self.row_bytes)
        self._labels = {names.index(name): labels for name, labels in metadata.variable_value_labels.items() if labels}
        self._hinted = {at for hint in hints for at in self.header.positions(hint)}
        self._lines: Ints = np.arange(0)
        self._columns: dict[int, pa.Array] = {}
        # For each column with labels: its codes, in order, and the level of each.
        self._levels: dict[int, tuple[pa.Array, list[str]]] = {}
        self._factors: set[int] = set()

    def text_columns(self) -> list[int]:
        """Of those that the model does not use, only the first few are worth their memory."""
        texts = super().text_columns()
        unused = [at for at in texts if at not in self._columns][: min(_UNUSED_TEXT_COLUMNS, self._room)]
        return sorted({*filter(self._columns.__contains__, texts), *unused, *self._factors})

    def declared_kind(self, position: int) -> Kind | None:
        return Kind.LABELS if self.declared_levels(position) and position in self._factors else None

    def declared_levels(self, position: int) -> list[str]:
        if position not in self._labels:
            return []
        self._load([position], self._labels)
        return self._levels[position][1] if position in self._levels else []

    def sample(self, position: int) -> list[str]:
        if pa.types.is_null(self.types[position]):
            self._load([position], [at for at, kind in enumerate(self.types) if pa.types.is_null(kind)])
        elif position in super().text_columns():
            self._load([position], super().text_columns())
        return super().sample(position)

    def chunks(self, size: int, positions: list[int], run: RunStart = None) -> Chunks:
        self._load(positions)
        return self._cut(Rows(self._lines, {at: self._columns[at] for at in positions}), size)

    def _converted(self, column: pa.Array, position: int, kind: pa.DataType) -> pa.Array:
        """In arithmetic a column is its codes. A number that only now and then has a label is passed on as it is."""
        if position in self._levels and (kind == arrow.LEVELS or (kind == arrow.TEXT and position in self._factors)):
            values, levels = self._levels[position]
            column = arrow.text_array(levels).take(pc.index_in(column, values))
        return super()._converted(column, position, kind)

    @property
    def _room(self) -> int:
        """For how many more columns."""
        return limits.HELD_CELLS // max(self._rows, 1) - len(self._columns)

    def _load(self, positions: Iterable[int], alike: Iterable[int] = ()) -> None:
        """Each reading goes through the whole file, so it also takes the columns that are likely to be asked for."""
        if not (wanted := set(positions).difference(self._columns)):
            return
        likely = wanted.union(self._hinted, () if wanted <= self._hinted else alike).difference(self._columns)
        wanted = likely if len(likely) <= self._room else wanted
        if len(wanted) > self._room:
            cells = self._rows * (len(wanted) + len(self._columns))
            raise DataError(
                f"{self.input.name} has {cells:,} cells to read, and the limit is {limits.HELD_CELLS:,}",
                "Name fewer columns, or save it as Parquet or CSV, which have no limit",
            )
        columns = self._whole_columns(wanted)
        rows = len(columns[min(wanted)])
        self.input.omitted.check_within(self.input.name, rows, "row")
        self._lines, kept = without_omitted(self.input, Rows(np.arange(1, rows + 1), columns))
        for at, column in kept.items():
            self._columns[at], self.types[at] = column, column.type
            if at in self._labels and (is_number(column.type) or column.type == pa.string()):
                self._find_levels(at)

    def _whole_columns(self, positions: set[int]) -> dict[int, pa.Array]:
        wanted = {self.header.names[at]: at for at in positions}
        columns, _ = self._read(usecols=list(wanted))
        return {wanted[name]: _array(values, _type(self._stored[name], values)) for name, values in columns.items()}

    def _find_levels(self, position: int) -> None:
        """Labels that no row has count too, so that files with the same labels have the same levels."""
        column, labels = self._columns[position], self._labels[position]
        # Stata's missing values .a to .z may have labels, which come under their letters.
        codes = {code for code in labels if isinstance(code, str) == (column.type == pa.string())}
        held = set(pc.unique(column).drop_null().to_pylist())
        values = _array(sorted(codes | held), column.type)
        texts = dict(zip(values.to_pylist(), (clean(text.decode()) for text in as_text(values).to_pylist())))
        texts = {code: text for code, text in texts.items() if not self._spelling.is_missing(text, ".")}
        names = {code: clean(labels.get(code, "")) for code in texts}
        uses = Counter(filter(None, names.values()))
        levels = [f"{name} ({texts[code]})" if uses[name] > 1 else name or texts[code] for code, name in names.items()]
        self._levels[position] = _array(list(texts), column.type), levels
        if (present := held.intersection(texts)) and all(map(names.get, present)):
            self._factors.add(position)

    def _read(self, **options: Any) -> tuple[dict[str, list[Any]], Any]:
        read = getattr(pyreadstat, _READERS[self.input.format])
        with self._reading() as raw:
            return read(raw, encoding=self._encoding, output_format="dict", **options)

    @contextmanager
    def _reading(self) -> Iterator[IO[bytes]]:
        with self.input.whole() as raw, warnings.catch_warnings(action="ignore"):
            try:
                yield raw
            except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
                if isinstance(error, UnicodeError) or "encoding" in str(error):
                    raise not_utf8(self.input.name) from None
                raise OSError(str(error)) from None


def _type(stored: str, values: list[Any]) -> pa.DataType:
    """Null for dates and times, which are stored as numbers, and where no value shows that they are not."""
    if stored == "string":
        return pa.string()
    if not isinstance(next((value for value in values if value is not None), None), int | float):
        return pa.null()
    return pa.float32() if stored == "float" else arrow.NUMBERS


def _array(values: list[Any], kind: pa.DataType) -> pa.Array:
    if pa.types.is_floating(kind):
        return arrow.float_array(np.asarray(values, dtype=float)).cast(kind)
    return pa.array(values, None if pa.types.is_null(kind) else kind)

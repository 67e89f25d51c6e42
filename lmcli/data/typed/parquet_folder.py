"""A directory of Parquet parts as one table. A folder named `year=2020` gives its rows that column and value."""

from collections.abc import Collection
from itertools import accumulate
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from lmcli.data import arrow
from lmcli.data.cells.kinds import Kind
from lmcli.data.files import RunStart
from lmcli.data.names import Header
from lmcli.data.source import Source
from lmcli.data.streams.input import Input
from lmcli.data.typed.file import Chunks, Rows, TypedFile, without_omitted
from lmcli.data.typed.parquet import ParquetFile
from lmcli.errors import DataError, quoted

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class ParquetFolder(TypedFile):
    def __init__(self, folder: Input, source: Source, hints: Collection[str]) -> None:
        if any(Path(folder.name).glob("_delta_log")) or any(Path(folder.name).glob("metadata/*.metadata.json")):
            raise DataError(
                f"{folder.name} is a Delta or Iceberg table, whose parts include deleted rows",
                "Export the table as plain Parquet",
            )
        if not folder.parts:
            raise DataError(f"{folder.name} is a directory with no Parquet files", "Name the files in it to read")
        self._parts = [ParquetFile(part, source, hints) for part in folder.parts]
        self._keys = [_partitions(Path(part.name).relative_to(folder.name)) for part in folder.parts]
        self._starts = [0, *accumulate(part.rows for part in self._parts)]
        folder.omitted.check_within(folder.name, self._starts[-1], "row")
        first = self._parts[0]
        keys = list(dict.fromkeys(key for keys in self._keys for key in keys if key not in first.header))
        header = Header([*first.header.names, *keys], folder.name)
        super().__init__(folder, source, header, [*first.types, *[arrow.TEXT] * len(keys)])

    def declared_kind(self, position: int) -> Kind | None:
        return self._parts[0].declared_kind(position) if position < len(self._parts[0].types) else None

    def declared_levels(self, position: int) -> list[str]:
        if self.declared_kind(position) is None:
            return []
        levels = (part.declared_levels(self._position(part, position)) for part in self._parts)
        return list(dict.fromkeys(level for each in levels for level in each))

    def place(self, line: int, column: str | None = None) -> str:
        part = self._parts[int(np.searchsorted(self._starts, line)) - 1]
        return f"{super().place(line)} (in {Path(part.input.name).relative_to(self.input.name)})"

    def run_starts(self, size: int, positions: list[int]) -> list[RunStart]:
        return list(range(len(self._parts)))

    def chunks(self, size: int, positions: list[int], run: RunStart = None) -> Chunks:
        for number in range(len(self._parts)) if run is None else [run]:
            part, keys, names = self._parts[number], self._keys[number], self.header.names
            constant = {at: keys[names[at]] for at in positions if names[at] in keys and names[at] not in part.header}
            stored = {at: self._position(part, at) for at in positions if at not in constant}
            for _, _, (lines, found) in part.chunks(size, list(stored.values()) or [0]):
                columns = {at: found[its] for at, its in stored.items()}
                columns |= {at: pa.repeat(arrow.text_array([value])[0], len(lines)) for at, value in constant.items()}
                rows = without_omitted(self.input, Rows(lines + self._starts[number], columns))
                if len(rows.lines):
                    yield number, rows.lines[0] / self._starts[-1], rows

    def _position(self, part: ParquetFile, position: int) -> int:
        """Parts may have their columns in different orders."""
        name = self.header.names[position]
        if part.header.names[position : position + 1] == [name]:
            return position
        if name not in part.header:
            raise DataError(f"{part.input.name} has no column {quoted(name)}", "Every part needs the model's columns")
        return part.header.position(name)


def _partitions(path: Path) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(key): "" if value == _NO_VALUE else unquote(value) for key, value in pairs}

"""The cells of a workbook as typed columns, by way of fastexcel.

It gives a column of one type exactly. Three things are put back that it loses: error cells and words such as None,
which it makes null, and the digits after the ninth decimal of numbers that share a column with text.
"""

from __future__ import annotations

import io
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import reduce
from typing import Any

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmcli import limits
from lmcli.core.types import Bools
from lmcli.data import arrow
from lmcli.data.source import Spelling
from lmcli.data.streams.archives import encrypted, opened_zip
from lmcli.data.streams.input import Input
from lmcli.data.typed.conversion import as_text
from lmcli.data.typed.file import Rows
from lmcli.errors import DataError

logging.getLogger("fastexcel").setLevel(logging.ERROR)

_ERRORS = {"Div0": "#DIV/0!", "Name": "#NAME?", "Null": "#NULL!", "Num": "#NUM!", "Ref": "#REF!", "Value": "#VALUE!"}
# No cell holds this, so it can mark what fastexcel adds to the names in a header.
_ADDED = "\x1f"


class Workbook:
    def __init__(self, file: Input, spelling: Spelling) -> None:
        self.file, self.spelling = file, spelling
        with file.whole() as raw:
            _check_size(file.name, raw.seek(0, os.SEEK_END))
            raw.seek(0)
            data = raw.read()
            if data.startswith(b"PK"):
                _check_parts(file.name, data)
            elif "EncryptedPackage".encode("utf-16-le") in data:
                raise encrypted(file.name)
        with self._reading():
            self._reader = fastexcel.read_excel(data)
        self.names = self._reader.sheet_names

    def load(self, name: str, **options: Any) -> tuple[list[fastexcel.ColumnInfo], list[pa.Array]]:
        """What is known of each column, and its cells. Each call parses the sheet again."""
        marks: dict[str, Any] = {"duplicate_column_separator": _ADDED, "unnamed_column_prefix": _ADDED}
        with self._reading():
            try:
                sheet = self._reader.load_sheet(name, schema_sample_rows=None, **marks | options)
            except fastexcel.UnsupportedColumnTypeCombinationError:
                return self.load(name, dtypes="string", **options)
            if options.get("dtypes") == "float":
                return sheet.selected_columns, sheet.to_arrow().columns
            batch, errors = sheet.to_arrow_with_errors()
        columns, lost = list(map(_plain_dates, batch.columns)), defaultdict[int, dict[int, str]](dict)
        for error in errors.errors if errors else ():
            found = re.search(r"""Error\((\w+)|String\("(.*)"\)""", error.detail)
            text = found[2] if found and not found[1] else _ERRORS.get(found[1] if found else "", "#ERROR!")
            if text.strip() and text not in self.spelling.missing:
                lost[error.offset_position[1]][error.offset_position[0]] = text
        for at, cells in lost.items():
            columns[at] = _replaced(self.text(columns[at]), cells)
        return sheet.selected_columns, columns

    def text(self, column: pa.Array) -> pa.Array:
        """Numbers get the decimal mark that text is read with."""
        text = as_text(column).view(pa.string())
        has_commas = self.spelling.decimal == "," and column.type == arrow.NUMBERS
        return pc.replace_substring(text, ".", ",") if has_commas else text

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except fastexcel.FastExcelError as error:
            raise DataError(
                f"{self.file.name} is damaged, encrypted or not a workbook: {str(error).splitlines()[0]}",
                "Open it, and save it again with no password",
            ) from None


class Sheet:
    """Loaded with row 1 for a header, so that the usual sheet is parsed once."""

    def __init__(self, book: Workbook, name: str) -> None:
        self._book, self.name = book, name
        info, columns = book.load(name, header_row=0, skip_rows=0)
        self.numbers = [column.absolute_index for column in info]
        # Dates and logical values are blank here.
        self.first_row = [column.name.partition(_ADDED)[0] for column in info]
        self.height = 1 + len(columns[0]) if columns else 0
        # Those below row 1. Their numbers may be rounded.
        self.rows = Rows(np.arange(2, self.height + 1), dict(enumerate(columns)))

    def names(self, line: int) -> list[str]:
        if line > 1:
            cells = [column[line - 2 : line - 1] for column in self.rows.columns.values()]
        elif all(self.first_row[1:]):
            return self.first_row
        else:
            cells = self._book.load(self.name, header_row=None, skip_rows=0, n_rows=1, dtypes="string")[1]
        return [arrow.text_at(as_text(cell), 0) for cell in cells]

    def rows_from(self, line: int) -> Rows:
        below = {"header_row": None, "skip_rows": line - 1}
        columns = dict(self.rows.columns)
        if line > self.height:
            columns = {at: column[:0] for at, column in columns.items()}
        elif line != 2:
            columns = dict(enumerate(self._book.load(self.name, **below)[1]))
        if mixed := {at: cells for at, column in columns.items() if (cells := _may_not_be_text(column)).any()}:
            numbers = self._book.load(self.name, dtypes="float", **below)[1]
            for at, cells in mixed.items():
                is_logical = pc.match_substring(columns[at], "e")
                exact = pc.if_else(is_logical, pc.ascii_upper(columns[at]), self._book.text(numbers[at]))
                columns[at] = pc.coalesce(arrow.nulled(exact, ~cells | arrow.is_null(numbers[at])), columns[at])
        return Rows(np.arange(line, self.height + 1), columns)


def column_letters(number: int) -> str:
    """0 is A, and 26 is AA."""
    return (column_letters(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


def _may_not_be_text(column: pa.Array) -> Bools:
    """The cells written as fastexcel writes numbers and logical values. Text such as 007 and 1.10 is not among them."""
    if column.type != pa.string():
        return np.zeros(0, dtype=bool)
    return arrow.is_true(pc.match_substring_regex(column, r"^(-?(0|[1-9]\d{0,14})(\.\d{0,8}[1-9])?|true|false)$"))


def _plain_dates(column: pa.Array) -> pa.Array:
    """A sheet holds a date as its midnight, and a time as one on its day 0."""
    if column.type == pa.string() and arrow.is_true(pc.match_substring(column, ":")).any():
        dates = pc.replace_substring_regex(column, r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")
        has_times = arrow.is_true(pc.match_substring_regex(dates, r"^\d{4}-\d\d-\d\d \d\d:")).any()
        return pc.replace_substring_regex(column, r"^1899-12-31 (\d\d:)", r"\1") if has_times else dates
    if not pa.types.is_timestamp(column.type):
        return column
    if pc.floor_temporal(column, unit="second").equals(column):
        column = column.cast(pa.timestamp("s"))
    if pc.max(pc.year(column)).as_py() == 1899:
        return column.cast(pa.time32(column.type.unit))
    return column.cast(pa.date32()) if pc.floor_temporal(column, unit="day").equals(column) else column


def _replaced(text: pa.Array, cells: dict[int, str]) -> pa.Array:
    places = np.arange(len(text))
    places[list(cells)] = len(text) + np.arange(len(cells))
    new = arrow.text_array(list(cells.values())).view(pa.string())
    return pa.concat_arrays([text, new]).take(arrow.index_array(places))


def _check_size(name: str, size: int) -> None:
    if size > limits.WORKBOOK_BYTES:
        raise DataError(
            f"{name} expands to more than the limit of {limits.WORKBOOK_BYTES >> 30} GB", "Save the sheet as CSV"
        )


def _check_parts(name: str, data: bytes) -> None:
    """A sheet is held as a whole rectangle, so one far cell could take all memory."""
    with opened_zip(io.BytesIO(data)) as archive:
        _check_size(name, sum(part.file_size for part in archive.infolist()))
        for part in archive.namelist():
            if part == "META-INF/manifest.xml" and b":encryption-data" in archive.read(part):
                raise encrypted(name)
            if not re.fullmatch(r"xl/worksheets/[^/]*\.xml", part):
                continue
            with archive.open(part) as sheet:
                stated = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
            # What is stated also covers cells that have a format and no value.
            if _area(stated) > limits.HELD_CELLS:
                cells = re.finditer(rb'<c r="([A-Z]+)(\d+)"[^>/]*>', archive.read(part))
                if (area := _area(cell.groups() for cell in cells)) > limits.HELD_CELLS:
                    raise DataError(
                        f"{name} has a sheet that spans {area:,} cells, and the limit is {limits.HELD_CELLS:,}",
                        "Clear any stray cell far from the table, or save the sheet as CSV",
                    )


def _area(cells: Iterable[tuple[bytes, ...]]) -> int:
    """Of the rectangle from A1 that holds cells given by their letters and row."""
    columns, height = set(), 0
    for letters, row in cells:
        columns.add(letters)
        height = max(height, int(row))
    return height * max(
        (reduce(lambda number, letter: 26 * number + letter - 64, each, 0) for each in columns), default=0
    )

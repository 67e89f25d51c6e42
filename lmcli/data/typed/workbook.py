"""A sheet of a workbook, as a table that follows the rules for text. Its lines are the sheet's row numbers."""

from collections.abc import Collection
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from lmcli.data import arrow
from lmcli.data.files import RunStart
from lmcli.data.names import Header, folded
from lmcli.data.source import Source
from lmcli.data.streams.input import Input
from lmcli.data.text.header_line import find_header
from lmcli.data.text.records import Chunk
from lmcli.data.text.tables import Table
from lmcli.data.typed.conversion import as_text
from lmcli.data.typed.file import SAMPLE_ROWS, Chunks, Rows, TypedFile, only, without_omitted
from lmcli.data.typed.sheets import Sheet, Workbook, column_letters
from lmcli.errors import DataError, listed, quoted


class SheetFile(TypedFile):
    def __init__(self, file: Input, source: Source, hints: Collection[str], sheet: Sheet) -> None:
        self.input, self._sheet, self._letters = file, sheet.name, list(map(column_letters, sheet.numbers))
        file.omitted.check_within(f"{file.name}, sheet {sheet.name}", sheet.height, "row")
        skip = file.omitted.skipped(source.skip)
        lines = _first_lines(sheet, file, skip)
        top = skip + find_header(lines, skip, replace(source, delimiter="\t"), hints, file, self.place)[0] + 1
        names = sheet.names(top) if source.header else [f"V{at + 1}" for at in range(len(self._letters))]
        self.first_line = top + source.header
        self._rows = _filled(without_omitted(file, sheet.rows_from(self.first_line)))
        header = Header(names, f"{file.name}, sheet {sheet.name}", f"row {top}")
        super().__init__(file, source, header, [column.type for column in self._rows.columns.values()])

    def place(self, line: int, column: str | None = None) -> str:
        if column is None:
            return f"{self.input.name}, sheet {self._sheet}, row {line}"
        sheet = self._sheet if self._sheet.isidentifier() else f"'{self._sheet}'"
        return f"{self.input.name}, {sheet}!{self._letters[self.header.position(column)]}{line}"

    def chunks(self, size: int, positions: list[int], run: RunStart = None) -> Chunks:
        return self._cut(Rows(self._rows.lines, {at: self._rows.columns[at] for at in positions}), size)

    def check_one_table(self, chunk: Rows) -> None:
        lines, first, last = self._rows.lines, int(chunk.lines[0]), int(chunk.lines[-1])
        text = "".join(_as_lines(only(self._rows, (lines >= first) & (lines <= last)), first)).encode()
        table = Table(self.header.names, "\t", len(self.types), self.place, self.input.omitted)
        table.check_is_alone(Chunk(bytearray(text), first, last + 1 - first, is_last=last == lines[-1]))


def open_sheet(file: Input, source: Source, hints: Collection[str]) -> SheetFile:
    book = Workbook(file, source.spelling)
    sheet = Sheet(book, _named(book, source.sheet)) if source.sheet else _holding(book, source, hints)
    return SheetFile(file, source, hints, sheet)


def _named(book: Workbook, given: str) -> str:
    numbered = {str(number): name for number, name in enumerate(book.names, 1)}
    by_name = {folded(name): name for name in book.names} | {name: name for name in book.names}
    if name := by_name.get(given) or by_name.get(folded(given)) or numbered.get(given):
        return name
    raise DataError(
        f"{book.file.name} has no sheet {quoted(given)}", f"Its sheets are {listed(map(quoted, book.names), 12)}"
    )


def _holding(book: Workbook, source: Source, hints: Collection[str]) -> Sheet:
    """The one sheet that has a row with most of the names asked for."""
    wanted, file = set(map(folded, hints if source.header else ())), book.file
    best, most, names = None, -1, list[str]()
    for sheet in (Sheet(book, name) for name in book.names):
        lines = filter(str.strip, _first_lines(sheet, file, file.omitted.skipped(source.skip)))
        found = max((len(wanted.intersection(map(folded, line.split("\t")))) for line in lines), default=-1)
        if best is None or found > most:
            best, most, names = sheet, found, []
        names += [sheet.name] * (found == most)
    if best is None:
        raise DataError(f"{file.name} has no sheet", "Save it again")
    if len(names) > 1 and most >= 0:
        holding = " with the columns asked for" if most else ", and none has the columns asked for" if wanted else ""
        hint = f"Choose one with --sheet: {listed(map(quoted, names), 12)}"
        raise DataError(f"{file.name} has several sheets{holding}", hint)
    return best


def _first_lines(sheet: Sheet, file: Input, skip: int) -> list[str]:
    rows = _filled(without_omitted(file, sheet.rows))
    wanted = rows.lines > skip
    lines = _as_lines(only(rows, wanted & (wanted.cumsum() <= SAMPLE_ROWS)), skip + 1)
    if not skip and file.omitted.kept(np.ones(1, dtype=int))[0]:
        lines[:1] = ["\t".join(" ".join(name.replace('"', "'").split()) for name in sheet.first_row) + "\n"]
    return lines


def _filled(rows: Rows) -> Rows:
    """Blank rows are not rows."""
    blank = reduce(np.logical_and, map(arrow.is_null, rows.columns.values()), np.ones(len(rows.lines), dtype=bool))
    return only(rows, ~blank)


def _as_lines(rows: Rows, first: int) -> list[str]:
    """Tab-separated, with a line for each row number from the first on."""
    if not len(rows.lines):
        return []
    empty, tab = arrow.text_array(["", "\t"]).view(pa.string())
    cells = (pc.coalesce(as_text(column).view(pa.string()), empty) for column in rows.columns.values())
    joined = pc.binary_join_element_wise(*(pc.replace_substring_regex(each, r'[\s"]+', " ") for each in cells), tab)
    texts = dict(zip(rows.lines.tolist(), joined.to_pylist()))
    return [texts.get(line, "") + "\n" for line in range(first, rows.lines[-1] + 1)]

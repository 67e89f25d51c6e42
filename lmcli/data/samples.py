"""The first cells of columns, from which their kinds are guessed."""

from collections.abc import Sequence
from contextlib import closing

from lmcli.data import arrow
from lmcli.data.blocks import Block, Reading, RowCondition
from lmcli.data.cells.looks import Look, clean, look_of
from lmcli.data.cells.strays import Stray
from lmcli.data.files import DataFile
from lmcli.data.selection import reader_of
from lmcli.data.source import Spelling

_ROWS = 100


def first_block(files: Sequence[DataFile], reading: Reading, rows: int) -> Block | None:
    for file in files:
        reader = reader_of(file, reading)
        with closing(file.chunks(int(rows * file.row_bytes) + 1, reader.positions)) as chunks:
            for _, _, chunk in chunks:
                return reader.read(chunk)
    return None


class Samples:
    def __init__(self, files: Sequence[DataFile], spelling: Spelling) -> None:
        self._files, self._spelling = files, spelling
        self._cells: dict[str, list[str]] = {}

    def __getitem__(self, column: str) -> list[str]:
        """Those that are not missing."""
        if column not in self._cells:
            file = self._files[0]
            self._cells[column] = self._present(file.sample(file.header.position(column)))
        return self._cells[column]

    def read(self, columns: Sequence[str], where: RowCondition | None) -> None:
        """Takes them as text, even where a file's own type is numbers, and from the rows that meet a condition."""
        block = first_block(self._files, Reading(self._spelling, texts=tuple(columns), where=where), _ROWS)
        for column, cells in zip(columns, block.texts if block else ()):
            present = self._present([arrow.text_at(cells, row) for row in range(min(len(cells), _ROWS))])
            # With none, the guess is numbers, which any other cell corrects.
            self._cells[column] = present or [cell for cell in self[column] if look_of(cell, ".") is Look.DATE]

    def take_date(self, stray: Stray) -> bool:
        """For a column of dates that starts with a long gap."""
        if is_first := not self[stray.column] and look_of(stray.text, stray.decimal) is Look.DATE:
            self._cells[stray.column] = [stray.text]
        return is_first

    def _present(self, cells: list[str]) -> list[str]:
        decimal = self._files[0].marks.decimal
        return [cell for cell in map(clean, cells) if not self._spelling.is_missing(cell, decimal)]

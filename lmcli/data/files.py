"""What every file format offers to the rest of the data stage."""

from __future__ import annotations

from collections.abc import Generator, Mapping
from typing import Any, Protocol

import pyarrow as pa

from lmcli.core.types import Ints
from lmcli.data.cells.kinds import Kind
from lmcli.data.cells.looks import clean
from lmcli.data.cells.marks import DecimalMark
from lmcli.data.cells.strays import Stray
from lmcli.data.names import Header
from lmcli.data.streams.input import Input
from lmcli.errors import Notice
from lmcli.frozen import Frozen

# Some rows of a file, not yet parsed; and a place where a reader can start. Each format has its own type for these,
# and no other code looks inside.
RawChunk = Any
RunStart = Any


class ParsedChunk(Frozen):
    """Some columns of a chunk's rows. Those asked for as numbers come as text unless all are plainly numbers."""

    batch: pa.RecordBatch
    lines: Ints
    notices: tuple[Notice, ...] = ()


class DataFile(Protocol):
    input: Input
    header: Header
    marks: DecimalMark
    nan_is_missing: bool
    first_line: int
    row_bytes: float

    def sample(self, position: int) -> list[str]:
        """The column's first cells."""

    def text_columns(self) -> list[int]:
        """Those that can hold a word."""

    def declared_kind(self, position: int) -> Kind | None:
        """If the file says that the column is a factor."""

    def declared_levels(self, position: int) -> list[str]:
        """In the order that the file gives them, if it gives one."""

    def check_one_table(self, chunk: RawChunk) -> None:
        """Refuses a chunk that holds a second header."""

    def place(self, line: int, column: str | None = None) -> str: ...

    def run_starts(self, size: int, positions: list[int]) -> list[RunStart]:
        """Where readers can start on their own; [None] if only at the top."""

    def chunks(
        self, size: int, positions: list[int], run: RunStart = None
    ) -> Generator[tuple[int, float, RawChunk], None, None]:
        """For the file or one run of it: the run's number, the share of the file read, and a chunk."""

    def read(self, chunk: RawChunk, types: Mapping[int, pa.DataType]) -> ParsedChunk:
        """The columns at some positions, as arrow.NUMBERS, LEVELS or TEXT."""

    def may_be_padded(self, chunk: RawChunk) -> bool:
        """False if no number in the chunk is written with a leading zero."""


def stray_in(file: DataFile, column: str, text: str, line: int) -> Stray:
    place = file.place(line, column)
    return Stray(place, column, clean(text), file.marks.decimal, int(line), file.input.omitted, file.first_line)

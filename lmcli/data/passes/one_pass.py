"""A pass that cannot start again, since its rows are written as it goes, can still learn a file's decimal mark."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from lmcli.data.block_reader import BlockReader
from lmcli.data.blocks import Block
from lmcli.data.cells.kinds import DoubtfulMark
from lmcli.data.cells.marks import mark_shown_by
from lmcli.data.cells.strays import Stray
from lmcli.data.files import RawChunk
from lmcli.errors import DataError, quoted
from lmcli.frozen import Frozen

T = TypeVar("T")


class Attempt(Frozen, Generic[T]):
    """The work on a chunk, kept with the chunk in case the mark changes while it is under way."""

    work: Callable[[Block], T]
    reader: BlockReader
    chunk: RawChunk
    mark_was_final: bool
    outcome: T | DataError
    # A cell that the other mark would not have read the same.
    marked: Stray | None = None

    def again(self) -> Attempt[T]:
        return attempt(self.work, self.reader, self.chunk)


def attempt(work: Callable[[Block], T], reader: BlockReader, chunk: RawChunk) -> Attempt[T]:
    is_final = reader.file.marks.is_final
    try:
        block = reader.read(chunk)
        return Attempt(work, reader, chunk, is_final, work(block), None if is_final else reader.first_marked(block))
    except DataError as error:
        return Attempt(work, reader, chunk, is_final, error)


def in_one_pass(attempts: Iterable[Attempt[T]]) -> Iterator[T]:
    marked: dict[BlockReader, Stray | None] = {}
    for tried in attempts:
        if tried.mark_was_final != tried.reader.file.marks.is_final:
            tried = tried.again()
        if isinstance(tried.outcome, DoubtfulMark):
            _settle(tried.reader, tried.chunk, tried.outcome, marked.get(tried.reader))
            tried = tried.again()
        if isinstance(tried.outcome, DataError):
            raise tried.outcome
        marked[tried.reader] = marked.get(tried.reader) or tried.marked
        yield tried.outcome


def _settle(reader: BlockReader, chunk: RawChunk, doubt: DoubtfulMark, earlier: Stray | None) -> None:
    cell = next((cell for cell in reader.marked(chunk, doubt.columns) if mark_shown_by(cell.text)), None)
    if cell is None:
        raise doubt
    mark = "," if "," in cell.text else "."
    if earlier and mark != earlier.decimal:
        raise DataError(
            f"{cell.place}: column {quoted(cell.column)} holds {quoted(cell.text)}, "
            f"but {quoted(earlier.text)} was read with the other decimal mark at {earlier.place}",
            "Use one decimal mark, and name it with --decimal",
        )
    reader.file.marks.settle(mark)

"""Stacked files as one table that can be passed over again and again."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from functools import partial
from pkgutil import resolve_name
from typing import Self, TypeVar

from msgspec.structs import replace

from lmcli.core.types import Keyed, M
from lmcli.data.block_reader import BlockReader
from lmcli.data.blocks import Block, Reading, RowCondition
from lmcli.data.cells.kinds import (
    DoubtfulMark,
    Kind,
    LabelAmongNumerals,
    ValueCounts,
    WrongGuess,
    guess_factor_kind,
    guess_kind,
)
from lmcli.data.cells.marks import judge_together, mark_shown_by
from lmcli.data.files import DataFile, RawChunk
from lmcli.data.passes.jobs import CHUNK_BYTES, BlockSize
from lmcli.data.passes.runner import Passes
from lmcli.data.samples import Samples, first_block
from lmcli.data.screening.whole_column import WholeColumns
from lmcli.data.source import Source, Spelling
from lmcli.data.streams.formats import FORMATS
from lmcli.data.streams.input import Input
from lmcli.errors import UsageError

T = TypeVar("T")


class Dataset:
    def __init__(self, source: Source, hints: Collection[str]) -> None:
        """`hints` are names that the header probably holds."""
        if source.trained and not source.spelling.thousands:
            source = replace(source, spelling=replace(source.spelling, thousands=source.trained.thousands))
        self.source = source
        self.files = [_open(path, source, hints) for path in source.paths]
        if source.sheet and all(file.input.format != "workbook" for file in self.files):
            raise UsageError(f"--sheet is for workbooks, and {self.name} is not one", "Leave it out")
        self._judge_marks()
        self.header = self.files[0].header
        self._spellings: dict[int, str] = {}
        self._kinds: dict[str, Kind] = {}
        self._factor_kinds: dict[str, Kind] = {}
        self.samples = Samples(self.files, source.spelling)
        # Once it is set, a column is judged by the rows that meet it.
        self.where: RowCondition | None = None
        if source.on_open:
            source.on_open(self)
        self._passes = Passes(self.files, source)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._passes.close()

    @property
    def name(self) -> str:
        return self.files[0].input.name if len(self.files) == 1 else "the data"

    @property
    def spelling(self) -> Spelling:
        """As settled by the first pass. Of two marks the comma is kept, under which `2.500` is refused."""
        shown = {file.marks.shown for file in self.files}
        return replace(self.source.spelling, decimal=next((mark for mark in ",." if mark in shown), None))

    def spell(self, name: str) -> str:
        """A column goes by the first name that the user gave it, however the header writes it."""
        return self._spellings.setdefault(self.header.position(name), name.strip())

    def other_columns(self, taken: Iterable[str]) -> list[str]:
        positions = set(map(self.header.position, taken))
        return [self.spell(name) for at, name in self.header.named_columns().items() if at not in positions]

    def kind(self, column: str) -> Kind:
        """Of a column that the user has not declared."""
        if self._declared(column):
            return self.factor_kind(column)
        if column not in self._kinds:
            self._kinds[column] = guess_kind(self.samples[column], self.files[0].marks.decimal)
        return self._kinds[column]

    def factor_kind(self, column: str) -> Kind:
        """Of a column that the user says is a factor."""
        if column not in self._factor_kinds:
            self._factor_kinds[column] = self._declared(column) or guess_factor_kind(
                self.samples[column], self.files[0].marks.decimal
            )
        return self._factor_kinds[column]

    def settled(self, first_pass: Callable[[], T]) -> T:
        """Runs a first pass again until no cell contradicts what was guessed of its column."""
        while True:
            try:
                return first_pass()
            except DoubtfulMark as doubt:
                if not self._settle_marks(doubt.columns):
                    self._settle_kind(doubt)
            except LabelAmongNumerals as wrong:
                self._factor_kinds[wrong.stray.column] = Kind.LABELS
            except WrongGuess as wrong:
                if not self.samples.take_date(wrong.stray):
                    self._settle_kind(wrong)

    def first_block(self, reading: Reading, rows: int) -> Block | None:
        return first_block(self.files, reading, rows)

    def scan(self, reading: Reading, work: Callable[[Block], M], size: BlockSize, keep: bool = False) -> M | None:
        """Merges the work on every block. `keep` caches the blocks, for later scans of this reading and block size."""
        if not reading.checks_guesses:
            return self._passes.merged(reading, work, size, keep)
        if (found := self._passes.merged(reading, partial(_with_evidence, reading, work), size, keep)) is None:
            return None
        columns = found["columns"]
        columns.check()
        if wanted := columns.disguised_whole_numbers():
            as_typed = Reading(reading.spelling, factors=dict.fromkeys(wanted, Kind.LABELS), checks_guesses=False)
            as_typed = replace(as_typed, where=reading.where)
            columns.merge(self._passes.merged(as_typed, partial(WholeColumns.of_labels, wanted), BlockSize()))
            columns.check()
        return found["work"]

    def stream(
        self, reading: Reading, work: Callable[[Block], T], width: int, large_blocks: bool = False
    ) -> Iterator[T]:
        """The work on each block, in order. This is the last pass that a pipe allows."""
        return self._passes.stream(reading, work, BlockSize(width, large_blocks))

    def _declared(self, column: str) -> Kind | None:
        kinds = (file.declared_kind(file.header.position(column)) for file in self.files)
        return next(filter(None, kinds), None)

    def _judge_marks(self) -> None:
        judge_together([file.marks for file in self.files], self.source.trained)

    def _settle_marks(self, columns: tuple[str, ...]) -> bool:
        """Looks through each file that is in doubt for a cell that shows its mark."""
        unsettled = [file for file in self.files if not file.marks.is_final]
        for file in unsettled:
            reader = BlockReader(file, Reading(self.source.spelling, texts=columns))
            with closing(file.chunks(CHUNK_BYTES, reader.positions)) as chunks:
                cells = (cell for _, _, chunk in chunks for cell in reader.marked(chunk, columns))
                if mark := next(filter(None, (mark_shown_by(cell.text) for cell in cells)), None):
                    file.marks.settle(mark)
        if not any(file.marks.is_final for file in unsettled):
            return False
        self._judge_marks()
        self._kinds.clear()
        self._factor_kinds.clear()
        return True

    def _settle_kind(self, wrong: WrongGuess) -> None:
        """From the whole column, which may instead be refused."""
        stray, counts = wrong.stray, self._value_counts(wrong)
        if self._kinds.get(stray.column, Kind.NUMBERS) is Kind.NUMBERS:
            raise counts.refusal(stray)
        self._kinds[stray.column] = counts.verdict()
        if isinstance(wrong, DoubtfulMark) and self._kinds[stray.column] is not Kind.LABELS:
            raise stray.error(could_be_factor=False)

    def _value_counts(self, wrong: WrongGuess) -> ValueCounts:
        reading = Reading(self.source.spelling, factors={wrong.stray.column: Kind.LABELS}, where=self.where)
        counts = ValueCounts()
        with self._passes.unchanged():
            for part in self._passes.parts(reading, _value_counts_of):
                if counts.merge(part).is_full:
                    counts.add(wrong.stray)
                    break
        return counts


def _value_counts_of(reader: BlockReader, chunk: RawChunk) -> ValueCounts:
    return reader.value_counts(chunk)


def _with_evidence(reading: Reading, work: Callable[[Block], M], block: Block) -> Keyed:
    return Keyed(work=work(block), columns=WholeColumns.of(reading, block))


def _open(path: str, source: Source, hints: Collection[str]) -> DataFile:
    file = Input(path, source)
    return resolve_name(FORMATS[file.format].reader)(file, source, hints)

"""What a pass asks of a file, and the typed columns that it gets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import pyarrow as pa
from msgspec import Struct, field
from msgspec.structs import replace

from lmcli.core.factors import Levels
from lmcli.core.grouped_sums import GroupedSums
from lmcli.core.types import Floats, Ints
from lmcli.data.cells.kinds import Kind
from lmcli.data.cells.strays import Stray
from lmcli.data.files import DataFile
from lmcli.data.source import Spelling
from lmcli.errors import Notice
from lmcli.frozen import Frozen


class RowCondition(Protocol):
    @property
    def reading(self) -> Reading: ...

    def select(self, block: Block) -> tuple[Ints, LeftOut]:
        """The positions of the rows that meet it, in a block of its own reading."""


class LeftOut(Struct):
    # By group: the rows that fail a condition, and those for which it is unknown.
    counts: GroupedSums
    # Each column with each quoted text of the condition that some row has.
    matched: set[tuple[str, str]]

    def merge(self, later: LeftOut) -> LeftOut:
        return LeftOut(self.counts.merge(later.counts), self.matched | later.matched)


class Reading(Frozen):
    """The columns that a pass needs. One column may be read both as numbers and as a factor."""

    spelling: Spelling
    numbers: Mapping[str, Kind] = field(default_factory=dict)
    factors: Mapping[str, Kind] = field(default_factory=dict)
    # Columns passed on as they stand. None stands for all of them.
    texts: tuple[str, ...] | None = ()
    # Off once a pass has confirmed the kinds, or where they come from a saved model.
    checks_guesses: bool = True
    # Columns of dates, each with its format.
    dates: Mapping[str, str] = field(default_factory=dict)
    where: RowCondition | None = None

    def positions(self, file: DataFile) -> tuple[list[int], list[int], list[int]]:
        numbers, factors, texts = (
            [file.header.position(name) for name in names] for names in (self.numbers, self.factors, self.texts or ())
        )
        return numbers, factors, list(range(len(file.header.names))) if self.texts is None else texts


class Block(Frozen):
    file: DataFile
    lines: Ints
    # One row for each of the reading's numeric columns, NaN where missing.
    numbers: Floats
    has_gaps: bool
    factors: dict[str, Levels]
    texts: list[pa.Array]
    # The spellings that were taken for missing, for each factor.
    missing_spellings: dict[str, set[str]]
    notices: tuple[Notice, ...]
    # In a first pass, the first of each cell that is a level and a number, but no plain whole number.
    numerals: Sequence[Stray] = ()
    # In days since 1970.
    dates: dict[str, Floats] = field(default_factory=dict)
    left_out: LeftOut | None = None
    # Under a condition: all the rows' lines, and their numbers that are screened for totals.
    whole: tuple[Ints, Floats] | None = None

    def __getitem__(self, rows: slice) -> Block:
        """The rows that were left out go with the first slice."""
        return replace(
            self,
            lines=self.lines[rows],
            numbers=self.numbers[:, rows],
            factors={name: levels[rows] for name, levels in self.factors.items()},
            texts=[column[rows] for column in self.texts],
            dates={name: days[rows] for name, days in self.dates.items()},
            left_out=None if rows.start else self.left_out,
        )

    def slices(self, most_rows: int) -> Iterator[Block]:
        """Of equal length, as nearly as can be."""
        count = len(self.lines)
        length = -(-count // -(-count // most_rows)) if count else 1
        return (self[start : start + length] for start in range(0, max(count, 1), length))

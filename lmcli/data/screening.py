"""What the first pass keeps in order to find numbers that are not observations."""

from __future__ import annotations

from dataclasses import dataclass, field

from lmcli.core.types import Ints, Keyed
from lmcli.data.blocks import Block, Reading
from lmcli.data.dataset import Dataset
from lmcli.data.totals import ColumnTotals
from lmcli.errors import Notice


@dataclass
class Screening:
    by_file: Keyed = field(default_factory=Keyed)

    @staticmethod
    def of(block: Block, used: Ints) -> Screening:
        """`used` are the positions of the rows that the model does not drop."""
        if not block.numbers.size:
            return Screening()
        return Screening(Keyed({block.file.input.name: ColumnTotals.of(block, len(block.lines) - 1 in used[-1:])}))

    def merge(self, later: Screening) -> Screening:
        self.by_file.merge(later.by_file)
        return self

    def check(self, data: Dataset, reading: Reading, by: tuple[str, ...]) -> dict[str, Notice]:
        """Refuses a row of totals, and gives warnings by their code."""
        for totals in self.by_file.values():
            totals.check(list(reading.numbers))
        return {}

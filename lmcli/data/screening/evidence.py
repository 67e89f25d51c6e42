"""What the first pass keeps in order to find numbers that are not observations."""

from __future__ import annotations

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from lmcli.core.types import Ints, Keyed
from lmcli.data.blocks import Block, Reading
from lmcli.data.dataset import Dataset
from lmcli.data.screening.excerpt import Excerpt, screened
from lmcli.data.screening.missing_codes import Extremes
from lmcli.data.screening.totals import check_totals
from lmcli.errors import Notice

# A full search takes milliseconds, so files after these get one only if a quick look calls for it.
_FILES_SEARCHED_IN_FULL = 12


class Screening(Struct):
    # By the name of each file.
    excerpts: Keyed = field(default_factory=Keyed)
    extremes: Extremes | None = None
    # The same excerpts with the rows that --where leaves out.
    whole: Keyed = field(default_factory=Keyed)

    @staticmethod
    def of(block: Block, used: Ints) -> Screening:
        """`used` are the positions of the rows that the model does not drop."""
        name, found = block.file.input.name, Screening()
        if block.numbers.size:
            found.excerpts[name], found.extremes = Excerpt.of(block, used), Extremes.of(block, used)
        if block.whole:
            lines, numbers = block.whole
            whole = replace(block, lines=lines, numbers=numbers, has_gaps=bool(np.isnan(numbers).any()))
            found.whole[name] = Excerpt.of(whole, lines.searchsorted(block.lines[used]))
        return found

    def merge(self, later: Screening) -> Screening:
        if len(self.excerpts) > _FILES_SEARCHED_IN_FULL and later.excerpts:
            name, last = next(reversed(self.excerpts.items()))
            if name not in later.excerpts and not last.may_hold_totals():
                del self.excerpts[name]
                self.whole.pop(name, None)
        self.excerpts.merge(later.excerpts)
        self.whole.merge(later.whole)
        if later.extremes:
            self.extremes = self.extremes.merge(later.extremes) if self.extremes else later.extremes
        return self

    def check(self, data: Dataset, reading: Reading, by: tuple[str, ...]) -> dict[str, Notice]:
        """Refuses a row of totals, and gives warnings by their code."""
        names, files = list(reading.numbers), {file.input.name: file for file in data.files}
        # A condition that keeps at most half of the rows may be meant to pick the totals.
        whole = [
            (name, self.whole[name])
            for name, kept in self.excerpts.items()
            if name in self.whole and kept.rows < self.whole[name].rows < 2 * kept.rows
        ]
        for name, excerpt in () if data.source.keep_totals else [*self.excerpts.items(), *whole]:
            file = files[name]
            check_totals(excerpt, file, names[screened(len(names))], list(map(file.header.position, by)))
        notice = self.extremes.notice(names) if self.extremes else None
        return {notice.code: notice} if notice else {}

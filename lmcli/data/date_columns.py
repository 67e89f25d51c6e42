"""Whether a column holds dates, and in which format."""

from __future__ import annotations

import shlex
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lmcli.data import arrow
from lmcli.data.blocks import Block, Reading
from lmcli.data.cells.date_formats import ISO, USUAL_FORMATS
from lmcli.data.cells.kinds import GUESS_FROM
from lmcli.data.cells.looks import Look, look_of
from lmcli.data.dataset import Dataset
from lmcli.data.passes.jobs import BlockSize
from lmcli.errors import DataError, quoted
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    import pyarrow as pa

    from lmcli.core.types import Ints


def date_format_of(data: Dataset, column: str, trained: str | None = None) -> str | None:
    """None if it holds no dates. The format of --date-format is tried first, then that of a saved model."""
    preferred, cells = list(filter(None, [data.source.date_format, trained])), data.samples[column]
    first = cells[:GUESS_FROM]
    look_like_dates = 2 * sum(look_of(cell, ".") is Look.DATE for cell in first) > len(first)
    if not cells or not (preferred or look_like_dates):
        return trained
    sample = arrow.text_array(cells)
    for each in [*preferred, ISO]:
        if 2 * _Matches.of([each], sample).counts[0] > len(cells):
            return each
    if not look_like_dates:
        return trained
    formats = _Matches.of(list(USUAL_FORMATS), sample).best
    if len(formats) > 1:
        reading = Reading(data.source.spelling, texts=(column,), checks_guesses=False, where=data.where)
        whole = data.scan(reading, partial(_matches, formats), BlockSize()) or _Matches.of(formats, sample)
        if len(formats := whole.best) > 1 and whole.doubtful:
            options = " or ".join(f"--date-format {each!r}" for each in formats)
            raise DataError(
                f"{data.name}: column {quoted(column)} holds dates such as {quoted(whole.doubtful)}, "
                "and none shows which number is the day",
                f"Add {options} or, if its values are labels, add --factor {shlex.quote(column)}",
            )
    return formats[0] if formats else trained


class _Matches(Frozen):
    formats: list[str]
    # How many cells each format reads.
    counts: Ints
    # A cell that two of them read as different days.
    doubtful: str

    @staticmethod
    def of(formats: list[str], cells: pa.Array) -> _Matches:
        from lmcli.data.cells.dates import days_from_text  # a plain fit never imports pyarrow.compute

        days = np.array([days_from_text(cells, each)[0] for each in formats])
        differing = np.flatnonzero(np.fmax.reduce(days) > np.fmin.reduce(days))
        doubtful = arrow.text_at(cells, differing[0]) if len(differing) else ""
        return _Matches(formats, np.isfinite(days).sum(axis=1), doubtful)

    def merge(self, later: _Matches) -> _Matches:
        return _Matches(self.formats, self.counts + later.counts, self.doubtful or later.doubtful)

    @property
    def best(self) -> list[str]:
        return [each for each, count in zip(self.formats, self.counts) if count == self.counts.max() > 0]


def _matches(formats: list[str], block: Block) -> _Matches:
    return _Matches.of(formats, block.texts[0].unique())

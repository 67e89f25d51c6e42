"""What makes an unattended run fail, and which warnings it accepts."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from lmcli.errors import Notice
from lmcli.frozen import Frozen

# Of rows that a fit drops, and of those that `predict` gives no prediction.
_ABOUT_DROPPED_ROWS = ("missing_values", "missing")


class RowCounts(NamedTuple):
    dropped: int
    total: int


class Gates(Frozen):
    strict: bool = False
    allowed: tuple[str, ...] = ()
    max_dropped: Fraction | None = None

    def unaccepted(self, notices: Sequence[Notice], rows: RowCounts | None) -> list[Notice]:
        accepts_rows = self.max_dropped is not None and not self._too_many_dropped(rows)
        accepted = self.allowed + _ABOUT_DROPPED_ROWS * accepts_rows
        return [notice for notice in notices if notice.code not in accepted]

    def failure(self, notices: Sequence[Notice], rows: RowCounts | None) -> str:
        """Empty if no gate trips."""
        codes = dict.fromkeys(notice.code for notice in self.unaccepted(notices, rows))
        strict = f"--strict, and there are warnings: {', '.join(codes)}" if self.strict and codes else ""
        return self._too_many_dropped(rows) or strict

    def _too_many_dropped(self, rows: RowCounts | None) -> str:
        if self.max_dropped is None or rows is None or rows.dropped <= self.max_dropped * rows.total:
            return ""
        return (
            f"--max-dropped {float(100 * self.max_dropped):g}%, and {rows.dropped:,} of {rows.total:,} rows "
            f"({100 * rows.dropped / rows.total:.3g}%) were dropped"
        )

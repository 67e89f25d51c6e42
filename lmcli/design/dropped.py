"""The rows that a model could not use, and why."""

from __future__ import annotations

import shlex

from msgspec import field

from lmcli.data.omitted import LineRange
from lmcli.data.source import DEFAULT_MISSING
from lmcli.errors import DataError, Notice, counted, listed, quoted
from lmcli.frozen import Frozen


class Dropped(Frozen):
    incomplete: int = 0
    weightless: int = 0
    gaps: dict[str, int] = field(default_factory=dict)
    spellings: dict[str, set[str]] = field(default_factory=dict)
    # By --where. They are not among the dropped.
    excluded: int = 0
    # By --omit-lines, and so never read.
    omitted: tuple[LineRange, ...] = ()

    @property
    def total(self) -> int:
        return self.incomplete + self.weightless

    @property
    def omitted_lines(self) -> str | None:
        """As the option takes them."""
        return shlex.join(map(str, self.omitted)) or None

    @property
    def reason(self) -> str:
        gaps = listed(f"{name} ({count:,})" for name, count in sorted(self.gaps.items(), key=lambda item: -item[1]))
        reasons = {f"missing {gaps}": self.incomplete, f"zero weight ({self.weightless:,})": self.weightless}
        return "; ".join(reason for reason, rows in reasons.items() if rows)

    @property
    def notices(self) -> list[Notice]:
        if not self.incomplete:
            return []
        message = f"{counted(self.total, 'row')} dropped: {self.reason}"
        usual = {name: sorted(self.spellings.get(name, set()).intersection(DEFAULT_MISSING)) for name in self.gaps}
        if spelled := [(name, texts) for name, texts in usual.items() if texts]:
            taken = listed(f"{' and '.join(map(quoted, texts))} in {name}" for name, texts in spelled)
            message += f". {taken} counted as missing; to keep such text as a level, add --na ''"
        return [Notice("missing_values", message)]


def no_usable_rows(dropped: Dropped) -> DataError:
    if dropped.excluded:
        rest = f", and the other {dropped.total:,} were dropped for {dropped.reason}" * bool(dropped.total)
        problem = f"there are no usable rows: --where excludes {counted(dropped.excluded, 'row')}{rest}"
        return DataError(problem, "Loosen the condition")
    if not dropped.total:
        return DataError("there are no usable rows: the data has a header and nothing under it", "Add rows of data")
    return DataError(
        f"there are no usable rows: all {dropped.total:,} were dropped, for {dropped.reason}",
        "Leave out a column that is mostly empty, or check --na",
    )

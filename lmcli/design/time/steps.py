"""Times as ticks, and how many ticks make one period.

Numbers are their own ticks, and a factor's are the ranks of its levels. Dates tick in milliseconds or in months.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from lmcli.core.types import Bools, Floats
from lmcli.data.cells.date_formats import MONTHS
from lmcli.data.cells.looks import natural_key
from lmcli.errors import counted
from lmcli.formula.arithmetic import months_since_1970

_DAY = 86_400e3
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_NAMED_TICKS = {"week": 7 * _DAY, "day": _DAY, "hour": 3_600e3, "minute": 60e3, "second": 1e3, "millisecond": 1.0}


class DateStep(NamedTuple):
    in_months: bool
    ticks: float

    @staticmethod
    def commonest(days: Floats, follows: Bools) -> DateStep:
        """Of dates in order. `follows` tells for each but the first whether its unit is that of the one before."""
        gaps = np.diff(milliseconds(days))[follows]
        if not len(gaps):
            return DateStep(False, _DAY)
        step, count = _mode(gaps)
        if step >= 28 * _DAY and (month_gaps := np.diff(months_since_1970(days))[follows]).all():
            months, its_count = _mode(month_gaps)
            if its_count >= count:
                return DateStep(True, months)
        return DateStep(False, step)

    def ticks_of(self, days: Floats) -> Floats:
        return months_since_1970(days) if self.in_months else milliseconds(days)

    def date_at(self, tick: float) -> str:
        return str(np.datetime64(int(tick), "M")) if self.in_months else date_text(tick / _DAY)

    def __str__(self) -> str:
        named = {"year": 12.0, "month": 1.0} if self.in_months else _NAMED_TICKS
        name = next(name for name, ticks in named.items() if not self.ticks % ticks)
        return counted(int(self.ticks / named[name]), name)


def milliseconds(days: Floats) -> Floats:
    return np.round(days * _DAY)


def date_text(days: float) -> str:
    return str(np.datetime_as_string(np.datetime64(round(days * _DAY), "ms"), "auto"))


def likely_order(labels: list[str]) -> list[str]:
    """As a reader would order them: week 2 before week 10, and Jan before Feb."""
    for names in ([month[:3] for month in MONTHS], _WEEKDAYS):
        if all(label[:3].lower() in names for label in labels):
            return sorted(labels, key=lambda label: names.index(label[:3].lower()))
    return sorted(labels, key=natural_key)


def _mode(values: Floats) -> tuple[float, int]:
    """Of equally common values, the least."""
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()]), int(counts.max())

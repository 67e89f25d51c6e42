"""Which columns give each row its unit and time, and how the time counts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lmcli.formula.syntax import Name, Node
from lmcli.frozen import Frozen

if TYPE_CHECKING:
    from lmcli.design.time.steps import DateStep


class ClockSpec(Frozen):
    time: str | None = None
    unit: str | None = None
    # Each group has series of its own.
    by: tuple[str, ...] = ()
    # Whether the time counts by its order of levels, and that order if it is given.
    is_factor: bool = False
    levels: tuple[str, ...] = ()
    is_date: bool = False
    # Of a saved model's dates. Otherwise it is their commonest.
    step: DateStep | None = None

    @property
    def series(self) -> tuple[str, ...]:
        return *self.by, *filter(None, [self.unit])


def clock_columns(spec: ClockSpec) -> tuple[list[Node], list[str]]:
    """What a pass must read for the clock, as numbers and as factors."""
    if spec.time and spec.is_factor and not spec.is_date:
        return [], [*spec.series, spec.time]
    return [Name(spec.time)] if spec.time else [], list(spec.series)

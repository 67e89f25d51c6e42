"""A figure of results, as numbers and names."""

from __future__ import annotations

import numpy as np
from msgspec import field

from lmcli.core.types import Floats, Index
from lmcli.frozen import Frozen
from lmcli.inference.contrasts import Estimates


class Series(Frozen, eq=False):
    """A curve with its band, or some estimates with their intervals; and the points that go with it."""

    name: str
    x: Floats
    # (3, x): the estimate, and the ends of its interval.
    y: Floats
    # (2, rows)
    points: Floats = field(default_factory=lambda: np.zeros((2, 0)))


class Panel(Frozen):
    x_name: str
    y_name: str
    series: list[Series]
    # For a factor: the levels that x counts off.
    levels: list[str] | None = None
    # linear, log or date
    x_scale: str = "linear"
    # What tells the series apart, and what tells this panel from others of its term.
    legend: str = ""
    title: str = ""
    # In an event study the estimates are set against zero, and perhaps against the period at this x.
    is_event_study: bool = False
    reference: float | None = None


class Plot(Frozen):
    panels: list[Panel]
    level: float
    # Of the model, and how many of them were sampled.
    rows: int
    sampled: int
    shows_partial_residuals: bool
    # Whether panels beyond the limit were left out.
    is_cut: bool = False


def with_interval(estimates: Estimates, level: float, index: Index = slice(None)) -> Floats:
    return np.array([estimates.estimate, *estimates.interval(level)])[:, index]

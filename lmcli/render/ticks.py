"""The x axis of a figure of results: a factor's levels, dates, or numbers on a plain or log scale."""

import math
import textwrap
from typing import NamedTuple

from lmcli.analysis.plots.panel import Panel
from lmcli.render.drawing import Style, short
from lmcli.render.plain_matplotlib import Axes

# In inches.
_LETTER, _TICK = 0.075, 0.12


def set_x_axis(axes: Axes, panel: Panel, width: float) -> None:
    if panel.levels is not None:
        ticks = level_ticks(panel.levels, width)
        axes.set_xticks(ticks.places, ticks.names, **ticks.style)
        axes.set_xlim(-0.5, len(panel.levels) - 0.5)
    elif panel.x_scale == "log":
        _log_axis(axes)
    elif panel.x_scale == "date":
        _date_axis(axes)
    else:
        axes.locator_params(axis="x", nbins=int(2 * width) if panel.is_event_study else 6, integer=panel.is_event_study)


class Ticks(NamedTuple):
    places: range
    names: list[str]
    style: Style
    # In inches, beyond that of one line.
    height: float


def level_ticks(levels: list[str], width: float) -> Ticks:
    """Names stay level if their words fit, and else turn. Of very many, only some are written."""
    room = width - 0.7
    places = range(0, len(levels), math.ceil(len(levels) * _TICK / room))
    names, letters = [short(levels[at], 24) for at in places], int(room / len(places) / _LETTER - 0.6)
    if all(len(word) <= letters for name in names for word in name.split()):
        names = [textwrap.fill(name, max(letters, 1), break_on_hyphens=False) for name in names]
        return Ticks(places, names, {}, 0.15 * max(name.count("\n") for name in names))
    style: Style = {
        "rotation": 45 if letters > 1 else 90,
        "fontsize": 9 if letters > 1 else 7,
        "rotation_mode": "anchor",
    }
    style |= {"ha": "right", "va": "top" if letters > 1 else "center"}
    return Ticks(places, names, style, 0.7 * _LETTER * max(map(len, names)))


def _date_axis(axes: Axes) -> None:
    """matplotlib also counts days since 1970."""
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    locator = AutoDateLocator(minticks=3, maxticks=7)
    axes.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))


def _log_axis(axes: Axes) -> None:
    """matplotlib's own ticks are mathematics, which is turned off so that users' text stays text."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, NullLocator

    axes.set_xscale("log")
    low, high = axes.get_xlim()
    if high < 10 * low:
        # Less than a decade may hold only one of 1, 2 and 5.
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], min_n_ticks=3))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,), numticks=7))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())

"""The figures of `fit` and `anova`, fit to print: series differ in shade, dashes and marker as well as in colour."""

import math
import textwrap
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lmcli.analysis.plots.panel import Panel, Plot, Series
from lmcli.render.drawing import Style, jitter, new_sheet, saved, short
from lmcli.render.plain_matplotlib import Axes, Line2D
from lmcli.render.ticks import level_ticks, set_x_axis


class _Look(NamedTuple):
    colour: str
    dashes: str | tuple[int, tuple[int, ...]]
    marker: str


# Okabe and Ito's colours, which colour-blind readers can tell apart, with dark and light in turn.
_LOOKS = [
    _Look("#0072b2", "-", "o"),
    _Look("#e69f00", "--", "s"),
    _Look("#000000", "-.", "^"),
    _Look("#cc79a7", ":", "D"),
    _Look("#009e73", (0, (7, 2)), "v"),
    _Look("#56b4e9", (0, (4, 1, 1, 1, 1, 1)), "P"),
    _Look("#d55e00", (0, (2, 3)), "X"),
]
_GUIDE = "#777777"
# In inches.
_LONE_PANEL, _PANEL, _LEGEND, _LINE = (4.8, 3.3), (3.3, 2.7), 0.35, 0.2
_FEW_POINTS, _CROWD = 150, 600


def draw(plots: Mapping[str, Plot], format: str) -> bytes:
    """One sheet, with the panels of each named group."""
    panels = [(group, panel) for group, plot in plots.items() for panel in plot.panels]
    most = max(len(plot.panels) for plot in plots.values())
    columns = most if len(plots) > 1 and 1 < most <= 4 else 2 if len(panels) == 4 else min(len(panels), 3)
    rows, (width, height) = math.ceil(len(panels) / columns), _LONE_PANEL if len(panels) == 1 else _PANEL
    height += _LEGEND * any(panel.legend for _, panel in panels)
    height += max(level_ticks(panel.levels or [""], width).height for _, panel in panels)
    note = textwrap.wrap(_note(list(plots.values())).strip(), int(19 * width * columns))
    with new_sheet(width * columns, height * rows + _LINE * len(note)) as sheet:
        first: dict[tuple[str, str], Axes] = {}
        for at, (group, panel) in enumerate(panels):
            # Effects can be compared only on one scale.
            axes = sheet.add_subplot(rows, columns, at + 1, sharey=first.get((group, panel.y_name)))
            first.setdefault((group, panel.y_name), axes)
            _panel(axes, panel, ", ".join(filter(None, [group, panel.title])), width)
        sheet.supxlabel("\n".join(note), x=0.01, ha="left", fontsize=7, color="#444444")
        return saved(sheet, format, dpi=300 if len(panels) <= 12 else 150)


def _note(plots: list[Plot]) -> str:
    panels = [panel for plot in plots for panel in plot.panels]
    has_intervals = any(len(_shown(panel)) <= len(_LOOKS) for panel in panels)
    note = f"With {100 * plots[0].level:g}% confidence intervals." * has_intervals
    if all(panel.is_event_study for panel in panels):
        return note
    if any(plot.shows_partial_residuals for plot in plots):
        note += " Points are partial residuals. Other covariates are at their means, and other factors averaged."
    sampled, rows = sum(plot.sampled for plot in plots), sum(plot.rows for plot in plots)
    return note + f" A sample of {sampled:,} of {rows:,} rows is shown." * (sampled < rows)


def _shown(panel: Panel) -> list[Series]:
    return [each for each in panel.series if each.points.size or np.isfinite(each.y[0]).any()]


def _panel(axes: Axes, panel: Panel, title: str, width: float) -> None:
    series = _shown(panel)
    # Lines too many to tell apart are drawn alike, and without their intervals.
    is_many = len(series) > len(_LOOKS)
    count = sum(each.points.shape[1] for each in series)
    step = 0.0 if is_many or panel.levels is None else min(0.7 / max(len(series), 1), 0.3)
    handles = []
    for at, each in enumerate(series):
        look = _LOOKS[0 if is_many else panel.series.index(each) % len(_LOOKS)]
        shift = step * (at - (len(series) - 1) / 2)
        _points(axes, each, look if len(series) > 1 else look._replace(colour=_GUIDE), shift, step, count)
        if is_many:
            axes.plot(each.x, each.y[0], color=look.colour, linewidth=0.7, alpha=0.6)
        elif panel.levels is None and not panel.is_event_study:
            handles.append(_curve(axes, each, look))
        else:
            handles.append(_intervals(axes, each, look, shift, is_joined=len(series) > 1))
    axes.set(xlabel=short(panel.x_name, 45), ylabel=textwrap.fill(short(panel.y_name, 70), 36))
    set_x_axis(axes, panel, width)
    if panel.is_event_study:
        _event_guides(axes, panel)
    if is_many:
        title = "; ".join(filter(None, [title, f"a line for each of {len(series):,} levels of {panel.legend}"]))
    if panel.legend and handles:
        _legend(axes, handles, [short(each.name, 24) for each in series], title, panel.legend, width)
    else:
        axes.set_title(textwrap.fill(short(title, 100), int(13 * width)), fontsize=9)


def _points(axes: Axes, series: Series, look: _Look, shift: float, step: float, count: int) -> None:
    x, y = series.points
    x = x + shift + jitter(len(x)) * step * 0.75
    size, alpha = (3.8, 0.65) if count < _FEW_POINTS else (3.2, 0.45) if count < _CROWD else (2, 0.3)
    style: Style = {"markersize": size, "alpha": alpha, "rasterized": count >= _CROWD}
    axes.plot(x, y, look.marker, color=look.colour, markeredgewidth=0, zorder=1, **style)


def _curve(axes: Axes, series: Series, look: _Look) -> Line2D:
    axes.fill_between(series.x, series.y[1], series.y[2], color=look.colour, alpha=0.22, linewidth=0, zorder=2)
    # The marker shows only in the legend.
    style: Style = {"linestyle": look.dashes, "marker": look.marker, "markersize": 4, "markevery": []}
    return axes.plot(series.x, series.y[0], color=look.colour, linewidth=1.6, zorder=3, **style)[0]


def _intervals(axes: Axes, series: Series, look: _Look, shift: float, is_joined: bool) -> Line2D:
    x, (estimate, low, high), is_dense = series.x + shift, series.y, len(series.x) > 40
    bars: Style = {"ecolor": "black", "elinewidth": 0.5 if is_dense else 1.1, "capsize": 0 if is_dense else 2.5}
    axes.errorbar(x, estimate, [estimate - low, high - estimate], fmt="none", zorder=3, **bars)
    style: Style = {
        "marker": look.marker,
        "markersize": 2.5 if is_dense else 5,
        "markeredgewidth": 0 if is_dense else 0.6,
    }
    dashes = look.dashes if is_joined else "none"
    return axes.plot(x, estimate, color=look.colour, linestyle=dashes, markeredgecolor="black", zorder=4, **style)[0]


def _event_guides(axes: Axes, panel: Panel) -> None:
    axes.axhline(0, color=_GUIDE, linewidth=0.8, zorder=0)
    if panel.reference is not None:
        axes.axvline(panel.reference, color=_GUIDE, linewidth=0.8, linestyle=":", zorder=0)
        axes.plot(panel.reference, 0, "o", markersize=5, color="white", markeredgecolor="black", zorder=5)


def _legend(axes: Axes, handles: list[Line2D], names: list[str], title: str, subject: str, width: float) -> None:
    """Above the panel, where it can cover no point."""
    columns = max(1, int((15 * width - 6) / (max(map(len, names)) + 7)))
    heading = "\n".join(short(text, int(14 * width)) for text in (title, subject) if text)
    place: Style = {"loc": "lower left", "bbox_to_anchor": (0, 1), "alignment": "left", "borderaxespad": 0.2}
    spacing: Style = {
        "handlelength": 2.6,
        "columnspacing": 1,
        "handletextpad": 0.4,
        "borderpad": 0,
        "labelspacing": 0.3,
    }
    axes.legend(handles, names, title=heading, ncols=columns, frameon=False, fontsize=8, **place, **spacing)

"""The figures of `diagnose`, drawn by matplotlib."""

import base64
import math
from collections.abc import Iterator, Mapping

import numpy as np

from lmcli.analysis.diagnose.plot_data import PlotData
from lmcli.core.types import Floats, Ints
from lmcli.render import escape
from lmcli.render.drawing import Style, jitter, new_sheet, saved, short
from lmcli.render.plain_matplotlib import Axes

_POINTS, _TREND, _GUIDE = "#2b6a99", "#c8442c", "#888888"
_MOST_TICKS = 12


def draw(groups: Mapping[str, PlotData], format: str) -> bytes:
    """One sheet, with the panels of each named group."""
    shapes = [
        _grid(4 + len(each.covariates) + len(each.factors) + len(each.added_variables)) for each in groups.values()
    ]
    heights = [3 * rows + 0.6 for rows, _ in shapes]
    with new_sheet(3.7 * max(columns for _, columns in shapes), sum(heights)) as sheet:
        parts = sheet.subfigures(len(groups), 1, squeeze=False, height_ratios=heights)[:, 0]
        for part, shape, (name, pictures) in zip(parts, shapes, groups.items()):
            title = "   ".join(short(text, 90) for text in (name, pictures.title) if text)
            part.suptitle(title + f"\n{pictures.note}" * bool(pictures.note), fontsize=11)
            _panels((part.add_subplot(*shape, at + 1) for at in range(math.prod(shape))), pictures)
        return saved(sheet, format, dpi=110)


def as_image_tag(pictures: PlotData) -> str:
    data = base64.b64encode(draw({"": pictures}, "png")).decode()
    return f'<img alt="Residual plots for {escape.html(pictures.title)}" src="data:image/png;base64,{data}">\n'


def _grid(panels: int) -> tuple[int, int]:
    columns = 2 if panels == 4 else 3
    return math.ceil(panels / columns), columns


def _panels(axes: Iterator[Axes], pictures: PlotData) -> None:
    studentized, errors = pictures.studentized, pictures.measures.weighted_residuals
    residual = "Weighted residual" if pictures.is_weighted else "Residual"
    outlying = pictures.largest(np.abs(studentized))

    def against(title: str, x_name: str, x: Floats, y_name: str, y: Floats, trend: bool = True) -> Axes:
        panel = _scatter(next(axes), title, x_name, x, y_name, y)
        if y is errors:
            panel.axhline(0, color=_GUIDE, linewidth=0.8)
        if trend:
            panel.plot(*pictures.trend(x, y), color=_TREND, linewidth=1.4)
        _label(panel, [(pictures.names[row], x[row], y[row]) for row in outlying])
        return panel

    against("Residuals against fitted", "Fitted value", pictures.fitted, residual, errors)
    _quantiles(next(axes), pictures, outlying)
    against("Scale-location", "Fitted value", pictures.fitted, "√|studentized residual|", np.sqrt(np.abs(studentized)))
    if pictures.measures.scale.has_leverage:
        _leverage(next(axes), pictures)
    for name, values in pictures.covariates.items():
        against(f"Residuals against {short(name, 24)}", name, values, residual, errors)
    for name, (levels, labels) in pictures.factors.items():
        position = {level: at for at, level in enumerate(levels)}
        x = np.array([position[label] for label in labels]) + 0.4 * jitter(len(labels))
        panel = against(f"Residuals by {short(name, 24)}", name, x, residual, errors, trend=False)
        ticks = range(0, len(levels), math.ceil(len(levels) / _MOST_TICKS))
        panel.set_xticks(ticks, [short(levels[at], 12) for at in ticks], rotation=45 if len(levels) > 4 else 0)
    for added in pictures.added_variables:
        names = (f"{short(name, 24)}, given the others" for name in (added.name, pictures.response))
        panel = _scatter(
            next(axes), f"Added variable: {short(added.name, 24)}", next(names), added.x, next(names), added.y
        )
        ends = np.array([added.x.min(), added.x.max()])
        panel.plot(ends, added.slope * ends, color=_TREND, linewidth=1.4)
        pulls = pictures.largest(np.abs(added.x * errors))
        _label(panel, [(pictures.names[row], added.x[row], added.y[row]) for row in pulls])


def _scatter(panel: Axes, title: str, x_name: str, x: Floats, y_name: str, y: Floats) -> Axes:
    is_crowded = len(x) > 1000
    style: Style = {
        "markersize": 2.2 if is_crowded else 4,
        "alpha": 0.35 if is_crowded else 0.65,
        "rasterized": is_crowded,
    }
    panel.plot(x, y, "o", color=_POINTS, markeredgewidth=0, **style)
    panel.set(title=title, xlabel=short(x_name, 40), ylabel=y_name)
    panel.locator_params(axis="x", nbins=5)
    return panel


def _quantiles(panel: Axes, pictures: PlotData, outlying: Ints) -> None:
    x, y = pictures.quantiles
    panel.fill_between(x, *pictures.band, color=_GUIDE, alpha=0.2, linewidth=0)
    panel.plot(x, x, color=_GUIDE, linewidth=0.8)
    _scatter(panel, "Normal Q-Q, with 95% band", "Normal quantile", x, "Studentized residual", y)
    ranks = {row: rank for rank, row in enumerate(pictures.order)}
    _label(panel, [(pictures.names[row], x[ranks[row]], y[ranks[row]]) for row in outlying if row in ranks])


def _leverage(panel: Axes, pictures: PlotData) -> None:
    measures = pictures.measures
    x, y = measures.equivalent_leverage, np.nan_to_num(pictures.studentized)
    _scatter(panel, "Residuals against leverage", "Leverage", x, "Studentized residual", y)
    panel.axhline(0, color=_GUIDE, linewidth=0.8)
    right, top = 1.08 * x.max() or 1, 1.15 * max(np.abs(y).max(), 2)
    panel.set(xlim=(0, right), ylim=(-top, top))
    leverage = np.linspace(right / 200, min(right, 1), 200)
    for distance, dashes in ((0.5, ":"), (1, "--")):
        contour = pictures.cook_contour(distance, leverage)
        if (contour < top).any():
            panel.plot(leverage, contour, dashes, color=_TREND, linewidth=1, label=f"Cook's distance {distance}")
            panel.plot(leverage, -contour, dashes, color=_TREND, linewidth=1)
            # The legend gets a strip of its own, below every point.
            panel.set_ylim(-1.2 * top, top)
            panel.legend(fontsize=7, edgecolor="none", framealpha=1, loc="lower left", ncols=2, borderaxespad=0.2)
    _label(
        panel,
        [
            (pictures.names[row], x[row], y[row])
            for row in pictures.largest(np.where(x == 1, np.inf, measures.cooks_distance))
        ],
    )


def _label(panel: Axes, points: list[tuple[str, float, float]]) -> None:
    """A label points into the panel, and gives way to an earlier one that it would cover."""
    (left, right), (bottom, top) = panel.get_xlim(), panel.get_ylim()
    taken: list[tuple[float, float, float]] = []
    for name, x, y in points:
        name, across, up = short(name, 20), (x - left) / (right - left), (y - bottom) / (top - bottom)
        leftward, length = across > 0.5, 0.03 + 0.022 * len(name)
        start, end = (across - length, across) if leftward else (across, across + length)
        if math.isnan(up) or any(start < b and a < end and abs(up - c) < 0.05 for a, b, c in taken):
            continue
        taken.append((start, end, up))
        side: Style = {"xytext": (-4, 0), "ha": "right"} if leftward else {"xytext": (4, 0), "ha": "left"}
        panel.annotate(name, (x, y), textcoords="offset points", va="center", fontsize=8, in_layout=False, **side)

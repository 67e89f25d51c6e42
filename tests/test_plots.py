"""The figures of `fit` and `anova`: the numbers that are drawn, and the files."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from helpers import DATA, PENGUINS, SAMPLES, answer, close, codes, column, lmcli, numbers, table

from lmcli.render import result_figures

RANDOM = np.random.default_rng(3)
UNIT, PERIOD = np.divmod(np.arange(120), 5)
PANEL = table(
    unit=UNIT, period=PERIOD - 2, treated=UNIT % 2, y=RANDOM.normal(size=120) + UNIT % 2 * PERIOD.clip(1) + UNIT / 9
)


def drawn(*words, **settings):
    """The result, and the plot of its first group."""
    with patch("lmcli.cli.plotting.draw", return_value=b"") as draw:
        result = answer(*words, "--plot p.png", **settings)
    return result, next(iter(draw.call_args.args[0].values()))


def predicted(*options, **columns):
    rows = lmcli("predict m.json", *options, stdin=table(**columns)).rows
    return np.array([numbers(rows, name) for name in ("fitted", "conf_low", "conf_high")])


def data(path, *names):
    read = np.genfromtxt(path, delimiter=",", names=True)
    return np.array([read[name] for name in names])


def test_one_covariate_gives_the_data_and_the_curve():
    _, plot = drawn("fit", DATA, "-y y -x poly(a,2) log(a) --se hc1 --save m.json")
    ((series,),) = (panel.series for panel in plot.panels)
    assert series.points == close(data(DATA, "a", "y"))
    assert series.y == close(predicted(a=series.x))
    assert (series.x[0], series.x[-1]) == (series.points[0].min(), series.points[0].max())
    assert not plot.shows_partial_residuals


def test_partial_residuals_hold_the_other_covariates_at_their_means():
    result, plot = drawn("fit", DATA, "-y y -x a b")
    (a, b, y), slope = data(DATA, "a", "b", "y"), result["coefficients"][2]["estimate"]
    assert plot.panels[0].series[0].points == close(np.array([a, y - slope * (b - b.mean())]))
    assert ([panel.x_name for panel in plot.panels], plot.shows_partial_residuals) == (["a", "b"], True)


def test_an_interaction_has_a_line_for_each_level():
    _, plot = drawn("fit", PENGUINS, "-y mass -x species*flipper*sex --save m.json")
    assert [panel.title for panel in plot.panels] == ["sex = female", "sex = male"]
    for panel in plot.panels:
        assert [series.name for series in panel.series] == ["Adelie", "Chinstrap", "Gentoo"]
        for series in panel.series:
            held = {"species": [series.name] * len(series.x), "sex": [panel.title[6:]] * len(series.x)}
            assert series.y == close(predicted(flipper=series.x, **held))


def test_a_ratio_of_columns_is_its_own_axis():
    _, plot = drawn("fit", DATA, "-f 'y ~ I(b/a)'")
    a, b, y = data(DATA, "a", "b", "y")
    assert plot.panels[0].series[0].points == close(np.array([b / a, y]))


def test_aliased_terms_have_no_panel():
    _, plot = drawn("fit -y y -x period unit twice", stdin=table(y=UNIT % 7, period=PERIOD, unit=UNIT, twice=2 * UNIT))
    assert [panel.x_name for panel in plot.panels] == ["period"]


def test_an_empty_cell_elsewhere_leaves_a_slope_to_draw():
    result, plot = drawn("fit", PENGUINS, "-y mass -x flipper species*island")
    (series,), slope = plot.panels[0].series, result["coefficients"][1]
    steps = series.x - series.points[0].mean()
    assert plot.panels[0].y_name == "Effect on mass"
    assert series.y[0] == close(slope["estimate"] * steps)
    assert series.y[2, -1] == close(slope["conf_high"] * steps[-1])


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        ("treated*factor(period)", -1),
        ("factor(period) treated:factor(period)", None),
        ("treated:factor(period) --absorb unit period", -1),
        ("I(unit>9):factor(period) --absorb unit period", -1),
    ],
)
def test_an_event_study_shows_the_coefficients(model, reference):
    result, plot = drawn("fit -y y --ref period=-1 --cluster unit -x", model, stdin=PANEL)
    (panel,) = plot.panels
    own = [each for each in result["coefficients"] if ":" in each["term"] and each["estimate"] is not None]
    shown = panel.series[0].y[:, panel.series[0].x != reference]
    assert (panel.is_event_study, panel.reference) == (True, reference)
    assert shown == close(np.array([column(own, key) for key in ("estimate", "conf_low", "conf_high")]))


def test_slopes_that_can_be_estimated_are_no_event_study():
    _, plot = drawn("fit", SAMPLES / "counties.csv", "-y sales -x price*factor(year) --absorb county")
    assert [(panel.x_name, panel.legend) for panel in plot.panels] == [("price", "year")]


def test_absorbed_effects_are_taken_off_the_points():
    model = ("fit", SAMPLES / "counties.csv", "-y sales -x price income")
    (_, within), (_, dummies) = drawn(*model, "--absorb county"), drawn(*model, "county")
    ours, theirs = (plot.panels[0].series[0] for plot in (within, dummies))
    (x, y), level = theirs.points, np.interp(theirs.points[0].mean(), theirs.x, theirs.y[0])
    assert ours.points == close(np.array([x, y - level]), floor=1e-9)
    assert ours.y[0] == close(theirs.y[0] - level)


@pytest.mark.parametrize(
    "model",
    [
        "counties.csv -y sales -x 1 --iv 'price ~ tax'",
        "counties.csv -y sales -x ns(price,3) --correlation ar1 --time year --unit county",
        "counties.csv -f 'sales ~ scale(price) + (1 | county)'",
    ],
)
def test_each_estimator_gives_the_data_and_its_own_curve(model):
    name, options = model.split(" ", 1)
    _, plot = drawn("fit", SAMPLES / name, options, "--save m.json")
    (series,) = plot.panels[0].series
    assert series.points == close(data(SAMPLES / name, "price", "sales"))
    assert series.y == close(predicted("--population" * ("|" in model), price=series.x))


def test_dates_are_drawn_as_dates():
    days = np.datetime64("2020-01-01") + np.timedelta64(12, "D") * np.arange(120)
    answer("fit -y y --plot p.svg", stdin=table(day=days.astype(str), y=RANDOM.normal(size=120)))
    assert all(f"<!-- {year} -->" in Path("p.svg").read_text() for year in (2021, 2022, 2023))


def test_anova_draws_its_means_over_the_data():
    result, plot = drawn("anova", SAMPLES / "warpbreaks.csv", "-y breaks -x wool*tension --means 'wool | tension'")
    (panel,) = plot.panels
    for series in panel.series:
        means = [each for each in result["means"] if each["level"] == series.name]
        assert panel.levels == column(means, "within")
        assert series.y == close(np.array([column(means, key) for key in ("estimate", "conf_low", "conf_high")]))
        assert [series.points[1, series.points[0] == at].mean() for at in series.x] == close(series.y[0].tolist())


def test_large_data_is_sampled_alike_in_any_blocks():
    large = table(x=RANDOM.normal(size=9000), y=RANDOM.normal(size=9000))
    plots = [drawn("fit -y y", stdin=large, block_bytes=size)[1] for size in (None, 30_000)]
    assert (plots[0].rows, 1800 < plots[0].sampled < 2200) == (9000, True)
    assert plots[0].panels[0].series[0].points == close(plots[1].panels[0].series[0].points)


def test_panels_beyond_the_limit_are_warned_of():
    result, plot = drawn("fit -y y", stdin=table(**dict(zip("yabcdefghijklm", RANDOM.normal(size=(14, 30))))))
    assert (len(plot.panels), codes(result)) == (12, ["too_many_figures"])


def test_every_kind_of_panel_is_labelled_with_its_legend_clear_of_the_points():
    sheets, save = [], result_figures.saved
    with patch.object(
        result_figures, "saved", lambda sheet, *rest, **_: sheets.append(sheet) or save(sheet, *rest, 50)
    ):
        answer("fit", PENGUINS, "-y mass -x log(flipper)*species sex*island --plot p.svg")
        answer("fit -y y -x treated*factor(period) --plot p.pdf", stdin=PANEL)
    assert (Path("p.svg").read_bytes()[:5], Path("p.pdf").read_bytes()[:5]) == (b"<?xml", b"%PDF-")
    panels = [axes for sheet in sheets for axes in sheet.axes]
    assert [axes.get_xlabel() for axes in panels] == ["flipper", "island", "period (reference: -2)"]
    for axes in panels[:2]:
        assert axes.get_legend().get_window_extent().y0 >= axes.get_window_extent().y1


def test_a_model_with_no_term_has_no_figure():
    result = lmcli("fit", DATA, "-f 'y ~ 1' --plot p.png")
    assert (result.status, "no term to draw" in result.err, Path("p.png").exists()) == (1, True, False)


@pytest.mark.parametrize("ends", [(0.08, 0.13), (172, 231), (2.2, 19), (1.1, 40), (1.1, 900)])
def test_a_log_axis_has_several_labels_whatever_its_range(ends):
    x = np.geomspace(*ends, 20)
    with patch.object(result_figures, "saved", return_value=b"") as saved:
        answer("fit -y y -x log(x) --plot p.png", stdin=table(x=x, y=np.sin(np.arange(20))))
    (axes,) = saved.call_args.args[0].axes
    low, high = axes.get_xlim()
    assert axes.get_xscale() == "log" and 3 <= sum(low <= tick <= high for tick in axes.get_xticks()) <= 7

"""What the figures and the page of `diagnose` show."""

import re
from pathlib import Path

import numpy as np
import pytest
from helpers import CRIME, DATA, answer, close, lmcli

from lmcli.analysis.diagnose.diagnosing import diagnose
from lmcli.analysis.diagnose.plot_data import PlotData
from lmcli.core.smoother import smoothed
from lmcli.data.source import Source
from lmcli.design.study import Study
from lmcli.formula.spec import ModelSpec, ModelText, Roles


def pictures_of(path, formula, **roles):
    with Study.of(Source((str(path),)), ModelSpec((ModelText(formula),), roles=Roles(**roles))) as study:
        return PlotData(diagnose(study, 5, False).done[()])


def test_studentized_residuals_and_contours_are_those_of_the_text():
    pictures = pictures_of(CRIME, "murder ~ poverty + urban")
    worst = answer("diagnose", CRIME, "-y murder -x poverty urban")["influential"][0]
    assert pictures.quantiles[1][-1] == close(worst["studentized_external"])
    contour = pictures.cook_contour(worst["cooks_distance"], np.array([worst["leverage"]]))
    assert contour[0] == close(worst["studentized_external"])


def test_an_added_variable_plot_has_the_coefficient_and_the_residuals_of_the_fit():
    pictures = pictures_of(DATA, "y ~ a + b*group + c", weights="w")
    fit = answer("fit", DATA, "-f 'y ~ a + b*group + c' --weights w")
    estimates = {each["term"]: each["estimate"] for each in fit["coefficients"]}
    assert {each.name: each.slope for each in pictures.added_variables} == close({key: estimates[key] for key in "ac"})
    for each in pictures.added_variables:
        assert each.y - each.slope * each.x == close(pictures.measures.weighted_residuals, floor=1e-9)


@pytest.mark.parametrize("x", [np.random.default_rng(0).normal(size=200), np.repeat([0.0, 1, 2], 20)])
def test_the_trend_spans_the_data_and_keeps_to_a_line(x):
    grid, trend = smoothed(x, 3 * x, x.min(), x.max())
    assert [grid[0], grid[-1]] == [x.min(), x.max()]
    assert trend == pytest.approx(3 * grid, abs=0.15)


def test_the_page_leads_with_the_verdict():
    assert lmcli("diagnose", DATA, "-y y -x a b --report r.html").status == 0
    assert re.search(r'</h1>\n<p class="(pass|warn|fail)">', Path("r.html").read_text())

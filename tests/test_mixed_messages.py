"""What mixed models and generalized least squares say: refusals, warnings, and how the groupings were read."""

import numpy as np
import pytest
from helpers import FIXTURES, SAMPLES, answer, assert_same, codes, column, lmcli, table
from scipy import stats

GROWTH, VISITS = SAMPLES / "growth.csv", FIXTURES / "visits.csv"
NOISE = np.random.default_rng(5).normal(size=(3, 60))
ROWS = np.arange(60)
DATA = table(
    y=NOISE[0] + NOISE[1][ROWS // 6] * 2,
    x=NOISE[2],
    g=ROWS // 6,
    twin=ROWS // 6 + 100,
    t=ROWS % 6,
    late=ROWS % 6 + ROWS // 30,
    row=ROWS,
    one=["a"] * 60,
    flat=NOISE[1][ROWS // 6],
    part=3 * NOISE[1][ROWS // 6] + NOISE[0] * (ROWS % 6 > 1),
    lone=["a"] * 59 + ["b"],
)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("-f 'y ~ x + (1 | row)'", "'row' has one row to each level"),
        ("-f 'y ~ x + (1 | one)'", "'one' has only one level"),
        ("-f 'flat ~ x + (1 | g)'", "no residual variance"),
        ("-f 'flat ~ factor(g) + (1 | t)'", "no residual variance"),
        ("-f 'y ~ factor(g) + (1 | g)'", "cannot identify (1 | g)"),
        ("-f 'y ~ x + (1 | g) + (1 | twin)'", "cannot tell (1 | g) from (1 | twin)"),
        ("-f 'y ~ x + (x + I(2*x) | g)'", "I(2 * x) is zero or depends"),
        (
            "-f 'y ~ x + (1 | g)' --correlation exchangeable --unit g",
            "cannot tell exchangeable correlation from (1 | g)",
        ),
        ("-y y -x x --correlation unstructured --time late --unit g", "no unit has both late '0' and '6'"),
        ("-y y -x x --correlation unstructured --time row --unit g", "past the limit of 20 times"),
        ("-y y -x x --correlation ar1 --unit row", "no unit has two rows"),
        ("-y y -x x --correlation ar1 --random g", "line 8: g changes within a unit"),
        ("-y y -x x --variance t", "line 2: t is 0"),
        ("-y y -x x --variance lone", "lone 'b' has one row"),
        ("-f 'part ~ (1 | g)' --variance 'factor(t)'", "the residual SD of t '"),
        ("-y y -x x --variance one", "only one level"),
    ],
)
def test_what_the_data_cannot_identify(options, said):
    result = lmcli("fit", options, stdin=DATA)
    assert (result.status, result.out) == (1, "")
    assert said in result.err


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("select -f 'y ~ x + (1 | g)'", "lmcli compare"),
        ("select -y y -x x --variance x", "lmcli compare"),
        ("fit -y y -x x --absorb g --correlation ar1", "--correlation does not work with absorbed terms"),
        ("fit -f 'y ~ x * (1 | g)'", "can only be added"),
        ("fit -y y -x x --random g --se hc3", "--se does not work with random effects"),
        ("anova -y y -x x --variance x --cluster g", "--cluster does not work with --variance"),
        ("fit -y y -x x --correlation ar1 --method ols", "--method reml"),
        ("fit -y y -x x --correlation exchangeable", "--unit"),
        ("fit -y y -x x --correlation unstructured --unit g", "--time"),
        ("fit -y y -x x --variance x:t", "takes one column"),
        ("fit -f 'y ~ (1 | log(x))'", "not a grouping"),
        ("fit -f 'y ~ (0 | g)'", "nothing that could vary"),
    ],
)
def test_wrong_usage(words, said):
    result = lmcli(words, stdin=DATA)
    assert result.status == 2
    assert said in result.err


def test_too_many_crossed_levels_are_refused():
    rows = np.arange(11_000)
    result = lmcli("fit -y y --random a b", stdin=table(y=np.sin(rows), a=rows // 2, b=rows % 5_001))
    assert "5,001 effects of 'b' are crossed with 'a', past the limit of 5,000" in result.err


def test_they_are_refused_before_the_rest_is_read(monkeypatch):
    monkeypatch.setattr("lmcli.limits.CROSSED_EFFECTS", 20)
    rows = np.arange(3000)
    data = table(y=np.sin(rows), a=rows // 2, b=rows // 3) + b"oops,1,1\n"
    result = lmcli("fit -y y --random a b", stdin=data, block_bytes=1000)
    assert "effects of 'b' are crossed with as many of 'a', past the limit of 20" in result.err


@pytest.mark.parametrize("options", ["--random a outer", "--random a few", "--random a b --by part"])
def test_many_levels_that_are_within_the_limit_are_not(options, monkeypatch):
    monkeypatch.setattr("lmcli.limits.CROSSED_EFFECTS", 20)
    rows, e = np.arange(120), np.random.default_rng(1).normal(size=120)
    data = table(y=e, a=rows // 2, b=rows // 3, outer=rows // 4, few=rows % 20, part=rows // 60)
    assert "limit" not in (result := lmcli("fit -y y", options, stdin=data, block_bytes=300)).err
    assert result.status == 0


@pytest.mark.parametrize(
    ("formula", "simpler"),
    [("y ~ x + (1 | g) + (1 | t)", "y ~ x + (1 | g)"), ("y ~ (x | g)", "y ~ (1 | g)"), ("y ~ (x || g)", "y ~ (1 | g)")],
)
def test_a_singular_fit_names_a_simpler_model_that_is_not(formula, simpler):
    # Every level of t has the same mean, and every level of g the same slope.
    x = np.tile([-1, 1, 0, 0, -2, 2], 10)
    e = NOISE[0].reshape(10, 6) - NOISE[0].reshape(10, 6).mean(axis=0)
    e -= np.outer(e @ x[:6] / 10, x[:6])
    data = table(y=e.ravel() + 2 * NOISE[1][ROWS // 6], x=x, g=ROWS // 6, t=ROWS % 6)
    (warning,) = answer("fit -f", [formula], stdin=data)["warnings"]
    assert (warning["code"], warning["message"].split("such as ")[1]) == ("singular_fit", simpler)
    assert not answer("fit -f", [simpler], stdin=data)["summary"]["singular"]


def test_the_screen_says_how_groupings_were_read():
    said = " ".join(lmcli("fit", VISITS, "-y y -x x --random site patient rater").out.split())
    assert "patient: 48 levels, nested in site; rater: 7 levels, crossed with patient" in said


def test_labels_that_recur_are_pointed_out():
    data = table(y=NOISE[0] + NOISE[1][ROWS // 4], school=ROWS // 12, room=ROWS // 4 % 3)
    assert "write (1 | school/room)" in " ".join(lmcli("fit -y y --random room school", stdin=data).out.split())
    nested = lmcli("fit -f 'y ~ (1 | school/room)'", stdin=data).out
    assert "school:room: 15 levels, nested in school" in nested
    assert "recur" not in nested


@pytest.mark.parametrize("options", ["'(age | child)'", "--correlation ar1 --time age --unit child --variance age"])
def test_each_group_is_fitted_as_if_alone(options):
    header, *lines = GROWTH.read_bytes().splitlines(keepends=True)
    grouped = lmcli("fit", GROWTH, "--by sex -y distance -x age", options, "--format csv", block_bytes=500).rows
    alone = lmcli("fit -y distance -x age", options, "--format csv", stdin=header + b"".join(lines[:64])).rows
    for key in ("estimate", "std_error", "df"):
        assert_same(list(map(float, column(grouped[2:], key))), list(map(float, column(alone, key))), 5)


def test_known_new_and_missing_levels():
    assert lmcli("fit", VISITS, "-f 'y ~ x + (1 | site/patient)' --save m.json").status == 0
    result = answer("predict m.json", stdin=b"x,site,patient\n5,s1,1\n5,s1,99\n5,s9,1\n5,,1\n")
    assert column(result["rows"], "status") == ["ok", "new_level", "new_level", "missing"]
    assert codes(result) == ["missing", "new_level"]
    (population,) = answer("predict m.json --population", stdin=b"x\n5\n")["rows"]
    modes = answer("fit", VISITS, "-f 'y ~ x + (1 | site/patient)' --table random_effects")["random_effects"]
    site, patient = (next(each["estimate"] for each in modes if each["level"] == name) for name in ("s1", "s1:1"))
    assert_same(
        column(result["rows"][:3], "fitted"), [population["fitted"] + each for each in (site + patient, site, 0)]
    )
    assert_same(result["rows"][2]["pred_high"], population["pred_high"])


def test_models_whose_random_terms_differ_are_not_nested():
    result = answer("compare", VISITS, "-y y -m x '(1 | site)' -m x week '(1 | rater)' -m week x '(1 | rater)'")
    assert column(result["tests"], "relation") == ["not_nested", "same"]


def test_a_model_with_no_fixed_terms_has_intervals():
    result = answer("fit -f 'y ~ 0 + (1 | g)' --save m.json", stdin=DATA)
    (row,) = answer("predict m.json", stdin=b"g\n99\n")["rows"]
    variance = result["summary"]["sigma"] ** 2 + result["variance_components"][0]["variance"]
    assert_same([row["fitted"], row["pred_high"]], [0.0, stats.t.ppf(0.975, 60) * variance**0.5])


def test_a_wandering_series_is_told_what_fits():
    walk = table(y=np.random.default_rng(0).normal(size=100).cumsum().cumsum(), t=np.arange(100))
    model = "fit -x t --time t --correlation ar1"
    assert "diff() or add --method ml" in lmcli(model, "-y y", stdin=walk).err
    assert lmcli(model, "-y y --method ml", stdin=walk).status == 0
    assert lmcli(model, "-y diff(diff(y))", stdin=walk).status == 0

"""ns, scale and center learn from the rows used. Their numbers are compared with R's in test_against_r.py."""

import json
from pathlib import Path

import pytest
from helpers import PENGUINS, SAMPLES, answer, assert_same, by_group, close, codes, column, lmcli, numbers, table

MODEL = "-f 'mass ~ ns(flipper, 3) + scale(bill_depth):center(bill_length)'"


def test_each_group_learns_its_own():
    groups = by_group("fit", PENGUINS, MODEL, "--by species --save all.json", block_bytes=900)
    alone = answer("fit", PENGUINS, MODEL, """--where 'species == "Gentoo"' --save one.json""")
    assert_same(groups[2]["coefficients"], alone["coefficients"])
    row = table(species=["Gentoo"], flipper=[200], bill_depth=[15], bill_length=[40])
    fitted = [numbers(lmcli("predict", name, stdin=row).rows, "fitted") for name in ("all.json", "one.json")]
    assert fitted[0] == close(fitted[1])


@pytest.mark.parametrize("block_bytes", [None, 300])
def test_knots_are_exact_quantiles(block_bytes):
    # R: quantile(penguins$bill_length, 0:4/4, na.rm = TRUE)
    lmcli("fit", PENGUINS, "-y mass -x 'ns(bill_length, 4)' --save m.json", block_bytes=block_bytes)
    (model,) = json.loads(Path("m.json").read_text())["models"]
    assert model["learned"] == {"ns(bill_length, 4)": close([32.1, 39.225, 44.45, 48.5, 59.6], 14)}


def test_a_spline_has_the_columns_of_r_where_rounding_could_turn_them():
    # R: coef(lm(mass ~ ns(bill_length, 3), penguins))
    result = answer("fit", PENGUINS, "-y mass -x 'ns(bill_length, 3)'")
    assert column(result["coefficients"], "estimate") == close([3117.9990616, 1656.2482422, 2193.8979984, 1180.1631246])


def test_a_spline_goes_on_straight_beyond_the_data():
    # R: predict(lm(employed ~ ns(year, 4), longley), data.frame(year = c(1930, 1955.5, 1980)))
    lmcli("fit", SAMPLES / "longley.csv", "-y employed -x 'ns(year, 4)' --save m.json")
    rows = lmcli("predict m.json", stdin=table(year=[1930, 1955.5, 1980])).rows
    assert numbers(rows, "fitted") == close([53722.39011627, 66521.08032534, 82392.47374053])


def test_marginal_means_do_not_depend_on_scaling():
    plain, scaled = (
        answer("anova", PENGUINS, f"-f 'mass ~ sex*{term}' --means sex --at flipper=210")["means"]
        for term in ("flipper", "scale(flipper)")
    )
    assert_same(scaled, plain)


def test_select_moves_a_spline_as_one_term():
    result = answer("select", PENGUINS, "-y mass -x 'ns(flipper, 3)' 'ns(year, 2)' --criterion bic")
    assert column(result["coefficients"], "term")[1:4] == [f"ns(flipper, 3)[{at}]" for at in (1, 2, 3)]


@pytest.mark.parametrize("term", ["scale(x)", "ns(x, 3)"])
def test_a_constant_is_aliased(term):
    assert "aliased" in codes(answer("fit -y y -x", [term], stdin=table(y=[1, 4, 2, 7, 3], x=[0.1] * 5)))

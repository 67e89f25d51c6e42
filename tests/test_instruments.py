"""Two-stage least squares at its edges. test_panels_against_r.py has the ordinary cases."""

import numpy as np
import pytest
from exact import least_squares, powers
from helpers import SAMPLES, answer, assert_same, close, codes, column, lmcli, table

COUNTIES = SAMPLES / "counties.csv"


def weak(seed, strength, invalid=0.0):
    z1, z2, v, e = np.random.default_rng(seed).normal(size=(4, 200))
    x = strength * (z1 + z2) + v
    return {"y": x + 3 * v + e + invalid * (z1 - z2), "x": x, "z1": z1, "z2": z2}


def p_value_at(slope, data, errors):
    """Anderson and Rubin's test, as a plain regression."""
    rows = table(**data | {"y": data["y"] - slope * data["x"]})
    return answer("fit -y y -x z1 z2", errors, stdin=rows)["summary"]["f_p_value"]


@pytest.mark.parametrize("errors", ["", "--se hc1"])
@pytest.mark.parametrize(
    ("data", "shape"),
    [(weak(2, 0.5), "interval"), (weak(2, 0.05), "two_rays"), (weak(2, 0), "unbounded"), (weak(1, 1, 3), "empty")],
)
def test_the_anderson_rubin_set_holds_the_slopes_that_its_test_accepts(data, shape, errors):
    result = answer("fit -y y -x 1 --iv 'x ~ z1 + z2' --level 0.9", errors, stdin=table(**data))
    low, high, found = result["anderson_rubin"].values()
    assert (found, "weak_instruments" in codes(result)) == (shape, shape in ("two_rays", "unbounded"))
    if shape in ("interval", "two_rays"):
        assert [p_value_at(end, data, errors) for end in (low, high)] == close([0.1, 0.1], 8)
        assert (p_value_at((low + high) / 2, data, errors) > 0.1) == (shape == "interval")
    else:
        assert (low, high) == (None, None)
        assert {p_value_at(slope, data, errors) > 0.1 for slope in (-99, 1, 4, 99)} == {shape == "unbounded"}


@pytest.mark.parametrize("large", [False, True])
def test_digits_beside_raw_powers_of_years(large):
    data, year = weak(2, 1), 2000 + np.arange(200) % 20
    exogenous = powers(year.tolist(), 3)
    # With one instrument, the slope is the ratio of its effects on y and on x.
    on_y, on_x = (least_squares([data["z1"], *exogenous], data[name])[0] for name in "yx")
    slope = on_y[0] / on_x[0]
    expected = [*(a - slope * b for a, b in zip(on_y[1:], on_x[1:])), slope]
    result = answer("fit -y y -x 'poly(t, 3)' --iv 'x ~ z1'", stdin=table(**data, t=year), large=large)
    assert column(result["coefficients"], "estimate") == close(expected, 11)


@pytest.mark.parametrize("large", [False, True])
def test_aliased_columns_and_instruments_change_nothing_else(large):
    words = "fit", COUNTIES, "-y sales --se hc1 -x income"
    plain = answer(*words, "--iv 'price ~ tax + freight'")
    more = answer(*words, "--iv 'price + I(income + 1) ~ tax + freight + I(tax - freight)'", large=large)
    for name in ("first_stage", "instrument_tests", "anderson_rubin"):
        assert_same(more[name], plain[name])
    assert_same(more["coefficients"][2], plain["coefficients"][2])
    assert (more["coefficients"][3]["estimate"], codes(more)) == (None, ["aliased"])


def test_a_column_that_its_instruments_give_exactly():
    result = answer("fit", COUNTIES, "-y sales -x income --iv 'price ~ I(2 * price)' --se hc1")
    assert_same(result["coefficients"], answer("fit", COUNTIES, "-y sales -x income price --se hc1")["coefficients"])
    assert column(result["instrument_tests"], "p_value") == [None, None]


def test_the_formula_that_is_shown_gives_the_same_fit():
    result = answer("fit", COUNTIES, "-y sales -x income --absorb county state:year --iv 'price ~ tax'")
    assert answer("fit", COUNTIES, ["-f", result["summary"]["formula"]]) == result


def test_a_dot_leaves_out_absorbed_terms_and_instruments():
    result = answer("fit", COUNTIES, "-y sales --absorb county year --iv 'price ~ tax + freight' --cluster state")
    assert column(result["coefficients"], "term") == ["treated", "income", "population", "price"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("fit -x 1 --iv 'price + income ~ tax'", 1, "too few instruments: 1 for 2"),
        ("fit -x 1 --iv 'price ~ population' --absorb county", 1, "the other terms span population"),
        ("fit -x tax --iv 'price ~ tax'", 2, "also a term"),
        ("fit -x 1 --iv 'price ~ price + tax'", 2, "its own instrument"),
        ("fit -x 1 --iv price", 2, "instrumented terms ~ instruments"),
        ("fit -x 1 --iv 'price ~ 1'", 2, "must name terms"),
        ("fit -x 1 --iv 'price ~ tax' --method ml", 2, "Leave out --method"),
        ("fit -x 1 --iv 'price ~ tax' --random county", 2, "--absorb"),
        ("compare -m 1 -m income --iv 'price ~ tax'", 2, "lmcli table"),
        ("anova -x income --iv 'price ~ tax'", 2, "--test"),
        ("diagnose -x income --iv 'price ~ tax'", 2, "first stage"),
        ("select -x income --iv 'price ~ tax'", 2, "lmcli fit"),
    ],
)
def test_refusals(words, status, message):
    result = lmcli(words, "-y sales", COUNTIES)
    assert (result.status, message in result.err) == (status, True), result.err


def test_an_instrument_that_is_unrelated_to_the_last_digit():
    data = table(y=[1, 3, 2, 7, 4, 4, 9, 1], x=[0, 0, 1, 1] * 2, z=[0, 1] * 4)
    assert "do not move x" in lmcli("fit -y y -x 1 --iv 'x ~ z'", stdin=data).err

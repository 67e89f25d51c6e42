"""Formulas, names, and the cases where a statistic is undefined."""

import math

import pytest
from helpers import DATA, PENGUINS, answer, close, codes, column, lmcli, table

Y = [3.1, 4.9, 5.2, 7.8, 8.1, 10.4, 10.9, 13.6, 13.8, 16.3]
X = range(1, 11)


@pytest.mark.parametrize(
    ("words", "names"),
    [
        ("-y y -x a,b", "(Intercept) a b"),
        ("-y y -x a -x b", "(Intercept) a b"),
        ("-y y -x 'poly(a, 2),b'", "(Intercept) a a^2 b"),
        ("-y y --weights w --cluster group --offset c", "(Intercept) a b"),
        ("-f 'y ~ . - group - w + offset(c)'", "(Intercept) a b"),
        ("-f 'y ~ b:a + a - 1'", "a b:a"),
        ("-f 'y ~ -1 + group'", "group[east] group[north] group[south]"),
        ("-f 'y ~ (a + b)^2'", "(Intercept) a b a:b"),
        ("-f 'y ~ a + a^2 + log(a)^2'", "(Intercept) a a^2 log(a)^2"),
        ("-f '`y` ~ C(w)' --ref w=2.0", "(Intercept) w[1] w[3] w[4]"),
        ("-y Y -x A", "(Intercept) A"),
        ("-f 'y ~ 1'", "(Intercept)"),
        ("-f 'y ~ 0'", ""),
    ],
)
def test_columns_of_a_formula(words, names):
    assert column(answer("fit", words, DATA)["coefficients"], "term") == names.split()


def test_an_exact_name_wins_over_formula_syntax():
    data = table(**{"y (kg)": Y, "a-b": X, "a": Y[::-1], "b": Y})
    result = answer("fit -y 'y (kg)' -x a-b --test 'a-b = 1'", stdin=data)
    assert result["summary"]["formula"] == "`y (kg)` ~ `a-b`"
    slope = result["coefficients"][1]
    assert result["tests"][0]["t"] == close((slope["estimate"] - 1) / slope["std_error"])


@pytest.mark.parametrize(
    ("levels", "order"),
    [("10 9 1.5 9.0 -2", "1.5 9 10"), ("b B é 10 a", "B a b é"), ("007 012 100 007 012", "012 100")],
)
def test_level_order(levels, order):
    names = column(answer("fit -y y -x g --factor g", stdin=table(y=Y, g=levels.split() * 2))["coefficients"], "term")
    assert names[1:] == [f"g[{level}]" for level in order.split()]


def test_r_squared_is_centred_whenever_a_constant_is_spanned():
    shares = [x / 16 for x in X]
    data = table(y=Y, p=shares, q=[1 - share for share in shares])
    spanned, plain = (answer("fit -f", [formula], stdin=data)["summary"] for formula in ("y ~ 0 + p + q", "y ~ p"))
    assert spanned["centred"]
    assert [spanned[key] for key in ("r_squared", "f", "f_df1")] == close(
        [plain[key] for key in ("r_squared", "f", "f_df1")]
    )
    assert "(uncentred)" in lmcli("fit -f 'y ~ 0 + p'", stdin=data).out


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("errors", ["", "--se hc3"])
def test_exact_fit(large, errors):
    result = answer("fit -y y", errors, stdin=table(y=[round(0.3 + 0.7 * x, 1) for x in X], x=X, z=Y), large=large)
    assert codes(result) == ["exact_fit"]
    assert column(result["coefficients"], "estimate") == close([0.3, 0.7, 0])
    assert column(result["coefficients"], "std_error") == [0, 0, 0]
    assert [result["summary"][key] for key in ("r_squared", "f", "aic")] == [1, None, None]


@pytest.mark.parametrize("value", [0, 0.7])
@pytest.mark.parametrize("large", [False, True])
def test_constant_response(value, large):
    result = answer("fit -y y", stdin=table(y=[value] * 10, x=X), large=large)
    assert codes(result) == ["constant_response"]
    assert result["summary"]["r_squared"] is None


def test_a_model_whose_only_column_is_zero():
    result = answer("diagnose -f 'y ~ 0 + x'", stdin=table(y=Y, x=[0] * 10))
    assert [result["coefficients"][0]["std_error"], result["influential"][0]["dfbetas_x"]] == [None, None]


def test_no_residual_degrees_of_freedom():
    result = answer("fit -y y", stdin=table(y=[1, 4], x=[1, 2]))
    assert codes(result) == ["no_residual_df"]
    assert column(result["coefficients"], "estimate") == [-2, 3]
    assert column(result["coefficients"], "std_error") == [None, None]


def test_only_what_rests_on_a_lone_row_loses_its_hc3_error():
    whole = answer("fit -y y --se hc3", stdin=table(y=Y, x=X, g=[*"aaaabbbbb", "solo"]))
    without = answer("fit -y y --se hc3", stdin=table(y=Y[:9], x=X, g="aaaabbbbb"))
    assert column(whole["coefficients"], "std_error") == close([*column(without["coefficients"], "std_error"), None])
    assert "leverage_one" in codes(whole)


def test_clustered_variance_that_collapses():
    result = answer("fit", DATA, "-y y -x group --cluster group")
    assert column(result["coefficients"], "std_error") == [None] * 3
    assert "collapsed_variance" in codes(result)


def test_too_few_clusters_for_a_joint_test():
    result = answer("fit", DATA, "-y y -x a b c --cluster group")
    assert result["summary"]["f"] is None
    assert "3 clusters" in result["warnings"][0]["message"]


def test_empty_cells_are_named():
    result = answer("fit", PENGUINS, "-y mass -x 'species*island'")
    assert result["summary"]["rank"] == 5
    assert "species[Gentoo]:island[Dream] has no rows" in result["warnings"][1]["message"]


def test_redundant_and_contradictory_restrictions():
    tests = answer("fit", DATA, "-y y -x a b --test 'a = 2' --test 'a = 2, 2*a = 4' --test 'a = 2, a = 3'")["tests"]
    assert column(tests, "f") == close([tests[0]["t"] ** 2] * 2 + [None])


def test_a_logged_response_has_percentages():
    result = answer("fit", PENGUINS, "-f 'log(mass) ~ log2(flipper) + species'")
    _, flipper, chinstrap, _ = column(result["coefficients"], "estimate")
    expected = [100 * (1.01 ** (flipper / math.log(2)) - 1), 100 * (math.exp(chinstrap) - 1)]
    assert column(result["percents"], "percent")[:2] == close(expected)

"""No tolerance is absolute: tests and verdicts are the same in any units."""

import numpy as np
import pytest
from helpers import DATA, answer, assert_same, close, codes, column, table

UNITLESS = {"t", "f", "p_value", "df", "df1", "df2", "statistic", "gvif", "leverage", "verdict", "term", "relation"}


def without_units(words, y_unit=1, a_unit=1):
    random = np.random.default_rng(0)
    a, b, e = random.normal(size=(3, 40))
    g = np.array([*"pqr" * 13, "solo"])
    data = table(y=y_unit * (a + b + e + 3 * (g == "q")), a=a_unit * a, b=b, g=g, h="uv" * 20, total=a + b)
    result = answer(words, stdin=data, large=y_unit != 1)
    found = {"warnings": codes(result)}
    for name, records in result.items():
        if isinstance(records, list) and name not in ("selected", "warnings"):
            found[name] = [{key: record[key] for key in UNITLESS & set(record)} for record in records]
    return found


@pytest.mark.parametrize(
    "words",
    [
        "fit -y y -x a b g --se hc3 --test a --test a,b",
        "fit -y y -x a b --cluster g",
        "compare -y y -m total -m a b -m a g",
        "anova -y y -x h",
        "anova -y y -x a b total g*h --means g",
        "select -y y -x a b g h",
        "select -y y -x a b g h --search backward --criterion f",
        "diagnose -y y -x a b g --ordered",
    ],
)
def test_units_change_no_test(words):
    expected = without_units(words)
    for y_unit, a_unit in ((1e-20, 1e15), (1e20, 1e-15)):
        assert_same(without_units(words, y_unit, a_unit), expected, 7)


def test_welch_keeps_its_digits_when_groups_lie_far_apart():
    spreads = np.random.default_rng(0).integers(0, 99, (2, 20)) * [[1], [3]]
    y = spreads + np.array([[0], [10**10]])
    squared_errors = spreads.var(axis=1, ddof=1) / 20
    (test,) = answer("anova -y y", stdin=table(y=y.ravel(), g="p" * 20 + "q" * 20), large=True)["tests"]
    assert_same(test["f"], float(np.diff(y.mean(axis=1))[0] ** 2 / squared_errors.sum()))


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_exact_and_aliased_columns_in_far_different_units(unit):
    a, b, c = np.random.default_rng(0).normal(size=(3, 12))
    result = answer("fit -y y", stdin=table(y=2 * a + 3 * b, a=unit * a, b=b, c=c, total=a + b))
    assert column(result["coefficients"], "estimate") == close([0, 2 / unit, 3, 0, None])
    assert "total depends on a, b" in str(result["warnings"])


@pytest.mark.parametrize("unit", [1e-20, 1e20])
def test_restrictions_agree_or_contradict_at_any_size(unit):
    tests = f"--test 'a = {unit}, 3*a = {3 * unit}' --test 'a = {unit}, a = {2 * unit}'"
    assert column(answer("fit", DATA, "-y y -x a", tests)["tests"], "df1") == [1, None]

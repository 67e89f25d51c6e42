"""The rules of `diagnose` that the cases from R do not reach: many rows, bare models, and changed conclusions."""

import json
import re

import numpy as np
import pytest
from helpers import DATA, answer, close, column, lmcli, numbers, table
from scipy import stats


def checks(result):
    return {each["check"]: each for each in result["checks"]}


def by_run(words, **columns):
    return list(map(json.loads, lmcli(words, "--by run --format json", stdin=table(**columns)).out.splitlines()))


def test_changed_conclusions_are_those_of_deleting_the_row():
    random, runs, n = np.random.default_rng(0), 60, 8
    a, b, e = random.normal(size=(3, runs, n))
    a[:, 0], e[:, 0] = random.uniform(1, 4, runs), random.choice([-300, 300], runs)
    data = {"y": a - b + e, "a": a, "b": b, "run": np.arange(runs)[:, None].repeat(n, axis=1)}
    whole = by_run("diagnose -y y", **{name: values.ravel() for name, values in data.items()})
    without = by_run("fit -y y", **{name: values[:, 1:].ravel() for name, values in data.items()})
    seen = set()
    for before, after in zip(whole, without, strict=True):
        expected = set()
        for old, new in zip(before["coefficients"][1:], after["coefficients"][1:]):
            was, becomes = old["p_value"] < 0.05, new["p_value"] < 0.05
            changes = {
                "changes": old["estimate"] * new["estimate"] < 0 and (was or becomes),
                "lost": was and not becomes,
                "gained": becomes and not was,
            }
            expected |= {(change, old["term"]) for change in changes if changes[change]}
        said = re.findall(r"(\w+) for ([^;]*)", checks(before)["outliers"]["finding"])
        assert {(change, term) for change, terms in said for term in terms.split(", ")} == expected
        seen |= {change for change, _ in expected}
    assert seen == {"changes", "lost", "gained"}


@pytest.mark.parametrize(("n", "tests"), [(5000, ["shapiro_wilk", "jarque_bera"]), (5001, ["jarque_bera"])])
def test_jarque_bera_judges_past_5000_rows(n, tests):
    y = np.random.default_rng(0).normal(size=n)
    result = answer("diagnose -f 'y ~ 1'", stdin=table(y=y))
    found = [each for each in result["tests"] if each["check"] == "normality"]
    assert column(found, "test") == tests
    assert [found[-1]["statistic"], found[-1]["p_value"]] == close(list(stats.jarque_bera(y)), 7)
    judge = stats.shapiro if n == 5000 else stats.jarque_bera
    assert f"p={judge(y).pvalue:.3f}" in checks(result)["normality"]["finding"]


@pytest.mark.parametrize(("place", "verdict"), [(0, "pass"), (9, "fail")])
def test_an_outlier_that_hardly_moves_sigma_matters_only_if_it_moves_a_slope(place, verdict):
    x, y = np.random.default_rng(0).normal(size=(2, 1000))
    x[0], y[0] = place, 6
    outliers = checks(answer("diagnose -y y", stdin=table(y=y, x=x)))["outliers"]
    assert (outliers["verdict"], "too little" in outliers["finding"]) == (verdict, verdict == "pass")


@pytest.mark.parametrize(("times_the_mean", "cause"), [(2.3, "outliers"), (2.7, "influence")])
def test_leverage_tells_an_influential_row_from_an_outlier(times_the_mean, cause):
    rest = np.linspace(-1, 1, 39)
    # Leverage is 1/n + (x - mean)²/Sxx, and its mean is 2/n.
    share = (2 * times_the_mean - 1) / 39
    x = np.r_[(share / (1 - share) * (rest @ rest) * 40 / 39) ** 0.5, rest]
    result = answer("diagnose -y y", stdin=table(y=x + np.r_[15, np.random.default_rng(1).normal(size=39)], x=x))
    assert result["influential"][0]["leverage"] == close(times_the_mean * 2 / 40)
    assert [checks(result)[name]["verdict"] for name in ("outliers", "influence")] == ["fail", "fail"]
    assert result["summary"]["cause"] == cause


def test_one_row_off_an_exact_fit_is_as_far_out_as_can_be():
    result = answer("diagnose -y y", stdin=table(y=[2, 4, 6, 9, 10, 12, 14], x=range(1, 8)))
    (test,) = (each for each in result["tests"] if each["test"] == "bonferroni")
    assert (test["statistic"], test["p_value"]) == (None, close(7e-300))
    assert checks(result)["outliers"]["finding"].startswith("line 5 alone is off an exact fit; without it σ falls 100%")


@pytest.mark.parametrize(
    ("terms", "skipped", "undefined"),
    [
        ("1", "linearity variance collinearity", ["reset", "covariates", "fitted"]),
        ("0", "linearity variance influence collinearity", ["reset", "covariates", "fitted"]),
        ("group", "linearity collinearity", ["reset"]),
        ("flag + a", "", ["flag"]),
    ],
)
def test_a_test_with_nothing_to_try_is_undefined(terms, skipped, undefined):
    y, a = np.random.default_rng(0).normal(size=(2, 30))
    data = table(y=y, a=a, flag=[3, 7] * 15, group="pqr" * 10)
    result = answer(f"diagnose --ordered -f 'y ~ {terms}'", stdin=data)
    assert [name for name, each in checks(result).items() if each["verdict"] == "skipped"] == [
        *skipped.split(),
        "grouping",
    ]
    assert all(column(result["checks"], "finding"))
    tests = [each for each in result["tests"] if each["test"] in ("curvature", "reset", "breusch_pagan")]
    assert [each["term"] or each["test"] for each in tests if each["p_value"] is None] == undefined
    assert column(tests, "test") == ["curvature"] * 2 * ("flag" in terms) + ["reset", "breusch_pagan", "breusch_pagan"]


def test_residuals_of_one_size_have_no_spread_to_explain():
    x = np.arange(12) // 2
    result = answer("diagnose -y y", stdin=table(y=x + np.tile([-1, 1], 6), x=x))
    assert checks(result)["variance"]["verdict"] == "skipped"


@pytest.mark.parametrize(("plain", "spanned"), [("a + group + b", "0 + a + group + b"), ("group", "0 + group")])
def test_a_factor_that_stands_for_the_intercept_changes_no_check(plain, spanned):
    first, second = (answer("diagnose --ordered -f", [f"y ~ {terms}"], DATA) for terms in (plain, spanned))
    for name, key in (("collinearity", "gvif"), ("collinearity", "df"), ("tests", "p_value")):
        assert column(second[name], key) == close(column(first[name], key), 7)


@pytest.mark.parametrize(
    ("power", "least", "words", "advised"),
    [(0, None, "", "log(y)"), (0.5, None, "", "sqrt(y)"), (0, -0.01, "", None), (0, None, "--offset z", None)],
)
def test_a_transform_is_advised_only_for_a_bare_positive_response(power, least, words, advised):
    x, e = np.random.default_rng(0).normal(size=(2, 300))
    y = (4 + x + e / 3) ** 2 if power else np.exp(x + e / 2 - 1)
    if least is not None:
        y[y.argmin()] = least
    result = answer("diagnose -y y -x x", words, stdin=table(y=y, x=x, z=np.zeros(300)))
    remedies = " ".join(filter(None, column(result["checks"], "remedy")))
    assert remedies
    assert set(re.findall(r"\w+\(y\)", remedies)) == {advised} - {None}


def test_rows_and_the_influential_table_agree():
    words = "diagnose", DATA, "-y y -x a group --weights w --offset c"
    rows = lmcli(*words, "--rows -").rows
    for listed in answer(*words)["influential"]:
        row = rows[listed.pop("line") - 2]
        del listed["file"]
        assert {key: float(row[key]) for key in listed} == close(listed)


def test_outliers_are_counted_by_bonferronis_test():
    runs, n = 25, 40
    x, y = np.tile(np.random.default_rng(0).normal(size=(2, 1, n)), (1, runs, 1))
    y[:, 0], y[:, 1] = 12, np.linspace(-8.5, -7.5, runs)
    data = {"y": y.ravel(), "x": x.ravel(), "run": np.arange(runs).repeat(n)}
    t = numbers(lmcli("diagnose -y y --by run --rows -", stdin=table(**data)).rows, "studentized_external")
    counts = (n * 2 * stats.t.sf(np.abs(t), n - 3) < 0.025).reshape(runs, n).sum(axis=1)
    findings = [checks(each)["outliers"]["finding"] for each in by_run("diagnose -y y", **data)]
    assert [1 + ("the worst of 2" in each) for each in findings] == counts.tolist()
    assert set(counts) == {1, 2}


def test_a_balanced_design_has_no_inflation():
    result = answer("diagnose -y y", stdin=table(y=[3, 1, 4, 1, 5, 9, 2, 6], a=[-1, 1] * 4, b=[-1, -1, 1, 1] * 2))
    assert column(result["collinearity"], "gvif") == close([1, 1])
    assert checks(result)["collinearity"]["verdict"] == "pass"


def test_flat_fitted_values_give_no_test():
    result = answer("diagnose -y y", stdin=table(y=[0.3, 0.1, 0.7, 1.1, 1.1, 0.7, 0.1, 0.3], x=np.arange(8) / 10))
    assert [each["term"] or each["test"] for each in result["tests"] if each["p_value"] is None] == ["reset", "fitted"]


def test_a_row_alone_in_its_level_is_no_cause():
    y, x = np.random.default_rng(0).normal(size=(2, 21))
    result = answer("diagnose -y y", stdin=table(y=y, x=x, g=["many"] * 20 + ["solo"]))
    assert (checks(result)["influence"]["verdict"], result["summary"]["cause"]) == ("warn", None)


def test_two_residual_degrees_of_freedom_leave_none_for_reset():
    result = answer("diagnose -y y", stdin=table(y=[1, 5, 4, 9], x=[1, 2, 4, 5]))
    assert [each["test"] for each in result["tests"] if each["p_value"] is None] == ["reset"]


@pytest.mark.parametrize(("margin", "verdict"), [(0.999, "pass"), (1.001, "fail")])
def test_unequal_spread_matters_from_a_quarter_of_the_mean(margin, verdict):
    # Squared residuals are 1 ± d by level, times 0.5 or 1.5. Chance accounts for var(e²)/n of their d².
    n = 400
    d = ((0.25**2 * margin**2 + 0.25 / n) / (1 - 1.25 / n)) ** 0.5
    y = [sign * (level * size) ** 0.5 for level in (1 - d, 1 + d) for size in (0.5, 1.5) for sign in (-1, 1)]
    result = answer("diagnose -y y", stdin=table(y=y * (n // 8), g="ppppqqqq" * (n // 8)))
    assert checks(result)["variance"]["verdict"] == verdict


def test_one_inflated_term_is_enough_to_warn():
    y, e, *parts = np.random.default_rng(0).normal(size=(6, 200))
    result = answer("diagnose -y y", stdin=table(y=y, total=sum(parts) + e / 2, **dict(zip("abcd", parts))))
    assert [each > 10 for each in column(result["collinearity"], "gvif")] == [True, False, False, False, False]
    assert checks(result)["collinearity"]["verdict"] == "warn"


def test_a_slope_that_rests_on_one_row_is_the_cause_whatever_else_fails():
    x = np.arange(30)
    y = x**2 + np.random.default_rng(0).normal(size=30)
    result = answer("diagnose -y y", stdin=table(y=y, x=x, lone=3 * (x == 9)))
    assert (checks(result)["linearity"]["verdict"], result["summary"]["cause"]) == ("fail", "influence")

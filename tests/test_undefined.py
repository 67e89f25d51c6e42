"""Where a statistic stops being defined, and that it is still right just short of there."""

import math

import numpy as np
import pytest
from helpers import DATA, answer, close, codes, column, lmcli, table

Y = [3.1, 4.9, 5.2, 7.8, 8.1, 10.4, 10.9, 13.6, 13.8, 16.3]


def exact_in_a_and_b(scale=1):
    a, b, c, d = np.random.default_rng(0).normal(size=(4, 12))
    return table(y=scale * (1 + 3 * a - b), c=c, a=a, b=b, d=d)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
@pytest.mark.parametrize("criterion", ["aic", "f"])
@pytest.mark.parametrize("search", ["stepwise", "backward"])
def test_a_search_stops_at_the_smallest_exact_fit(search, criterion, scale):
    result = answer(f"select -y y --search {search} --criterion {criterion} --cv 4", stdin=exact_in_a_and_b(scale))
    assert result["selected"] == ["a", "b"]
    assert [result["steps"][-1][key] for key in ("rss", "aic", "aicc", "f")] == [0, None, None, None]
    assert result["validation"] == {"rmse": 0, "r_squared": 1, "folds": 4}


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_an_idle_term_of_an_exact_fit_has_no_sum_of_squares(scale):
    result = answer("anova -y y", stdin=exact_in_a_and_b(scale))
    assert [each == 0 for each in column(result["terms"], "sum_sq")] == [True, False, False, True, True]
    assert codes(result) == ["exact_fit"]


@pytest.mark.parametrize(("n", "correction"), [(4, None), (5, 24)])
def test_aicc_needs_two_rows_more_than_parameters(n, correction):
    (step,) = answer("select -y y --keep x", stdin=table(y=Y[:n], x=range(n)))["steps"]
    assert step["aicc"] == (correction and close(step["aic"] + correction))


def test_a_backward_search_first_drops_an_aliased_term():
    steps = answer("select", DATA, "-y y -x a b 'I(a + b)' c --search backward")["steps"]
    assert column(steps, "term") == [None, "I(a + b)", "c"]
    assert (steps[1]["rss"], steps[1]["f"]) == (close(steps[0]["rss"]), None)


@pytest.mark.parametrize(("n", "lags"), [(4, "1 lag"), (5, "2 lags"), (99, "3 lags"), (100, "4 lags"), (273, "5 lags")])
def test_the_default_lag(n, lags):
    y = np.random.default_rng(0).normal(size=n)
    assert answer("fit -f 'y ~ 1' --se hac", stdin=table(y=y))["summary"]["errors"] == f"Newey-West, {lags}"


def test_the_mean_alone_explains_nothing():
    result = answer("fit -f 'y ~ 1'", stdin=table(y=Y))
    assert [result["summary"][key] for key in ("r_squared", "adj_r_squared", "f")] == close([0, 0, None], floor=1e-15)
    assert (codes(result), result["summary"]["errors"]) == ([], "classical")


@pytest.mark.parametrize(
    ("hypothesis", "words", "reason"),
    [
        ("g[solo]", "--se hc3", "leverage 1"),
        ("x = 1, x = 2", "", "contradict"),
        ("I(2 * x)", "-x x 'I(2*x)'", "aliased"),
    ],
)
def test_an_undefined_test_says_why(hypothesis, words, reason):
    result = answer("fit -y y", words, ["--test", hypothesis], stdin=table(y=Y, x=range(10), g=[*"aaaabbbbb", "solo"]))
    assert [result["tests"][0][key] for key in ("t", "f", "df1", "df2", "p_value")] == [None] * 5
    last = result["warnings"][-1]
    assert (last["code"], hypothesis in last["message"], reason in last["message"]) == ("test_unavailable", True, True)


@pytest.mark.parametrize("errors", ["hc1", "hc3"])
def test_a_level_without_spread_has_no_robust_error(errors):
    data = table(y=[*Y[:6], 2, 2, 2, 9], g="aaabbbcccd")
    result = answer("fit -f 'y ~ 0 + g' --test g[c] --test g[a] --se", errors, stdin=data)
    assert [each is None for each in column(result["coefficients"], "std_error")] == [False, False, True, True]
    assert column(result["tests"], "t") == close([None, result["coefficients"][0]["t"]])


def test_a_slight_reliance_on_a_lone_row_still_loses_the_hc3_error():
    lmcli("fit -y y --se hc3 --save m.json", stdin=table(y=Y, x=range(10), lone=[0] * 9 + [1]))
    rows = answer("predict m.json", stdin=table(x=[4, 4], lone=[0, 1e-5]))["rows"]
    assert [each is None for each in column(rows, "std_error")] == [False, True]


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(
    ("y", "groups", "words"),
    [(Y, "aaaaabbbbb", "--weights w"), (Y, "aaaaabbbbc", ""), ([*Y[:7], 0.1, 0.1, 0.1], "aaaabbbccc", "")],
)
def test_welch_needs_unweighted_groups_that_vary(y, groups, words, large):
    result = answer("anova -y y -x g", words, stdin=table(y=y, g=groups, w=range(1, 11)), large=large)
    assert result["tests"] == [{"test": "welch", "f": None, "df1": None, "df2": None, "p_value": None}]
    assert codes(result) == ["test_unavailable"]


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_welch_for_two_groups_of_two(scale):
    # Means 2 and 8, with squared errors 1 and 4: t² = 36/5, on 5²/(1 + 16) df.
    (test,) = answer("anova -y y", stdin=table(y=scale * np.array([1, 3, 6, 10]), g="aabb"))["tests"]
    assert [test["f"], test["df1"], test["df2"]] == close([36 / 5, 1, 25 / 17])


@pytest.mark.parametrize(
    ("terms", "means", "pairs"),
    [("g*h + g*k", [True, True, False], [True, False, False]), ("g + h*m", [False] * 3, [True] * 3)],
)
def test_an_empty_cell_costs_only_the_means_and_pairs_that_average_over_it(terms, means, pairs):
    random = np.random.default_rng(0)
    g, h, k, m = (random.choice(list(levels), 90) for levels in ("abc", "uv", "xy", "pq"))
    h[g == "c"] = "u"
    m[h == "v"] = "p"
    result = answer(f"anova -f 'y ~ {terms}' --means g", stdin=table(y=random.normal(size=90), g=g, h=h, k=k, m=m))
    for name, expected in (("means", means), ("pairs", pairs)):
        for key in ("estimate", "std_error"):
            assert [each is not None for each in column(result[name], key)] == expected
    assert "not_estimable" in codes(result)


@pytest.mark.parametrize(("limit", "pairs", "warned"), [(3, 3, []), (2, 0, ["too_many_pairs"])])
def test_pairs_are_listed_up_to_the_limit(monkeypatch, limit, pairs, warned):
    monkeypatch.setattr("lmcli.limits.PAIRED_LEVELS", limit)
    result = answer("anova", DATA, "-y y -x group")
    assert (len(result["means"]), len(result["pairs"]), codes(result)) == (3, pairs, warned)


def test_a_square_root_of_zero_has_no_common_scale():
    result = answer("compare -f 'y ~ x' -f 'sqrt(y) ~ x'", stdin=table(y=[0, *Y], x=range(11)))
    assert [each is None for each in column(result["models"], "aic")] == [False, True]
    assert codes(result) == ["no_jacobian", "not_nested"]
    assert [each["message"][:14] for each in result["warnings"]] == ["model 2: its r", "models 1 and 2"]


def test_no_residual_degrees_of_freedom_give_predictions_without_intervals():
    lmcli("fit -y y --save m.json", stdin=table(y=[1, 4], x=[1, 2]))
    result = answer("predict m.json", stdin=table(x=[1.5]))
    assert [result["rows"][0][key] for key in ("fitted", "conf_low", "pred_high")] == close([2.5, None, None])
    assert codes(result) == ["no_residual_df"]


def test_extrapolation_begins_just_past_the_furthest_row():
    lmcli("fit -y y --save m.json", stdin=table(y=Y, x=range(10)))
    rows = answer("predict m.json", stdin=table(x=[9, 9.00001, 0, -0.00001]))["rows"]
    assert column(rows, "status") == ["ok", "extrapolation"] * 2


@pytest.mark.parametrize("rows", [300, 4000])
def test_a_far_p_value_of_f_on_two_degrees_of_freedom(rows):
    a, b, e = np.random.default_rng(0).normal(size=(3, rows))
    summary = answer("fit -y y", stdin=table(y=a + e * math.sqrt(rows / 2000), a=a, b=b))["summary"]
    # With two restrictions, the tail is (1 - R²)^(df/2).
    assert summary["f_p_value"] == close(max((1 - summary["r_squared"]) ** ((rows - 3) / 2), 1e-300), 8)
    assert summary["f_p_value"] < 1e-100


def test_a_robust_test_may_have_more_restrictions_than_residual_degrees_of_freedom():
    y, *slopes = np.random.default_rng(0).normal(size=(5, 8))
    x = np.c_[np.ones(8), *slopes]
    solver = np.linalg.pinv(x)
    estimates, scores = (solver @ y)[1:], (solver * (y - x @ solver @ y))[1:]
    result = answer("fit -y y --se hc0", stdin=table(y=y, **dict(zip("abcd", slopes))))
    assert result["summary"]["f"] == close(estimates @ np.linalg.solve(scores @ scores.T, estimates) / 4)


def test_a_factor_is_tested_for_what_it_adds_to_a_column_that_it_spans():
    random, level = np.random.default_rng(0), np.r_[[0] * 4, [1] * 3, [2] * 12, [3] * 7]
    data = table(y=random.normal(size=26), g=np.array(list("pqrs"))[level], z=np.array([0, 5, 70, -20])[level])
    factor, spanned, _ = answer("anova -y y", stdin=data)["terms"]
    smaller, larger = (answer("fit -y y -x", term, stdin=data)["summary"]["rss"] for term in "zg")
    assert [factor["df"], factor["sum_sq"], spanned["df"], spanned["f"]] == close([2, smaller - larger, 0, None])


@pytest.mark.parametrize(("values", "warned"), [(2, ["few_values"]), (5, ["few_values"]), (6, [])])
def test_few_values_must_repeat_to_look_like_a_factor(values, warned):
    assert codes(answer("anova -y y", stdin=table(y=Y, x=np.arange(10) % values))) == warned


@pytest.mark.parametrize(("limit", "status"), [(4, 0), (3, 1)])
def test_clusters_up_to_the_limit(monkeypatch, limit, status):
    monkeypatch.setattr("lmcli.limits.GROUPING_LEVELS", limit)
    result = lmcli("fit", DATA, "-y y -x a --cluster w", block_bytes=1000)
    assert (result.status, "limit of 3 levels" in result.err) == (status, bool(status))


def test_one_residual_degree_of_freedom_is_enough_for_a_fit():
    # The residuals are (-1, 2, -1)/3.
    assert answer("fit -y y", stdin=table(y=[0, 2, 2], x=[1, 2, 3]))["summary"]["sigma"] == close((2 / 3) ** 0.5)


def test_two_clusters_give_an_error_but_no_test_of_a_factor():
    data = table(y=Y, firm="aaaaabbbbb", g="pqrpqrpqrp")
    (mean,) = answer("fit -f 'y ~ 1' --cluster firm", stdin=data)["coefficients"]
    assert mean["std_error"] == close((np.mean(Y[5:]) - np.mean(Y[:5])) / 2)
    assert "the F test of g is undefined" in str(answer("fit -y y --cluster firm", stdin=data)["warnings"])


@pytest.mark.parametrize("models", ["-m a -m a b", "-m a c -m c a"])
def test_an_exact_or_repeated_model_has_no_likelihood_ratio(models):
    (test,) = answer("compare -y y", models, stdin=exact_in_a_and_b())["tests"]
    assert [test[key] for key in ("f", "lr", "lr_p_value")] == [None] * 3


def test_a_search_by_aicc_leaves_a_model_that_has_none():
    y, *slopes = np.random.default_rng(0).normal(size=(5, 6))
    data = table(y=y, **dict(zip("abcd", slopes)))
    steps = answer("select -y y --search backward --criterion aicc", stdin=data)["steps"]
    assert [each is None for each in column(steps, "aicc")[:3]] == [True, True, False]


def test_a_missing_number_gives_no_prediction():
    lmcli("fit -y y --save m.json", stdin=table(y=Y, x=range(10)))
    result = answer("predict m.json", stdin=b"x\n1\nNA\n")
    assert (column(result["rows"], "status"), codes(result)) == (["ok", "missing"], ["missing"])


def test_a_response_of_log1p_has_no_percentages():
    assert answer("fit -f 'log1p(y) ~ x'", stdin=table(y=Y, x=range(10)))["percents"] == []


def test_a_cluster_whose_scores_cancel_still_counts():
    data = table(y=[1, 3, 0, 0, 4, 4], firm="aabbcc")
    assert answer("fit -f 'y ~ 1' --cluster firm", stdin=data)["summary"]["n_clusters"] == 3

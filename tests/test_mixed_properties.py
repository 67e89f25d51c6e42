"""Mixed models and generalized least squares against their definitions, on designs drawn at random."""

import numpy as np
import pytest
from helpers import answer, close, column, table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

SEEDS = st.integers(0, 2**32)
quick = settings(max_examples=3)


def unbalanced(seed):
    """Units u in sites s, crossed with raters r, at times t with gaps. The rows are in no order."""
    random = np.random.default_rng(seed)
    u, t = np.indices((24, 4)).reshape(2, -1)[:, random.permutation(96)[:85]]
    d = {"u": u, "t": np.array([1, 2, 4, 5])[t], "s": u % 5, "r": random.integers(4, size=85), "f": u % 2}
    d |= {"x": random.uniform(1, 5, 85), "w": random.uniform(0.5, 2, 85)}
    d["days"] = d["t"] + random.uniform(0, 0.5, 85)
    effects = sum(random.normal(size=24)[d[name]] * by for name, by in zip("uusr", (1, d["x"] / 2, 2, 1)))
    return d | {"y": d["x"] + effects + random.normal(size=85)}


def covariance(d, result, options):
    """V from the definition, at the estimates that were printed."""
    n, named = len(d["y"]), {each["parameter"]: each["estimate"] for each in result["error_parameters"]}

    def same(grouping):
        return np.all([np.equal.outer(d[name], d[name]) for name in grouping.split(":")], axis=0)

    def values(term):
        return np.ones(n) if term == "(Intercept)" else d[term]

    sds, correlation = np.full(n, result["summary"]["sigma"]) * d["x"] ** named.get("power", 0), np.eye(n)
    if "--variance f" in options or "unstructured" in options:
        sds = np.array([named[f"sd[{level}]"] for level in d["t" if "unstructured" in options else "f"]])
    if "ar1" in options:
        times = d["days" if "days" in options else "t"]
        correlation = named["rho"] ** np.abs(np.subtract.outer(times, times))
    elif "exchangeable" in options:
        correlation = np.where(np.eye(n), 1, named["rho"])
    elif "unstructured" in options:
        correlation = np.array([[named.get(f"rho[{min(a, b)},{max(a, b)}]", 1) for a in d["t"]] for b in d["t"]])
    v = np.outer(sds, sds) * correlation * same("u") / np.sqrt(np.outer(d["w"], d["w"]))
    scaled = {
        (each["grouping"], each["term"]): each["sd"] * values(each["term"]) for each in result["variance_components"]
    }
    for (grouping, _), z in scaled.items():
        v += np.outer(z, z) * same(grouping)
    for each in result["correlations"]:
        cross = np.outer(scaled[each["grouping"], each["term"]], scaled[each["grouping"], each["other"]])
        v += (each["correlation"] or 0) * (cross + cross.T) * same(each["grouping"])
    return v


def dense_fit(d, v, method):
    x = np.c_[np.ones(len(v)), d["x"]]
    information = x.T @ np.linalg.solve(v, x)
    b = np.linalg.solve(information, x.T @ np.linalg.solve(v, d["y"]))
    log_likelihood = stats.multivariate_normal(x @ b, v).logpdf(d["y"])
    if method == "reml":
        log_likelihood += np.log(2 * np.pi) - np.linalg.slogdet(information)[1] / 2
    return log_likelihood, b, np.sqrt(np.linalg.inv(information).diagonal())


@pytest.mark.parametrize(
    "options",
    [
        "'(x | u)'",
        "'(x || u)' '(1 | s)'",
        "'(1 | s/f/u)'",
        "'(1 | u)' '(1 | s)' '(x | r)' '(1 | t)'",
        "--correlation ar1 --time t --unit u",
        "--correlation ar1 --time days --unit u --variance x",
        "--correlation exchangeable --unit u --variance f --factor f",
        "--correlation unstructured --time t --unit u",
        "'(1 | s)' --correlation unstructured --time t --unit u",
        "'(x | u)' '(1 | r)' --variance x",
        "'(0 + x | u)' '(1 | s)' --correlation ar1 --time t --unit u",
    ],
)
@settings(quick, max_examples=2)
@given(seed=SEEDS, method=st.sampled_from(["reml", "ml"]))
def test_the_likelihood_is_that_of_a_dense_covariance(options, seed, method):
    d = unbalanced(seed)
    result = answer("fit -y y --weights w --method", method, "-x x", options, stdin=table(**d), block_bytes=3000)
    v = covariance(d, result, options)
    log_likelihood, b, errors = dense_fit(d, v, method)
    assert result["summary"]["log_likelihood"] == close(log_likelihood)
    assert column(result["coefficients"], "estimate") == close(b.tolist(), 8)
    assert column(result["coefficients"], "std_error") == close(errors.tolist(), 8)
    # No more of any random term, nor another σ, would do better: so a variance of zero is a true one.
    for each in result["variance_components"]:
        z = d["x"] if each["term"] == "x" else np.ones(len(v))
        same = np.all([np.equal.outer(d[name], d[name]) for name in each["grouping"].split(":")], axis=0)
        assert dense_fit(d, v + 0.01 * np.outer(z, z) * same, method)[0] < log_likelihood
    assert max(dense_fit(d, v * scale, method)[0] for scale in (0.999, 1.001)) < log_likelihood


@quick
@given(SEEDS, st.integers(3, 6), st.integers(2, 4), st.integers(2, 4))
def test_a_split_plot_has_the_exact_f_tests(seed, blocks, a, b):
    random, (block, whole, sub) = np.random.default_rng(seed), np.indices((blocks, a, b))
    y = random.normal(size=(blocks, a, b)) + 30 * random.normal(size=(blocks, a, 1)) + 150 * block
    means = {axes: y.mean(axis=axes, keepdims=True) for axes in ((0,), (2,), (0, 1), (0, 2), (1, 2))}
    of_a, of_b = means[0, 2] - y.mean(), means[0, 1] - y.mean()
    of_both, plots = means[0,] - y.mean() - of_a - of_b, means[2,] - means[1, 2] - of_a

    def mean_square(effect, df):
        return (np.broadcast_to(effect, y.shape) ** 2).sum() / df

    df_plots, df_within = (blocks - 1) * (a - 1), (blocks - 1) * a * (b - 1)
    within = mean_square(y - means[2,] - of_b - of_both, df_within)
    expected = [
        mean_square(of_a, a - 1) / mean_square(plots, df_plots),
        mean_square(of_b, b - 1) / within,
        mean_square(of_both, (a - 1) * (b - 1)) / within,
    ]
    data = table(y=y.ravel(), block=block.ravel(), a=whole.ravel(), b=sub.ravel())
    terms = answer("anova -f 'y ~ a*b + (1 | block/a)' --factor a b --type 3", stdin=data)["terms"]
    assert column(terms, "f") == close(expected, 4)
    assert column(terms, "df2") == close([df_plots, df_within, df_within], 3)


@quick
@given(SEEDS, st.sampled_from([0, 2]))
def test_an_intercepts_interval_is_that_of_its_mean_square(seed, sd):
    random, groups, size = np.random.default_rng(seed), 8, 6
    y = random.normal(size=(groups, size))
    y += sd * random.normal(size=(groups, 1)) - 0.9 * y.mean(axis=1, keepdims=True)
    between, within = size * y.mean(axis=1).var(ddof=1), y.var(axis=1, ddof=1).mean()
    variance = max(between - within, 0) / size
    scale = np.hypot(between, within / (groups * (size - 1) / (groups - 1)) ** 0.5) if sd else y.var(ddof=1)
    bounds = variance + scale / size * ((groups - 1) / stats.chi2.ppf([0.95, 0.05], groups - 1) - 1)
    result = answer("fit -f 'y ~ (1 | g)' --level 0.9", stdin=table(y=y.ravel(), g=np.arange(y.size) // size))
    (found,) = result["variance_components"]
    assert result["summary"]["singular"] == (not sd)
    assert [found[key] ** 2 for key in ("sd", "conf_low", "conf_high")] == close([variance, *bounds.clip(0)], 4)


@quick
@given(SEEDS)
def test_a_variance_for_each_level_gives_welch_and_each_levels_own_interval(seed):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=5), 100 * random.normal(size=9)
    result = answer("fit -y y -x g --variance g", stdin=table(y=np.r_[a, b], g=["a"] * 5 + ["b"] * 9))
    welch, found = stats.ttest_ind(b, a, equal_var=False), result["coefficients"][1]
    assert [found["t"], found["df"]] == close([welch.statistic, welch.df], 4)
    for own, row in zip((a, b), result["error_parameters"], strict=True):
        bounds = own.std(ddof=1) * np.sqrt((len(own) - 1) / stats.chi2.ppf([0.975, 0.025], len(own) - 1))
        assert [row["conf_low"], row["conf_high"]] == close(bounds.tolist(), 4)


@pytest.mark.parametrize(("origin", "unit", "size"), [(1.7e9, 86400, 1), (0, 1e-9, 1e12), (2000, 1, 1e-9)])
def test_the_units_and_origin_of_a_slope_change_nothing(origin, unit, size):
    d = unbalanced(1)
    plain, moved = (
        answer("fit -f 'y ~ x + (x | u)' --method ml", stdin=table(**each))
        for each in (d, d | {"x": origin + unit * d["x"], "y": size * (d["y"] + 1e4)})
    )
    assert moved["summary"]["log_likelihood"] == close(plain["summary"]["log_likelihood"] - 85 * np.log(size), 8)
    assert [moved["coefficients"][1][key] for key in ("t", "df")] == close(
        [plain["coefficients"][1][key] for key in ("t", "df")], 5
    )
    assert moved["warnings"] == plain["warnings"]


@pytest.mark.parametrize("ratio", [1e2, 1e4])
def test_levels_may_differ_far_more_than_their_rows(ratio):
    random = np.random.default_rng(2)
    y = random.normal(size=(10, 4)) + ratio * random.normal(size=(10, 1))
    result = answer("fit -f 'y ~ (1 | g)'", stdin=table(y=y.ravel(), g=np.arange(40) // 4))
    assert result["summary"]["sigma"] ** 2 == close(y.var(axis=1, ddof=1).mean(), 3)
    assert result["coefficients"][0]["std_error"] ** 2 == close(y.mean(axis=1).var(ddof=1) / 10, 3)
    assert result["coefficients"][0]["df"] == close(9, 2)


@pytest.mark.parametrize("sign", [1, -1])
def test_times_in_other_units_only_raise_rho_to_a_power(sign):
    e = np.random.default_rng(6).normal(size=81)
    y, t = e[1:] + sign * e[:-1], np.arange(80)
    whole, halves, eighths = (
        answer("fit -y y -x 1 --correlation ar1 --time t", stdin=table(y=y, t=t / per))["error_parameters"][0]
        for per in (1, 2, 8)
    )
    for key in ("estimate", "conf_low", "conf_high"):
        assert eighths[key] == close(halves[key] ** 4, 4, floor=1e-12)
    # Fractions of a period allow no negative ρ, and then only the interval's lower end is 0.
    assert halves["estimate"] == close(max(whole["estimate"], 0) ** 2, 5, floor=1e-9)
    assert 0 <= halves["conf_low"] <= halves["estimate"] < halves["conf_high"] - 1e-4

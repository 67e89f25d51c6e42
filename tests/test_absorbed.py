"""Absorbing a term is fitting its dummies."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from exact import least_squares
from helpers import SAMPLES, answer, assert_same, close, codes, column, lmcli, numbers, table
from hypothesis import assume, given
from hypothesis import strategies as st

COUNTIES = SAMPLES / "counties.csv"
PATHS = [{}, {"block_bytes": 1500, "large": True}]


def without_singletons(levels):
    kept = np.ones(levels.shape[1], dtype=bool)
    while (alone := kept & np.any([np.bincount(each, kept)[each] == 1 for each in levels], axis=0)).any():
        kept &= ~alone
    return kept


def dummies(levels):
    return np.hstack([each[:, None] == np.unique(each) for each in levels]).astype(float)


def panel(seed, terms, rows=90, islands=1):
    """Unbalanced, in so many parts that share no level."""
    random = np.random.default_rng(seed)
    island = random.integers(islands, size=rows)
    levels = np.array(
        [island * 100 + random.geometric(share * islands**0.5, rows) for share in (0.1, 0.2, 0.4)[:terms]]
    )
    x = random.normal(size=(2, rows)) + np.sin(levels).sum(axis=0)
    y = x[0] - x[1] + np.cos(levels).sum(axis=0) + random.normal(size=rows)
    return {"y": y, "x1": x[0], "x2": x[1], "w": random.uniform(0.2, 5, rows), **dict(zip("abc", levels))}, levels


@given(
    st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 3), st.booleans(), st.sampled_from(PATHS),
    st.sampled_from(["classical", "hc1", "hc3", "hac"]),
)  # fmt: skip
def test_absorbing_equals_dummies(seed, terms, islands, weighted, settings, errors):
    data, levels = panel(seed, terms, islands=islands)
    kept, names = without_singletons(levels), " ".join("abc"[:terms])
    options = f"--se {errors} --method ml" + " --weights w" * weighted
    ours = answer(f"fit -y y -x x1 x2 --absorb {names} {options}", stdin=table(**data), **settings)
    rest = table(**{name: values[kept] for name, values in data.items()})
    theirs = answer(f"fit -y y -x {names} x1 x2 --factor {names} {options}", stdin=rest)
    assert (ours["summary"]["n"], ours["summary"]["n_singletons"]) == (kept.sum(), (~kept).sum())
    assert column(ours["coefficients"], "estimate") == close(column(theirs["coefficients"][-2:], "estimate"), 11)
    assert ours["summary"]["df_residual"] <= theirs["summary"]["df_residual"]
    assume(terms < 3 or ours["summary"]["df_residual"] == theirs["summary"]["df_residual"])
    assert_same(ours["coefficients"], theirs["coefficients"][-2:])
    for key in ("df_residual", "sigma", "r_squared", "adj_r_squared", "log_likelihood", "bic"):
        assert ours["summary"][key] == close(theirs["summary"][key], 10), key


@pytest.mark.parametrize("settings", PATHS)
def test_a_column_that_varies_almost_only_between_levels(settings):
    random = np.random.default_rng(1)
    a, b = np.divmod(random.permutation(48)[:40], 6)
    x = 1e9 * np.sin(a) + 1e7 * np.cos(b) + random.normal(size=40)
    y = 2 * x + 1e8 * a + random.normal(size=40)
    estimates, errors, _ = least_squares([x, *dummies([a, b]).T[:-1]], y)
    result = answer("fit -y y -x x --absorb a b", stdin=table(y=y, x=x, a=a, b=b), **settings)
    assert [result["coefficients"][0][key] for key in ("estimate", "std_error")] == close([estimates[0], errors[0]], 11)
    assert codes(result) == ["near_aliased"]


def chain(length):
    """Each worker joins two neighbouring firms, and no others."""
    random = np.random.default_rng(2)
    worker = np.repeat(np.arange(length), 4)
    firm = worker + np.tile([0, 0, 1, 1], length)
    x = random.normal(size=4 * length) + firm / 30
    y = x + np.sin(firm / 100) * 20 + random.normal(size=4 * length)
    return y, x, worker, firm


@pytest.mark.parametrize("room_for_a_factor", [10**8, 0])
def test_a_poorly_connected_graph(monkeypatch, room_for_a_factor):
    monkeypatch.setattr("lmcli.design.absorbed.preconditioners._MOST_FACTOR_ENTRIES", room_for_a_factor)
    monkeypatch.setattr("lmcli.design.absorbed.equations._MOST_STEPS", 20)
    # A chain has no cycle, so its effects can fit the mean of every cell.
    y, x, worker, firm = chain(2000)
    dy, dx = y[::2] - y[1::2], x[::2] - x[1::2]
    result = answer("fit -y y -x x --absorb a b", stdin=table(y=y, x=x, a=worker, b=firm), large=True)
    assert result["coefficients"][0]["estimate"] == close(dx @ dy / (dx @ dx), 12)
    assert result["summary"]["df_residual"] == len(dy) - 1


def test_a_spanned_column_on_a_ring_under_extreme_weights():
    random = np.random.default_rng(7)
    a = np.repeat(np.arange(5000), 4)
    b = (a // 5 + random.integers(3, size=len(a))) % 1000
    x, y, weights = random.normal(size=(3, len(a)))
    spanned = np.sin(a / 500) * 10 + random.normal(size=1000)[b]
    data = table(y=y, x=x, moved=x + spanned, spanned=spanned, a=a, b=b, w=np.exp(4 * weights))
    plain, moved = (answer("fit -y y --absorb a b --weights w -x", x, stdin=data) for x in ("x", "moved spanned"))
    assert column(moved["coefficients"], "estimate") == close([plain["coefficients"][0]["estimate"], None], 11)


def test_a_search_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr("lmcli.design.absorbed.preconditioners._MOST_FACTOR_ENTRIES", 0)
    monkeypatch.setattr("lmcli.design.absorbed.equations._MOST_STEPS", 0)
    result = lmcli("fit -y y -x x --absorb a b", stdin=table(**dict(zip("yxab", chain(300)))))
    assert (result.status, result.out, "did not converge" in result.err) == (1, "", True)


def test_levels_that_meet_many_others():
    random = np.random.default_rng(3)
    a, b = np.divmod(random.permutation(250 * 240)[:20_000], 240)
    data = table(y=random.normal(size=len(a)) + b, x=random.normal(size=len(a)) + a + b, a=a, b=b)
    ours, theirs = (
        answer("fit -y y -x", words, stdin=data, large=True) for words in ("x --absorb a b", "a b x --factor a b")
    )
    assert_same(ours["coefficients"], theirs["coefficients"][-1:])


@pytest.mark.parametrize("settings", PATHS)
def test_a_column_that_the_absorbed_terms_span(settings):
    words = "fit", COUNTIES, "-y sales --absorb county year -x price"
    result = answer(*words, "'log(population)' 'I(price + year / 7)'", **settings)
    assert_same(result["coefficients"][0] | {"estimable": True}, answer(*words)["coefficients"][0])
    assert column(result["coefficients"], "estimate")[1:] == [None, None]
    assert "log(population) follows from the absorbed terms" in result["warnings"][0]["message"]


@pytest.mark.parametrize(
    "model",
    [
        "'treated:factor(year)' --absorb county year",
        "'factor(treated):factor(year)' --absorb county year",
        "county 'factor(year)' 'treated:factor(year)'",
    ],
)
def test_an_event_study_is_set_against_the_reference(model):
    def slopes(reference):
        rows = answer("fit", COUNTIES, f"-y sales --ref year={reference} -x", model)["coefficients"]
        return {re.search(r"20..", row["term"])[0]: row["estimate"] for row in rows if "treated" in row["term"]}

    first, fourth = slopes(2015), slopes(2018)
    assert (first.pop("2015"), fourth.pop("2018"), len(fourth)) == (None, None, 7)
    assert [fourth["2015"], fourth["2022"]] == close([-first["2018"], first["2022"] - first["2018"]])


def test_an_ordinary_clustered_panel_fits_a_screen_and_is_not_warned_of():
    result = lmcli("fit", COUNTIES, "-y sales -x 'treated:factor(year)' --absorb county year --cluster state --strict")
    lines = result.out.splitlines()
    assert (result.status, result.err, len(lines) <= 24, max(map(len, lines)) <= 80) == (0, "", True, True)


@pytest.mark.parametrize(("cluster", "points"), [("state", True), ("county", True), ("year", False)])
def test_nested_dummies_point_to_absorb(cluster, points):
    screen = lmcli("fit", COUNTIES, "-y sales -x price county --cluster", cluster, block_bytes=300).out
    assert ("--absorb county" in " ".join(screen.split())) == points


def test_too_many_levels_point_to_absorb(monkeypatch):
    monkeypatch.setattr("lmcli.limits.LEVELS", 10)
    remedy = lmcli("fit", COUNTIES, "-y sales -x price county").err.split("terms to ")[1].split(". ")[0]
    assert answer("fit", COUNTIES, "-y sales -x price", shlex.split(remedy))["absorbed"] == [
        {"term": "county", "n_levels": 60}
    ]


@pytest.mark.parametrize("settings", PATHS)
def test_groups_are_absorbed_apart(settings):
    data, _ = panel(4, 2, rows=200)
    group = np.r_[np.arange(197) % 2, 2, 2, 2]
    data["a"][-3:] = 1, 2, 3
    words = "fit -y y -x x1 --absorb a b --cluster a --format json"
    lines = lmcli(words, "--by g", stdin=table(**data, g=group), **settings).out.splitlines()
    *fitted, failed = map(json.loads, lines)
    assert "alone in a level" in failed["error"]
    for label, result in enumerate(fitted):
        alone = lmcli(words, stdin=table(**{name: values[group == label] for name, values in data.items()})).json
        assert_same(
            [result[key] for key in ("summary", "coefficients")], [alone[key] for key in ("summary", "coefficients")]
        )


@pytest.mark.parametrize("settings", PATHS)
@pytest.mark.parametrize("errors", ["", "--se hc2"])
def test_compare_and_anova_equal_those_with_dummies(settings, errors):
    def both(command, terms, name):
        absorbed = answer(command, COUNTIES, "-y sales", terms.format(""), "--absorb county year", errors, **settings)
        plain = answer(command, COUNTIES, "-y sales", terms.format("county 'factor(year)'"), errors)
        return absorbed[name], plain[name]

    assert_same(*both("compare", "-m {0} price -m {0} price 'poly(income, 2)'", "tests"))
    ours, theirs = both("anova", "-x {0} 'price*income' tax", "terms")
    assert_same(ours, theirs[2:])


def test_the_clock_where_and_learned_terms():
    words = "-y sales --time year --unit county --se hac --lags 2 --where 'state != \"s03\"' --save model.json -x"
    fitted = []
    for terms in (
        "'lag(tax)' 'ns(income, 2)' --absorb county year",
        "county 'factor(year)' 'lag(tax)' 'ns(income, 2)'",
    ):
        result = answer("fit", COUNTIES, words, terms)
        fitted.append([result["coefficients"][-3:], column(answer("predict model.json", COUNTIES)["rows"], "fitted")])
    assert_same(*fitted)


def test_predictions_are_for_known_levels_of_one_connected_set():
    data, levels = panel(5, 2, islands=2)
    data["spanned"], kept = np.cos(data["a"]), without_singletons(levels)
    Path("d.csv").write_bytes(table(**data))
    answer("fit d.csv -y y -x x1 'poly(x2, 2)' spanned 'offset(w)' --absorb a b --save model.json")
    rows = lmcli("predict model.json d.csv").rows
    x = np.c_[data["x1"], data["x2"], data["x2"] ** 2, dummies(levels)][kept]
    fitted = x @ np.linalg.lstsq(x, (data["y"] - data["w"])[kept], rcond=None)[0] + data["w"][kept]
    assert np.array(numbers(rows, "fitted"))[kept].tolist() == close(fitted.tolist())
    assert set(column(rows, "conf_low")) == set(column(rows, "std_error")) == {""}

    a, b, spanned = [1, 1, 1, 77, 1], [1, 101, 1, 1, ""], np.cos([1, 1, 2, 1, 1])
    new = lmcli("predict model.json", stdin=table(a=a, b=b, spanned=spanned, x1=[0] * 5, x2=[0] * 5, w=[0] * 5)).rows
    assert column(new, "status") == ["ok", "not_estimable", "not_estimable", "unseen_level", "missing"]


def test_effects_add_up_to_the_fitted_values():
    data, levels = panel(6, 3, islands=2)
    kept, words = without_singletons(levels), "fit -y y -x x1 x1:x2 --absorb a b c"
    effects = answer(words, "--table effects", stdin=table(**data))["effects"]
    effect = {(row["term"], int(row["level"])): row["estimate"] for row in effects}
    x = np.c_[data["x1"], data["x1"] * data["x2"], dummies(levels)][kept]
    coefficients = np.linalg.lstsq(x, data["y"][kept], rcond=None)[0]
    added = [sum(map(effect.get, zip("abc", row))) for row in levels.T[kept].tolist()]
    assert added == close((x[:, 2:] @ coefficients[2:]).tolist())
    assert [effect["b", 1], effect["b", 101], effect["c", 1]] == [0, 0, 0]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("select -y sales --absorb county", 2, "lmcli compare"),
        ("anova -y sales -x 'factor(year)' --absorb county --means year", 2, "--means does not work"),
        ("fit -y sales -x price --absorb county --random state", 2, "a random effect does not work"),
        ("fit -y sales -x price --absorb county --method reml", 2, "Leave out --method"),
        ("compare -f 'sales ~ price | county' -f 'sales ~ price | year'", 2, "absorb different terms"),
        ("fit -f 'sales ~ price | county' --absorb year", 2, "Give one of them"),
        ("fit -f 'sales ~ price | county | year'", 2, "misplaced |"),
        ("fit -y sales -x price --absorb 'log(year)'", 2, "cannot be absorbed"),
        ("fit -y sales -x price --cluster county state year tax", 2, "limit of 3"),
        ("fit -y sales -x price --absorb county:year", 1, "each is alone in a level"),
    ],
)
def test_refusals(words, status, message):
    result = lmcli(words, COUNTIES)
    assert (result.status, message in result.err) == (status, True), result.err


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [("LEVERAGE_LEVELS", 8, "--se hc1"), ("GROUPING_LEVELS", 68, "in all"), ("ABSORBED_SUMS", 68 * 3, "sums")],
)
def test_limits(monkeypatch, limit, value, message):
    for allowed in (value, value - 1):
        monkeypatch.setattr(f"lmcli.limits.{limit}", allowed)
        result = lmcli("fit", COUNTIES, "-y sales -x price --absorb county year --se hc3")
        assert (result.status, message in result.err) == (allowed < value, allowed < value)

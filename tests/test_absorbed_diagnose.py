"""diagnose with absorbed terms, against the same model with dummies."""

import csv
import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import SAMPLES, answer, assert_same, close, column, lmcli, numbers, table

COUNTIES = SAMPLES / "counties.csv"
ABSORBED, DUMMIES = "-x price income --absorb county year", "-x price income county 'factor(year)'"


def verdicts(result):
    return {each["check"]: each["verdict"] for each in result["checks"]}


def shared_tests(result):
    """The covariates of Breusch-Pagan's test are others with dummies."""
    return [each for each in result["tests"] if each["term"] != "covariates" and each["test"] != "interaction"]


@pytest.mark.parametrize("settings", [{}, {"block_bytes": 4000, "large": True}])
@pytest.mark.parametrize("more", ["", "--weights population --offset tax"])
def test_measures_and_tests_are_those_with_dummies(settings, more):
    results, rows = [], []
    for model in (ABSORBED, DUMMIES):
        results.append(answer("diagnose", COUNTIES, "-y sales --rows rows.csv", model, more, **settings))
        rows.append(list(csv.DictReader(Path("rows.csv").read_text().splitlines())))
    assert_same(*map(shared_tests, results), digits=8)
    assert column(results[0]["influential"], "line") == column(results[1]["influential"], "line")
    for name in list(rows[0][0])[10:]:
        assert numbers(rows[0], name) == close(numbers(rows[1], name), 8, floor=1e-11), name


def panel(rho=0.0, units=300, periods=4):
    random = np.random.default_rng(1)
    x, errors = random.normal(size=(2, periods, units))
    for at in range(1, periods):
        errors[at] = rho * errors[at - 1] + (1 - rho**2) ** 0.5 * errors[at]
    period, unit = np.indices(x.shape).reshape(2, -1)
    return {"y": (x + errors).ravel() + unit + period, "x": x.ravel(), "unit": unit, "t": period}


@pytest.mark.parametrize(
    ("rho", "errors", "verdict"), [(0, "", "pass"), (0.8, "", "fail"), (0.8, "--cluster unit", "warn")]
)
def test_absorbing_alone_is_not_taken_for_autocorrelation(rho, errors, verdict):
    words = "diagnose -y y -x x --absorb unit t --unit unit --time t"
    found = verdicts(answer(words, errors, stdin=table(**panel(rho))))
    assert (found["autocorrelation"], found["grouping"]) == (verdict, "skipped")


@pytest.mark.parametrize("block_bytes", [None, 50])
def test_lag_1_against_the_whole_hat_matrix(block_bytes):
    data = panel(0.5, units=12) | {"w": np.arange(48) % 5 + 1}
    columns = np.c_[data["x"], np.eye(12)[data["unit"]], np.eye(4)[data["t"]]] * data["w"][:, None] ** 0.5
    m = np.eye(48) - columns @ np.linalg.pinv(columns)
    e = m @ (data["y"] * data["w"] ** 0.5)
    e /= (e @ e / m.trace()) ** 0.5
    shared, both = m.diagonal(12), m.diagonal()[12:] * m.diagonal()[:-12]
    words = "diagnose -y y -x x --absorb unit t --unit unit --time t --weights w"
    test = answer(words, stdin=table(**data), block_bytes=block_bytes)["tests"][-1]
    assert test["statistic"] == close((e[12:] @ e[:-12] - shared.sum()) / (both + shared**2).sum() ** 0.5)


def test_deleting_an_outlier_is_foretold():
    data = panel(units=20)
    data["y"][0], data["x"][0] = data["y"][0] + 60, 6
    result = answer("diagnose -y y -x x --absorb unit t", stdin=table(**data))
    after = answer("fit -y y -x x --absorb unit t --omit-lines 2", stdin=table(**data))["coefficients"][0]["estimate"]
    (finding,) = (each["finding"] for each in result["checks"] if each["check"] == "influence")
    assert f"to {after:#.3g}" in finding


@pytest.mark.parametrize(("limit", "has_leverage"), [(4, True), (3, False)])
def test_checks_that_need_leverage_and_remedies_that_run(monkeypatch, limit, has_leverage):
    monkeypatch.setattr("lmcli.limits.LEVERAGE_LEVELS", limit)
    data = panel(0.8)
    data["y"] += np.random.default_rng(2).normal(size=1200) * np.exp(data["x"])
    Path("d.csv").write_bytes(table(**data, twin=data["x"] + np.sin(np.arange(1200)) / 100))
    result = answer("diagnose d.csv -y y -x x twin --absorb unit t --unit unit --time t --rows rows.csv")
    skipped = [each["check"] for each in result["checks"] if "needs each row's leverage" in each["finding"]]
    assert skipped == ["outliers", "influence", "autocorrelation"] * (not has_leverage)
    first = next(csv.DictReader(Path("rows.csv").read_text().splitlines()))
    assert [bool(first[name]) for name in ("standardized", "leverage", "dfbetas_x")] == [True, *[has_leverage] * 2]
    assert (bool(result["influential"]), verdicts(result)["variance"]) == (has_leverage, "fail")
    for remedy in set(filter(None, column(result["checks"], "remedy"))):
        assert lmcli(shlex.split(remedy)[1:]).status == 0, remedy

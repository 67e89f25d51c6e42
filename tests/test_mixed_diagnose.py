"""diagnose on mixed models and generalized least squares."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from helpers import answer, close, column, lmcli, numbers, table
from scipy import stats

G, T = np.indices((30, 8)).reshape(2, -1)
MODEL = "-f 'y ~ x + t + (t | g)' --time t --unit g"


def data(fault=None):
    random = np.random.default_rng(4)
    (a, b), (x, e) = random.normal(size=(2, 30)), random.normal(size=(2, 240))
    match fault:
        case "linearity":
            e += 0.5 * x**2
        case "variance":
            e *= np.where(G % 2, 3, 1)
        case "autocorrelation":
            for t in range(1, 8):
                e[t == T] -= 0.7 * e[t - 1 == T]
        case "levels":
            b[4] = 15
        case "random_effects":
            a = 3 * np.exp(1.5 * a)
    return {"y": x + 2 * a[G] + b[G] * T + e, "x": x, "t": T, "g": G, "arm": np.where(G % 2, "b", "a")}


def verdicts(result):
    return {each["check"]: each for each in result["checks"]}


def test_sound_data_passes():
    checks = verdicts(answer("diagnose", MODEL, "--fail-on any --plot plots.svg", stdin=table(**data())))
    assert {name for name, each in checks.items() if each["verdict"] != "pass"} <= {"grouping"}
    assert {"random_effects", "levels", "autocorrelation"} <= checks.keys()


@pytest.mark.parametrize("fault", ["linearity", "variance", "autocorrelation"])
def test_a_fault_is_found_and_its_remedy_mends_it(fault):
    Path("d.csv").write_bytes(table(**data(fault)))
    check = verdicts(answer("diagnose d.csv", MODEL.replace("x + t", "x + arm + t")))[fault]
    assert check["verdict"] == "fail"
    assert verdicts(answer(shlex.split(check["remedy"])[1:]))[fault]["verdict"] == "pass"


def test_a_level_that_stands_out_is_named():
    check = verdicts(answer("diagnose", MODEL, stdin=table(**data("levels"))))["levels"]
    assert check["verdict"] == "fail"
    assert "g 4 stands out" in check["finding"]
    assert "g 4 alone moves t" in check["finding"]


def test_skewed_random_effects_trip_their_gate():
    assert lmcli("diagnose", MODEL, "--fail-on random_effects", stdin=table(**data("random_effects"))).status == 3
    assert lmcli("diagnose -y y -x x --fail-on levels", stdin=table(**data())).status == 2


def test_the_statistics_are_those_of_a_dense_covariance():
    d = {name: values[(G < 12) & (G + T != 9)] for name, values in data().items()}
    d["y"][d["g"] == 3] += 3 * d["t"][d["g"] == 3] + 25
    d["x"][d["g"] == 3] -= 25
    options, stdin = "-f 'y ~ x + (1 | g)' --time t --unit g", table(**d)
    fit, result = answer("fit", options, stdin=stdin), answer("diagnose", options, stdin=stdin, block_bytes=900)
    tests = {(each["check"], each["test"], each["term"]): each["statistic"] for each in result["tests"]}
    y, n, sigma = d["y"], len(d["y"]), fit["summary"]["sigma"]
    x, z = np.c_[np.ones(n), d["x"]], np.eye(12)[d["g"]]
    v = np.eye(n) + fit["variance_components"][0]["variance"] / sigma**2 * z @ z.T

    def gls(x, rows=slice(None)):
        whitener = np.linalg.inv(np.linalg.cholesky(v[rows][:, rows]))
        b, (rss,), *_ = np.linalg.lstsq(whitener @ x[rows], whitener @ y[rows])
        return b, rss, np.linalg.inv(x[rows].T @ whitener.T @ whitener @ x[rows])

    b, rss, unscaled = gls(x)
    wider, wider_rss, wider_unscaled = gls(np.c_[x, d["x"] ** 2])
    assert tests["linearity", "curvature", "x"] == close(wider[2] / (wider_rss / (n - 3) * wider_unscaled[2, 2]) ** 0.5)

    freed = [gls(np.c_[x, own]) for own in z.T]
    scores = np.array([np.sign(each[0][2]) * (rss - each[1]) ** 0.5 / sigma for each in freed])
    assert tests["levels", "bonferroni", "g 3"] == close(scores[3] ** 2)
    assert tests["random_effects", "shapiro_wilk", "(Intercept) by g"] == close(stats.shapiro(scores).statistic, 6)
    shift = abs(freed[3][0][1] - b[1]) / (sigma * unscaled[1, 1] ** 0.5)
    assert f"g 3 alone moves x by {shift:.1f} standard" in verdicts(result)["levels"]["finding"]

    inverse = np.linalg.inv(v)
    p = inverse - inverse @ x @ unscaled @ x.T @ inverse
    e, (i,) = p @ y / sigma, np.nonzero(np.diff(d["g"]) == 0)
    spread = np.sqrt((p[i, i] * p[i + 1, i + 1] + p[i, i + 1] ** 2).sum())
    assert tests["autocorrelation", "lag_1", None] == close((e[i] @ e[i + 1] - p[i, i + 1].sum()) / spread)

    rows = lmcli("diagnose", options, "--rows -", stdin=stdin).rows[:3]
    without = [gls(x, np.arange(n) != row) for row in range(3)]
    variances = np.array([each[1] / (n - 3) for each in without])
    shifts = np.array([b[1] - each[0][1] for each in without])
    assert numbers(rows, "dfbetas_x") == close((shifts / np.sqrt(variances * unscaled[1, 1])).tolist())
    ratios = [np.linalg.det(s * each[2]) / np.linalg.det(sigma**2 * unscaled) for s, each in zip(variances, without)]
    assert numbers(rows, "covratio") == close(ratios)
    assert column(result["influential"], "line")[0] == 2 + np.argmax(
        numbers(lmcli("diagnose", options, "--rows -", stdin=stdin).rows, "cooks_distance")
    )


def test_a_file_named_twice_counts_twice():
    Path("a.csv").write_bytes(table(**data()))
    Path("b.csv").write_bytes(table(**data()))
    twice, copied = (
        lmcli("diagnose a.csv", other, "-y y -x x --random g --rows -").rows for other in ("a.csv", "b.csv")
    )
    assert numbers(twice, "residual") == close(numbers(copied, "residual"))

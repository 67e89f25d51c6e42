import base64
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    CRIME,
    DATA,
    PENGUINS,
    ROOT,
    SAMPLES,
    answer,
    assert_same,
    close,
    codes,
    column,
    lmcli,
    numbers,
    process,
    table,
)
from hypothesis import given
from hypothesis import strategies as st

sys.path.insert(0, str(ROOT / "benchmarks"))
import calibration

# Anscombe, "Graphs in Statistical Analysis" (1973).
X = [10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5]
ANSCOMBE = {
    None: (X, [8.04, 6.95, 7.58, 8.81, 8.33, 9.96, 7.24, 4.26, 10.84, 4.82, 5.68]),
    "linearity": (X, [9.14, 8.14, 8.74, 8.77, 9.26, 8.10, 6.13, 3.10, 9.13, 7.26, 4.74]),
    "outliers": (X, [7.46, 6.77, 12.74, 7.11, 7.81, 8.84, 6.08, 5.39, 8.15, 6.42, 5.73]),
    "influence": ([8] * 7 + [19] + [8] * 3, [6.58, 5.76, 7.71, 8.84, 8.47, 7.04, 5.25, 12.5, 5.56, 7.91, 6.89]),
}


def verdicts(result):
    return {each["check"]: each["verdict"] for each in result["checks"]}


@pytest.mark.parametrize("cause", ANSCOMBE)
def test_anscombes_quartet(cause):
    x, y = ANSCOMBE[cause]
    assert answer("diagnose -y y", stdin=table(y=y, x=x))["summary"]["cause"] == cause


@given(st.integers(0, 2**20), st.booleans(), st.integers(0, 17), st.integers(1, 600))
def test_deletion_measures_match_deleting_the_row(seed, weighted, row, block_bytes):
    random = np.random.default_rng(seed)
    data = {"y": random.normal(size=18), "a": random.normal(50, 3, 18), "g": np.array(list("pqr") * 6)}
    data["w"] = random.uniform(0.2, 5, 18) if weighted else np.ones(18)
    model = "-y y -x 'a*g'" + " --weights w" * weighted
    measures = lmcli("diagnose --rows -", model, stdin=table(**data), block_bytes=block_bytes).rows[row]
    whole, without = (
        answer("fit", model, stdin=table(**each))
        for each in (data, {name: np.delete(values, row) for name, values in data.items()})
    )
    b, b_out = (np.array(column(each["coefficients"], "estimate")) for each in (whole, without))
    error = np.array(column(whole["coefficients"], "std_error"))
    s, s_out = whole["summary"]["sigma"], without["summary"]["sigma"]
    a, q, r = data["a"], data["g"] == "q", data["g"] == "r"
    design = np.array([a**0, a, q, r, a * q, a * r]).T * data["w"][:, None] ** 0.5
    rest, y = np.delete(design, row, axis=0), data["y"][row] * data["w"][row] ** 0.5
    h = (np.linalg.qr(design)[0][row] ** 2).sum()
    log_volumes = [2 * np.log(np.abs(np.linalg.qr(each, "r").diagonal())).sum() for each in (design, rest)]
    expected = {
        "leverage": h,
        "studentized_external": (y - design[row] @ b_out)
        / (s_out * (1 + (design[row] @ np.linalg.pinv(rest)) ** 2 @ np.ones(17)) ** 0.5),
        "cooks_distance": ((design @ (b - b_out)) ** 2).sum() / (6 * s**2),
        "dffits": design[row] @ (b - b_out) / (s_out * h**0.5),
        "covratio": (s_out / s) ** 12 * np.exp(log_volumes[0] - log_volumes[1]),
    }
    expected |= {
        f"dfbetas_{each['term']}": value
        for each, value in zip(whole["coefficients"], (b - b_out) / (error * s_out / s))
    }
    assert {name: float(measures[name]) for name in expected} == close(expected, 6, floor=1e-9)


@pytest.mark.parametrize("block_bytes", [1, 500])
def test_block_size_changes_nothing(block_bytes):
    words = "diagnose", PENGUINS, "-y mass -x flipper species sex --ordered --id island --weights bill_depth"
    assert_same(answer(*words, block_bytes=block_bytes, large=True), answer(*words), 7)


@pytest.mark.parametrize("errors", ["", "--se hc3"])
def test_slopes_in_levels_that_lie_far_apart(errors):
    """Each level has its own line, so moving a level along x changes no row's measures or prediction."""
    random = np.random.default_rng(0)
    y, x, level = random.normal(size=30), random.integers(0, 100, 30), np.arange(30) % 3
    found = []
    for gap in (0, 10**8):
        data = table(y=y, x=x + gap * level, g=np.array(list("pqr"))[level])
        assert lmcli("fit -y y -x 'x*g' --save m.json", errors, stdin=data).status == 0
        rows = lmcli("diagnose -y y -x 'x*g' --rows -", stdin=data).rows
        found.append(numbers(rows, "leverage") + numbers(lmcli("predict m.json", stdin=data).rows, "std_error"))
    assert found[1] == close(found[0], 7)


def test_rows_keep_their_order_cells_and_gaps():
    rows = lmcli("diagnose", PENGUINS, "-y mass -x sex --rows -", block_bytes=700).rows
    lines = PENGUINS.read_text().splitlines()[1:]
    assert [",".join(list(row.values())[:8]) for row in rows] == lines
    assert [value is None for value in numbers(rows, "fitted")] == ["NA" in line for line in lines]


def test_lines_are_those_of_the_file():
    text = CRIME.read_text().replace("Alaska", '\n"Ala\nska"')
    (worst,) = answer(
        "diagnose -y murder -x poverty urban --id state --top 1", stdin=b"Crime in 2009\n" + text.encode()
    )["influential"]
    assert (worst["id"], worst["line"]) == ("District of Columbia", 13)


@pytest.mark.parametrize(("lone", "verdict"), [(["a"] * 10 + ["b"], "warn"), ([0] * 10 + [3], "fail")])
def test_a_row_of_leverage_one(lone, verdict):
    result = answer("diagnose -y y", stdin=table(y=ANSCOMBE[None][1], x=X, lone=lone))
    assert verdicts(result)["influence"] == verdict
    assert [result["influential"][0][key] for key in ("line", "leverage", "cooks_distance")] == [12, 1, None]
    assert "leverage_one" in codes(result)


@pytest.mark.parametrize(
    ("columns", "code"),
    [
        ({"y": [2 * x for x in X], "x": X}, "exact_fit"),
        ({"y": [1, 5, 4], "x": [1, 2, 4]}, "too_few_rows"),
        ({"y": [1, 5], "x": [1, 2]}, "no_residual_df"),
    ],
)
def test_what_cannot_be_checked_is_skipped_with_a_reason(columns, code):
    result = answer("diagnose -y y --ordered --plot p.png", stdin=table(**columns))
    assert set(verdicts(result).values()) == {"skipped"}
    assert all(column(result["checks"], "finding"))
    assert set(column(result["influential"], "studentized_external")) == {None}
    assert codes(result) == [code]


def test_aliased_columns():
    result = answer("diagnose", DATA, "-y y -x a b 'I(a + b)' c")
    assert [gvif is None for gvif in column(result["collinearity"], "gvif")] == [True, True, True, False]
    assert verdicts(result)["collinearity"] == "warn"
    assert result["influential"][0]["dfbetas_I(a + b)"] is None


@pytest.mark.parametrize("departure", calibration.SLIGHT)
def test_a_slight_departure_in_a_million_rows_does_not_fail(departure):
    (advice,) = calibration.advices(1, 1_000_000, departure)
    assert any(verdict.is_slight for verdict in advice.diagnosis.verdicts.values())
    assert not advice.diagnosis.failed


@pytest.mark.parametrize(("n", "runs"), [(30, 300), (300, 200), (30_000, 20)])
def test_sound_data_seldom_fails(n, runs):
    assert calibration.false_alarms(runs, n)[0] <= 0.05


def test_collinearity_and_its_remedy():
    (check,) = [
        each
        for each in answer("diagnose", SAMPLES / "longley.csv", "-y employed")["checks"]
        if each["verdict"] == "fail"
    ]
    assert check["check"] == "collinearity"
    assert len(answer(shlex.split(check["remedy"])[1:])["selected"]) < 6


def test_fail_on_names_its_checks():
    words = "diagnose", CRIME, "-y murder -x poverty urban --fail-on"
    assert [lmcli(*words, checks).status for checks in ("collinearity", "collinearity outliers", "any")] == [0, 3, 3]
    assert lmcli(*words, "autocorrelation").status == 2


@pytest.mark.parametrize(("name", "start"), [("p.png", b"\x89PNG"), ("p.svg", b"<?xml"), ("p.pdf", b"%PDF")])
def test_figures_repeat_to_the_byte(name, start):
    drawn = []
    for _ in range(2):
        assert lmcli("diagnose", DATA, "-y y -x a group --plot", name).status == 0
        drawn.append(Path(name).read_bytes())
    assert drawn[0].startswith(start)
    assert drawn[0] == drawn[1]


def test_a_large_figure_is_a_sample_that_keeps_the_extremes():
    data = calibration.sample(np.random.default_rng(0), 30_000)
    data["y"][12_343] += 9
    assert lmcli("diagnose -y y -x a b --plot p.svg", stdin=table(**data)).status == 0
    figure = Path("p.svg").read_text()
    assert "of 30,000 rows that keeps the extremes" in figure
    assert "<!-- 12345 -->" in figure


def test_the_page_is_self_contained_and_keeps_text_as_text():
    name = "<script>$\\frac{$</script>"
    data = DATA.read_text().replace(",a,", f",{name},", 1).encode()
    assert lmcli("diagnose -y y --report r.html -x", [name], stdin=data).status == 0
    page = Path("r.html").read_text()
    assert "<script" not in page
    (image,) = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert base64.b64decode(image.removeprefix("data:image/png;base64,")).startswith(b"\x89PNG")


def test_matplotlib_loads_only_to_draw():
    imports = process("diagnose", DATA, "-y y", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert b"numpy" in imports
    assert b"matplotlib" not in imports

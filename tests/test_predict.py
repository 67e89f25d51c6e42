import json
import math
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, FIXTURES, PENGUINS, answer, close, codes, column, lmcli, numbers, table


def predict(training, options, new, more=""):
    assert lmcli("fit --save m.json", training, options).status == 0
    return lmcli("predict m.json", more, stdin=new)


def test_each_row_gets_its_own_status():
    new = b"species,island,flipper\nAdelie,Dream,190\nAdelie,Dream,400\nAdelie,,190\n"
    new += b"Emperor,Dream,190\nGentoo,Dream,210\nAdelie,Dream,-1\n"
    result = predict(PENGUINS, "-f 'mass ~ species*island + log(flipper)'", new)
    assert column(result.rows, "status") == [
        "ok",
        "extrapolation",
        "missing",
        "unseen_level",
        "not_estimable",
        "not_estimable",
    ]
    assert [value is None for value in numbers(result.rows, "fitted")] == [False, False, True, True, True, True]
    assert "2 rows marked not_estimable" in result.err


def test_an_aliased_column_must_keep_its_relation():
    Path("d.csv").write_bytes(table(y=[1, 3, 2, 7, 5], a=[1, 2, 3, 4, 6], b=[3, 5, 7, 9, 13]))
    assert column(predict("d.csv", "-y y", b"a,b\n2.5,6\n2.5,6.001\n").rows, "status") == ["ok", "not_estimable"]


def test_training_rows_are_never_extrapolation_and_match_diagnose():
    model = "-f 'mass ~ poly(year, 2)*species + flipper*sex'"
    rows = predict(PENGUINS, model, PENGUINS.read_bytes()).rows
    assert set(column(rows, "status")) == {"ok", "missing"}
    assert numbers(rows, "fitted") == close(numbers(lmcli("diagnose", PENGUINS, model, "--rows -").rows, "fitted"))


def test_a_row_does_not_depend_on_the_others_by_a_bit():
    together = predict(DATA, "-f 'y ~ a*b*c + group + w'", DATA.read_bytes())
    assert lmcli("predict m.json", DATA, block_bytes=1).out == together.out


@pytest.mark.parametrize(
    ("function", "back"), [("log", math.exp), ("log10", lambda x: 10**x), ("sqrt", lambda x: x * x)]
)
def test_the_original_scale(function, back):
    (row,) = predict(PENGUINS, f"-f '{function}(mass) ~ flipper'", b"flipper\n200\n").rows
    for name in ("fitted", "conf_low", "pred_high"):
        assert float(row[f"{name}_original"]) == close(back(float(row[name])))


def test_robust_errors_carry_over():
    (row,) = predict(DATA, "-y y -x a group --se hc3", b"a,group\n0,east\n").rows
    intercept = answer("fit", DATA, "-y y -x a group --se hc3")["coefficients"][0]
    assert [float(row[key]) for key in ("std_error", "conf_low")] == close(
        [intercept[key] for key in ("std_error", "conf_low")]
    )


def test_a_weighted_model_says_which_weight_it_assumes():
    assumed = predict(DATA, "-y y -x a --weights w", b"a\n10\n")
    assert "weight of 1" in assumed.err
    given = lmcli("predict m.json --weights 1", stdin=b"a\n10\n")
    assert (given.out, given.err) == (assumed.out, "")


@pytest.mark.parametrize("format", ["csv", "json"])
def test_cells_pass_through(format):
    notes = ["=1+1", 'a "b", c', "two\nlines", " é ", "", "007"]
    result = predict(DATA, "-y y -x a", table(note=notes, a=["10.50"] * 6, status=["old"] * 6), f"--format {format}")
    rows = result.rows if format == "csv" else result.json["rows"]
    assert [column(rows, name) for name in ("note", "a", "input_status")] == [notes, ["10.50"] * 6, ["old"] * 6]


@pytest.mark.parametrize("format", ["tsv", "table", "markdown", "latex"])
def test_other_formats(format):
    assert "extrapolation" in predict(DATA, "-y y -x a", b"a\n100\n", f"--format {format}").out


def test_no_rows_in_no_rows_out():
    assert predict(DATA, "-y y -x a", b"a\n").out == "a,fitted,std_error,conf_low,conf_high,pred_low,pred_high,status\n"
    assert answer("predict m.json", stdin=b"a\n")["rows"] == []


def test_levels_and_missing_values_are_read_as_in_training():
    Path("d.csv").write_bytes(table(y=[1, 2, 4, 3, 7, 9], country=["NA", "ZA"] * 3, dose=[1, 1, 2, 2, 3, 3]))
    rows = predict("d.csv", "-y y --factor dose --na ''", b"country,dose\nNA,2.0\nZA,high\n").rows
    assert column(rows, "status") == ["ok", "unseen_level"]


def test_select_saves_only_what_it_chose():
    selected = answer("select", DATA, "-y y --criterion bic --save s.json")["selected"]
    assert "c" not in selected
    new = b"a,b,group\n9,20,north\n"
    assert numbers(lmcli("predict s.json", stdin=new).rows, "pred_low") == close(
        numbers(predict(DATA, ["-y", "y", "-x", *selected], new).rows, "pred_low")
    )


def test_a_saved_model_does_not_grow_with_the_rows():
    y, x = np.random.default_rng(0).normal(size=(2, 5000))
    lmcli("fit -y y --save m.json", stdin=table(y=y, x=x))
    assert Path("m.json").stat().st_size < 2500


@pytest.mark.parametrize("fixture", ["model-v1.json", "model-v2.json"])
def test_each_version_still_opens(fixture):
    """The fixture is the model of the first case in reference/predict.R, as its format first wrote it."""
    cases = json.loads((FIXTURES / "reference.json").read_text())
    expected = next(case["rows"] for name, case in cases.items() if name.startswith("predict"))
    result = answer("predict", FIXTURES / fixture, DATA, "--weights w")
    assert {key: column(result["rows"][:8], key) for key in expected} == {
        key: close(values) for key, values in expected.items()
    }
    assert codes(result) == []


@pytest.mark.parametrize("fixture", ["model-v1-groups.json", "model-v2-groups.json"])
def test_groups_aliases_and_robust_errors_still_open(fixture):
    model = "-f 'log(mass) ~ flipper + I(2*flipper) + island + factor(year)' --by species --se hc3"
    fresh = predict(PENGUINS, model, PENGUINS.read_bytes()).rows
    kept = lmcli("predict", FIXTURES / fixture, PENGUINS).rows
    assert column(kept, "status") == column(fresh, "status")
    assert numbers(kept, "conf_low_original") == close(numbers(fresh, "conf_low_original"))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: text.replace('"fitted": [', '"fitted": [1'), "checksum"),
        (lambda text: text.replace('"root"', '"rot"'), "field `root`"),
        (lambda text: text.replace('"response": "y"', '"response": "__import__(os)"'), "unknown function"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "newer"),
        (lambda text: '{"name": "other"}', "not an lmcli model"),
        (lambda text: "y,a\n1,2\n", "not an lmcli model"),
    ],
)
def test_a_bad_model_file(change, words):
    Path("m.json").write_text(change((FIXTURES / "model-v1.json").read_text()))
    result = lmcli("predict m.json", DATA)
    assert (result.status, result.out) == (1, "")
    assert words in result.err


def test_saved_splines_scales_and_conditions_still_open():
    fresh = predict(
        PENGUINS, "-f 'mass ~ ns(flipper, 3) + scale(bill_depth) + I(sex == \"male\")'", PENGUINS.read_bytes()
    ).rows
    kept = lmcli("predict", FIXTURES / "model-v2-derived.json", PENGUINS).rows
    assert numbers(kept, "pred_low") == close(numbers(fresh, "pred_low"))

"""Mixed models and generalized least squares against lme4, lmerTest, nlme and mmrm. reference/ holds the R side."""

import json

import numpy as np
import pytest
from helpers import FIXTURES, answer, close, column, lmcli

CASES = json.loads((FIXTURES / "mixed.json").read_text())
VISITS = FIXTURES / "visits.csv"


def predicted(model, options=""):
    rows = answer("predict", model, VISITS, options)["rows"][:12]
    for row in rows:
        # What the prediction interval implies of a new row's own SD.
        widening = (row["pred_high"] - row["fitted"]) / (row["conf_high"] - row["fitted"])
        row["spread"] = row["std_error"] * np.sqrt(widening**2 - 1)
    return {"rows": rows}


def tables_of(case, **settings):
    command, options = case.split(" ", 1)
    if command == "predict":
        model, _, options = f"{options} ".partition(" -- ")
        assert lmcli("fit", VISITS, model, "--save m.json", **settings).status == 0
        return predicted("m.json", options)
    if command == "diagnose":
        rows = lmcli("diagnose", VISITS, options, "--rows -", **settings).rows[:12]
        return {"rows": [{key: float(row[key]) for key in CASES[case]["rows"]} for row in rows]}
    result = answer(command, VISITS, options, **settings)
    return {name: [table] if isinstance(table, dict) else table for name, table in result.items()}


def assert_matches(tables, reference):
    """R's optimizers and numerical Hessians are good to about four digits."""
    for table, columns in reference.items():
        for key, expected in columns.items():
            digits = 8 if key in ("log_likelihood", "aic", "bic") else 2 if "p_value" in key else 3.5
            floor = 0 if "p_value" in key else 1e-6 if digits == 8 else 1e-4
            floor = 1e-3 if table == "error_parameters" and key != "estimate" else floor
            expected = [close(each, digits, floor) if type(each) in (int, float) else each for each in expected]
            assert column(tables[table], key) == expected, f"{table}.{key}"


@pytest.mark.parametrize("case", CASES)
def test_matches_r(case):
    assert_matches(tables_of(case, block_bytes=2000), CASES[case])


@pytest.mark.parametrize(
    ("name", "model"),
    [("mixed", "(1 | rater) + offset(base)' --weights w"), ("gls", "--variance arm --correlation ar1")],
)
def test_models_saved_in_format_2_still_open(name, model):
    cases = [case for case in CASES if case.startswith("predict") and model in case]
    assert cases
    for case in cases:
        assert_matches(predicted(FIXTURES / f"model-v2-{name}.json", f"{case} ".partition(" -- ")[2]), CASES[case])

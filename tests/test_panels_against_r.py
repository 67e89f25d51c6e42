"""Absorbed terms, multi-way clusters and instruments against fixest, ivreg and sandwich. See reference_panels.R."""

import json

import pytest
from helpers import FIXTURES, SAMPLES, answer, close, column, lmcli

CASES = json.loads((FIXTURES / "panels.json").read_text())
COUNTIES = SAMPLES / "counties.csv"


def assert_matches(result, reference):
    for name, columns in reference.items():
        records = result[name] if isinstance(result[name], list) else [result[name]]
        for key, expected in columns.items():
            assert column(records, key) == close(
                expected, 6 if "p_value" in key else 8, floor=1e-12 * (name == "effects")
            ), f"{name}.{key}"


@pytest.mark.parametrize("settings", [{}, {"block_bytes": 5000, "large": True}])
@pytest.mark.parametrize("case", [case for case in CASES if case.startswith("fit")])
def test_fit(case, settings):
    assert_matches(answer(case, COUNTIES, **settings), CASES[case])


@pytest.mark.parametrize(
    ("kind", "formula"),
    [
        ("absorbed", "sales ~ price + income | county + state:year"),
        ("instrumented", "sales ~ income | price ~ tax + freight"),
    ],
)
def test_predict_from_a_new_file_and_from_one_of_an_earlier_release(kind, formula):
    answer("fit", COUNTIES, ["-f", formula], "--save model.json")
    for model in ("model.json", FIXTURES / f"model-v2-{kind}.json"):
        assert_matches({"rows": answer("predict", model, COUNTIES)["rows"][:20]}, CASES[f"predict {kind}"])


def test_saved_models_keep_their_tables():
    screen = lmcli("table", *(FIXTURES / f"model-v2-{kind}.json" for kind in ("absorbed", "instrumented"))).out
    assert "state:year fixed effects" in screen and "First-stage F, price" in screen

"""Every command against R 4.5. reference.R holds the R side of each case."""

import json

import pytest
from helpers import FIXTURES, SAMPLES, answer, close, column, lmcli

CASES = json.loads((FIXTURES / "reference.json").read_text())


@pytest.mark.parametrize(("block_bytes", "large"), [(None, False), (1, True), (200, True), (200, False)])
@pytest.mark.parametrize("case", CASES)
def test_matches_r(case, block_bytes, large):
    command, name, options = case.split(" ", 2)
    settings = {"block_bytes": block_bytes, "large": large}
    if command == "predict":
        assert lmcli("fit", SAMPLES / name, options, "--save m.json", **settings).status == 0
        result = answer("predict m.json", SAMPLES / name, "--weights w", **settings)
        result["rows"] = result["rows"][:8]
    else:
        result = answer(command, SAMPLES / name, options, **settings)
    for table, columns in CASES[case].items():
        records = [result[table]] if table == "summary" else result[table]
        for key, expected in columns.items():
            # R finds Tukey's quantile to four digits.
            digits = 4 if table == "pairs" and key == "conf_low" else 7 if "p_value" in key else 9
            assert column(records, key) == close(expected, digits), f"{table}.{key}"

"""Every number of every command against R 4.5. reference/ holds the R side of each case."""

import json
import re
from decimal import Decimal

import pytest
from helpers import FIXTURES, ROOT, SAMPLES, answer, close, column, lmcli

CASES = json.loads((FIXTURES / "reference.json").read_text())
FIGURE = re.compile(r"(?<![\w.])(?<!, )-?\d+(?:\.\d+)?(?:e-?\d+)?")
# The documented keys that hold no number. Any other needs a reference.
NOT_NUMBERS = {
    *("formula", "errors", "reference", "hypothesis", "contrast", "conclusion", "command", "terms", "finding"),
    *("remedy", "advice", "file", "id", "status", "estimable", "p_values_optimistic", "within"),
    *("kind", "lines", "still_failing", "omitted_lines"),
}


def tables_of(case, blocks=None, large=False):
    """The command's tables, each as a list of records."""
    command, name, options = case.split(" ", 2)
    path = (FIXTURES if (FIXTURES / name).exists() else SAMPLES) / name
    settings = {"block_bytes": blocks and max(path.stat().st_size // blocks, 1), "large": large}
    if command == "predict":
        model, _, options = f"{options} ".partition(" -- ")
        assert lmcli("fit", path, model, "--save m.json", **settings).status == 0
        return {"rows": answer("predict m.json", path, options, **settings)["rows"][:8]}
    result = answer(command, path, options, **settings)
    result["selected"] = [{"term": term} for term in result.get("selected", [])]
    if "repair" not in CASES[case]:
        # test_repairs.py has the other kinds.
        result.pop("repair", None)
    for row in result.get("influential", []):
        # R names the coefficients otherwise.
        for number, key in enumerate([key for key in row if key.startswith("dfbetas_")], start=1):
            row[f"dfbetas_{number}"] = row.pop(key)
    return {name: [table] if isinstance(table, dict) else table for name, table in result.items()}


def assert_columns_match(tables, reference):
    printed = {
        (table, key)
        for table, records in tables.items()
        for record in records
        for key, value in record.items()
        if type(value) in (int, float)
    }
    assert not {(table, key) for table, key in printed if key not in reference.get(table, {})}, "no reference"
    for table, columns in reference.items():
        for key, expected in columns.items():
            # R finds Tukey's quantile to four digits, and his tail to 1e-9.
            is_tukey = table == "pairs" and key not in ("estimate", "std_error", "df")
            digits, floor = (4, 1e-9) if is_tukey else (7 if "p_value" in key else 9, 0)
            expected = [close(each, digits, floor) if type(each) in (int, float) else each for each in expected]
            assert column(tables[table], key) == expected, f"{table}.{key}"


def assert_sentences_match(tables, figures, words):
    """Every figure is R's, rounded to the digits shown."""
    sentences = {each["check"]: each["finding"] for each in tables.get("checks", [])}
    if "models" in tables:
        sentences["conclusion"] = tables["summary"][0]["conclusion"]
    for name, sentence in sentences.items():
        shown = list(map(Decimal, FIGURE.findall(sentence)))
        rounded = [pytest.approx(float(each), abs=0.5001 * 10.0 ** each.as_tuple().exponent) for each in shown]
        assert figures.get(name, []) == rounded, sentence
        assert all(each in sentence for each in words.get(name, [])), sentence
        assert sentence.count(" for ") == " ".join(words.get(name, [])).count(" for ") + ("allow for" in sentence)


def assert_matches(case, **settings):
    tables, reference = tables_of(case, **settings), dict(CASES[case])
    assert_sentences_match(tables, reference.pop("figures", {}), reference.pop("words", {}))
    assert_columns_match(tables, reference)


@pytest.mark.parametrize(("blocks", "large"), [(None, False), (7, True)])
@pytest.mark.parametrize("case", CASES)
def test_matches_r(case, blocks, large):
    assert_matches(case, blocks=blocks, large=large)


@pytest.mark.parametrize(("blocks", "large"), [(10**6, True), (17, False)])
@pytest.mark.parametrize("case", [case for case in CASES if re.search(r" (data|warpbreaks)\.csv", case)])
def test_matches_r_in_small_blocks(case, blocks, large):
    assert_matches(case, blocks=blocks, large=large)


def test_every_documented_number_has_a_reference():
    referenced = {
        (case.split()[0], table, re.sub(r"_\d+$", "", key))
        for case, tables in CASES.items()
        for table, columns in tables.items()
        for key, values in columns.items()
        if set(values) != {None}
    }
    rows = re.findall(r"^\|( `\w+`)? \| `(\w+)`[^|]*\|([^|]*)\|$", (ROOT / "docs/output.md").read_text(), re.MULTILINE)
    documented, command = set(), None
    for named, table, keys in rows:
        command = named.strip(" `") or command
        keys = " ".join(re.findall(r"`([a-z\d_ ]+)`", re.sub(r"As `\w+`|which is .*|[.;] .*", "", keys))).split()
        documented |= {(command, table, re.sub(r"_\d+$", "", key)) for key in keys if key not in NOT_NUMBERS}
    assert {command for command, _, _ in documented} == {case.split()[0] for case in CASES}
    assert {each for each in documented - referenced if each[2] not in ("term", "test", "check", "step")} == set()

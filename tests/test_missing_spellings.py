"""--na adds to the usual spellings, and a number in it matches by value."""

import shlex
from pathlib import Path

import pyarrow as pa
import pytest
from helpers import answer, assert_same, column, lmcli, table
from pyarrow import parquet

Y = [at * at % 11 for at in range(24)]


def with_cells(*cells):
    return table(y=Y, x=[at % 5 for at in range(24)], g=[*cells, *[1, 2] * 12][:24])


def test_it_adds_to_the_usual_spellings():
    assert_same(answer("fit -y y --na '?'", stdin=with_cells("?", "NA")), answer("fit -y y", stdin=with_cells("", "")))


def test_an_empty_value_replaces_them():
    result = answer("fit -y y -x g --factor g --na '' '?'", stdin=with_cells("?", "NA"))
    assert (column(result["coefficients"], "term")[1:], result["summary"]["n"]) == (["g[2]", "g[NA]"], 23)


@pytest.mark.parametrize("words", ["-x g", "-x g --factor g", "-x x --by g", "-x x --cluster g"])
def test_a_number_matches_by_value(words):
    coded = lmcli("fit -y y --na -9 --format csv", words, stdin=with_cells("-9.0", "-9", "-9e0"))
    assert coded.rows == lmcli("fit -y y --format csv", words, stdin=with_cells("", "", "")).rows


@pytest.mark.parametrize("words", ["", "--factor g"])
def test_a_number_matches_float32(words):
    parquet.write_table(pa.table({"y": Y, "g": pa.array([-999.9, None, *[1, 2] * 11], pa.float32())}), "d.parquet")
    expected = answer("fit -y y -x g", words, stdin=with_cells("", ""))
    assert_same(answer("fit d.parquet -y y --na -999.9", words), expected)


def test_a_code_does_not_hide_padding():
    data = table(y=Y, g=["-9", *["10"] * 21, "07", "07"])
    assert column(answer("fit -y y --na -9", stdin=data)["coefficients"], "term")[1:] == ["g[10]"]


@pytest.mark.parametrize("words", ["", "--factor g", "--thousands ,"])
def test_a_spelling_that_is_not_utf8(words):
    data = with_cells("?", "?").replace(b"?", b"\xff")
    assert answer("fit -y y", ["--na", "\udcff"], words, stdin=data)["summary"]["n"] == 22


def test_predict_adds_to_the_spellings_of_training():
    answer("fit -y y -x g --na '?' --save m.json", stdin=with_cells("?"))
    Path("new.csv").write_text("g\n?\nNA\nlost\n1\n")
    assert column(lmcli("predict m.json new.csv --na lost").rows, "status") == ["missing"] * 3 + ["ok"]


@pytest.mark.parametrize("given", [[], ["?"], [""], ["", "NA", "-9"]])
def test_suggested_commands_repeat_it(given):
    Path("d.csv").write_bytes(table(x=range(1, 41), y=[at**3 + at % 3 for at in range(1, 41)]))
    screen = lmcli("diagnose d.csv -y y", [f"--na={text}" for text in given]).out
    words = shlex.split(next(line for line in screen.splitlines() if line.strip().startswith("lmcli ")))
    assert [words[at + 1] for at, word in enumerate(words) if word == "--na"] == given

"""What a column is taken for depends on all its cells, and on neither their order nor the file's format."""

import shlex
from pathlib import Path

import pyarrow as pa
import pytest
from helpers import answer, assert_same, close, column, lmcli, numbers, table
from pyarrow import parquet


def labelled(*labels, each=60):
    cells = [label for label in labels for _ in range(each)]
    rows = range(len(cells))
    return table(y=[at // each * 10 + at % 2 for at in rows], x=[at % 7 for at in rows], id=cells)


@pytest.mark.parametrize("block_bytes", [None, 200])
@pytest.mark.parametrize("words", ["-x id --factor id", "-x x --by id", "-x x --cluster id"])
@pytest.mark.parametrize("pair", [("1.1", "1.10"), ("1E2", "10E1"), ("100", "1E2"), ("1E2", "100.0")])
def test_two_spellings_of_a_number_are_refused_until_read_as_text(pair, words, block_bytes):
    refused = lmcli("fit -y y", words, stdin=labelled(pair[0], "7", pair[1]), block_bytes=block_bytes)
    assert refused.status == 1
    assert all(text in refused.err for text in (*map(repr, pair), "line 2", "line 122", "--text id"))
    as_text = lmcli("fit -y y --format csv --text id", words, stdin=labelled(pair[0], "7", pair[1])).rows
    as_words = lmcli("fit -y y --format csv", words, stdin=labelled(f"a{pair[0]}", "a7", f"a{pair[1]}")).rows
    assert len(as_text) == len(as_words)
    if "--factor" not in words:
        assert sorted(numbers(as_text, "std_error")) == close(sorted(numbers(as_words, "std_error")))


def test_spellings_are_compared_across_files():
    Path("a.csv").write_bytes(labelled("1.1", "2"))
    Path("b.csv").write_bytes(labelled("1.10", "2"))
    assert "'1.1' at a.csv, line 2" in lmcli("fit a.csv b.csv -y y --factor id").err
    Path("b.csv").write_bytes(labelled("1.1", "2").replace(b",", b";").replace(b".", b","))
    assert answer("fit a.csv b.csv -y y -x id --factor id")["summary"]["rank"] == 2


def test_a_whole_number_merges_with_its_point_zero():
    result = answer("fit -y y -x id --factor id", stdin=labelled("-1", "-1.0", "0.50", "6", "6.0", "6.00", "1e+05"))
    assert column(result["coefficients"], "term")[1:] == ["id[0.5]", "id[6]", "id[100000]"]


def test_predict_reads_text_as_typed():
    answer("fit -y y -x id --text id --save m.json", stdin=labelled("1.1", "1.10"))
    assert numbers(lmcli("predict m.json", stdin=b"id\n1.10\n1.1\n1.100\n").rows, "fitted") == close([10.5, 0.5, None])


def test_suggested_commands_repeat_text():
    Path("d.csv").write_bytes(table(x=range(1, 41), y=[at**3 for at in range(1, 41)], id=["1.1", "1.10"] * 20))
    screen = lmcli("diagnose d.csv -y y --text id").out
    words = shlex.split(next(line for line in screen.splitlines() if line.strip().startswith("lmcli ")))
    assert "id[1.10]" in lmcli(["fit", *words[2:]]).out


DAYS = [day for day in (20231230, 20231231, 20240101, 20240102, 20240103) for _ in range(150)]


@pytest.mark.parametrize("days", [DAYS, DAYS[::7] * 7, [None] * 200 + DAYS], ids=["sorted", "mixed", "late"])
@pytest.mark.parametrize("path", ["d.csv", "d.parquet"])
def test_compact_dates_are_refused_in_any_order_or_format(days, path):
    columns = {"y": [at % 7 for at in range(len(days))], "day": days}
    Path("d.csv").write_bytes(table(**columns))
    parquet.write_table(pa.table(columns), "d.parquet")
    assert "holds dates such as '20231230'" in lmcli("fit -y y", path, block_bytes=500).err
    assert [answer("fit -y y -x", term, path)["summary"]["rank"] for term in ("'I(day)'", "'factor(day)'")] == [2, 5]


def test_numbers_that_only_start_like_dates_are_numbers():
    data = table(y=[at % 7 for at in range(111)], x=[*DAYS[::7], 20249999, 5, 6])
    assert_same(answer("fit -y y", stdin=data, block_bytes=300)["summary"], answer("fit -y y", stdin=data)["summary"])


def test_a_search_for_other_spellings_does_not_hide_dates_written_as_numbers():
    data = table(y=[1, 4, 2, 8, 5, 7], d=range(20240111, 20240117), id=["1E2", "7"] * 3)
    assert "--date-format" in lmcli("fit -y y -x d id --factor id", stdin=data).err

"""Where a table starts and ends in a text file, and whether its quotes are quoting."""

import gzip
import tracemalloc
from pathlib import Path

import pytest
from helpers import answer, assert_same, column, lmcli, table

FIRST, SECOND = "y,x\n1,1\n2,3\n4,4\n", "y;x\n5;6\n7;7\n8;9\n9;12\n"
MONTHS = "month,y,x\n" + "".join(f"{at % 12 + 1},{at % 7},{at}\n" for at in range(200))


@pytest.mark.parametrize("first", [FIRST, "a,b\n1,1\n2,3\n4,4\n", "0,2\n1,1\n2,3\n4,4\n"])
def test_rows_are_never_a_title(first):
    refused = lmcli("fit -y y -x x", stdin=(first + SECOND).encode())
    assert (refused.status, "line 5" in refused.err, "--skip 4" in refused.err) == (1, True, True)
    assert_same(answer("fit -y y --skip 4", stdin=(first + SECOND).encode()), answer("fit -y y", stdin=SECOND.encode()))


def test_settings_above_the_header_are_a_title():
    titled = "Station,12\nLatitude,52.1\nx,metres\n\n" + FIRST
    assert_same(answer("fit -y y -x x", stdin=titled.encode()), answer("fit -y y", stdin=FIRST.encode()))


@pytest.mark.parametrize("header", ["year,y,x", "Year;Y;X", "y,x"])
@pytest.mark.parametrize("title", ["Annual means", "Annual means,,"])
def test_a_second_table_is_named_by_its_header(title, header):
    data = f"{MONTHS}\n{title}\n{header}\n2020,3,4\n2021,5,6\n"
    refused = lmcli("fit -y y -x x", stdin=data.encode())
    assert "line 204 repeats the header" in refused.err
    assert "emove" not in refused.err


def test_levels_named_like_columns_are_no_header():
    data = table(y=["NA", *range(11)], a=["a", "c"] * 6, b=["b", "b", "d"] * 4, room=["1A"] * 6 + ["2B"] * 6)
    assert answer("fit -y y", stdin=data)["summary"]["n"] == 11


def test_words_inside_backticks_are_not_names():
    data = b"Site name,Mean air temp\nOld Mill Road Park,2\nNew Mill Road Park,3\nTop Mill Road Park,7\n"
    assert answer("fit -f '`Mean air temp` ~ 1'", stdin=data)["coefficients"][0]["estimate"] == 4


@pytest.mark.parametrize("block_bytes", [None, 1, 50])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("order", [1, -1])
def test_quotes_in_tab_separated_text(order, end, block_bytes):
    plain = ['"', "pipe", '2" pipe', '"Big" pipe', '"open', "pipe", 'shut"']
    quoted = {'"a\tb"': "a\tb", '"5"" pipe"': '5" pipe', f'"two{end}{end}lines{end}"': f"two{end}{end}lines{end}"}
    cells = [*plain, *quoted, *plain, '"']
    rows = [("note", "x", "y"), *((cell, str(at), str(at * at % 7)) for at, cell in enumerate(cells))]
    Path("d.tsv").write_bytes("".join("\t".join(row[::order]) + end for row in rows).encode())
    assert answer("fit d.tsv -y y -x x --save m.json", block_bytes=block_bytes)["summary"]["n"] == len(cells)
    notes = column(lmcli("predict m.json d.tsv", block_bytes=block_bytes).rows, "note")
    assert notes == [quoted.get(cell, cell) for cell in cells]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_skipped_lines_are_not_kept(pack):
    clean = table(y=[1, 2, 4], x=[1, 3, 4])
    expected = answer("fit -y y", stdin=clean)
    Path("d").write_bytes(pack((b"x" * 98 + b"\r\n") * 300_000 + clean))
    tracemalloc.start()
    result = answer("fit d -y y --skip 300000")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_same(result, expected)
    assert peak < 15e6

"""--omit-lines gives the result of the file without those lines, and messages offer it ready to paste."""

import gzip
import io
import re
from pathlib import Path

import pytest
from helpers import answer, assert_same, column, lmcli
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import csv, parquet

from lmcli.data.omitted import END, LineRange, Omitted

HEADER = "y,x,z\n"
ROWS = [f"{at * at % 11 + 0.37 * at},{1.21 * at},{at % 7 + 0.13 * at}\n" for at in range(30)]
CLEAN = HEADER + "".join(ROWS)
TOTAL = ",".join(str(sum(map(float, cells))) for cells in zip(*(row.split(",") for row in ROWS))) + "\n"


def slopes(*words, **settings):
    return answer("fit -y y -x x z", *words, **settings)["coefficients"]


def without(*lines):
    return "".join(row for line, row in enumerate([HEADER, *ROWS], 1) if line not in lines).encode()


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([b"a\n", b"bb\r\n", b"ccc\r", b"d,d\n"]), max_size=12),
    st.lists(st.tuples(st.integers(1, 12), st.sampled_from([0, 1, 3, END])), max_size=3),
    st.integers(1, 9),
)
def test_other_lines_keep_their_numbers(lines, ranges, size):
    ranges = [LineRange(first, min(first + more, END)) for first, more in ranges]
    text = b"".join(lines)
    blanked = b"".join(Omitted.of("d", ["d"], ranges).blanked(text[at : at + size] for at in range(0, len(text), size)))
    kept = [(at, line.strip()) for at, line in enumerate(lines, 1) if not any(a <= at <= b for a, b, _ in ranges)]
    assert [(at, line) for at, line in enumerate(blanked.splitlines(), 1) if line] == kept


@pytest.mark.parametrize("block_bytes", [None, 40])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_omitted_lines_may_hold_anything(pack, block_bytes):
    data = pack(("junk\n" * 150 + HEADER + 'an "open,"quote\n' + "".join(ROWS)).encode() + b"\xff\0\n1,2\n")
    omitted = slopes("--omit-lines 1-150 152,160-162 183-", stdin=data, block_bytes=block_bytes)
    assert_same(omitted, slopes(stdin=without(9, 10, 11)))


def test_in_parquet_they_are_rows():
    parquet.write_table(csv.read_csv(io.BytesIO(CLEAN.encode())), "d.parquet", row_group_size=7)
    assert_same(slopes("d.parquet --omit-lines 1 6-15 29-"), slopes(stdin=without(2, *range(7, 17), 30, 31)))


FAULTS = {
    "units": (HEADER + "kg,m,s\n" + "".join(ROWS), "2"),
    "a note among the rows": (HEADER + "".join(ROWS[:5]) + "Moved here\nin May\n" + "".join(ROWS[5:]), "7-8"),
    "a total": (CLEAN + TOTAL, "32"),
    "a footer": (CLEAN + "\nSource: a survey\nSee also, and, and, and\n", "33-"),
    "a footer as wide as the rows": (CLEAN + ",,\nSource: a survey,,\nProvisional,,\n", "33-"),
    "a second table": (CLEAN + "\nMeans,,\n" + HEADER + "1,2,3\n", "33-"),
    "a table of another width": (CLEAN + "\nitem,value\n" + "mean,3\n" * 500, "33-"),
    "a table with another delimiter": (CLEAN + "Means\ny;x;z\n1;2;3\n", "32-"),
}


@pytest.mark.parametrize("case", FAULTS)
def test_the_offer_gives_the_clean_result(case):
    text, lines = FAULTS[case]
    Path("a.csv").write_text(CLEAN + "".join(ROWS))
    Path("b c.csv").write_text(text)
    for files, offer, copies in (("'b c.csv'", lines, 1), ("a.csv 'b c.csv'", f"'b c.csv:{lines}'", 3)):
        refused = lmcli("fit -y y -x x z", files)
        assert re.search(r"--omit-lines ('.*?'|\S+)", refused.err)[1] == offer
        assert_same(slopes(files, "--omit-lines", offer), slopes(stdin=(HEADER + "".join(ROWS) * copies).encode()))


def test_reports_and_suggested_commands_name_the_lines():
    Path("d.csv").write_text(CLEAN)
    for command in ("fit", "anova", "diagnose", "select", "compare -m x -m z"):
        words = (command, "d.csv -y y --omit-lines 2 20-")
        assert "17 rows used; lines 2, 20- omitted" in lmcli(*words).out
        assert answer(*words)["summary"]["omitted_lines"] == "2 20-"
    suggested = answer("select d.csv -y y --omit-lines 2 20-")["summary"]["command"]
    assert answer(suggested.removeprefix("lmcli"))["summary"]["n"] == 17


def test_predict_leaves_them_out():
    answer("fit -y y --save m.json", stdin=CLEAN.encode())
    rows = lmcli("predict m.json --omit-lines 2 5-", stdin=CLEAN.encode()).rows
    assert column(rows, "x") == ["1.21", "2.42"]


@pytest.mark.parametrize(("lines", "status"), [("0", 2), ("9-5", 2), ("two", 2), ("e.csv:3", 2), ("32", 1), ("1-", 1)])
def test_lines_that_are_not_there_are_refused(lines, status):
    assert lmcli("fit -y y --omit-lines", lines, stdin=CLEAN.encode()).status == status

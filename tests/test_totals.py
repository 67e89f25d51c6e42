"""A row of totals or averages is refused wherever it stands, and rows that merely add up are fitted."""

import pickle
import re
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from helpers import answer, close, column, lmcli, table
from pyarrow import csv, parquet

from lmcli.data.screening.evidence import Screening

FIT = "fit -y y -x x"


def amounts(count, seed=0):
    return np.random.default_rng(seed).uniform(10, 90, (count, 2)).round(2)


def rows(values, label="shop"):
    return [(label, *row) for row in values.tolist()]


def total(values, label="", digits=2):
    return rows(np.nansum(values, axis=0, keepdims=True).round(digits), label)


def average(values, label="", digits=3):
    return rows(np.nanmean(values, axis=0, keepdims=True).round(digits), label)


def sheet(lines):
    return table(**dict(zip(("name", "x", "y"), zip(*lines)))).replace(b"nan", b"")


def refused_line(result):
    assert (result.status, result.out) == (1, ""), result.out
    assert re.search("the (total|average) of", result.err), result.err
    return int(re.search(r"(?:line|row) (\d+)", result.err)[1])


A, B, C = amounts(7), amounts(9, 1), amounts(5, 2)
ALL = np.vstack([A, B, C])
# Given a label for its totals and averages: the rows of a sheet, and the line of the first such.
SHEETS = {
    "last": lambda it: (rows(ALL) + total(ALL, it), 23),
    "first": lambda it: (total(ALL, it) + rows(ALL), 2),
    "middle": lambda it: (rows(A) + total(ALL, it) + rows(B) + rows(C), 9),
    "rounded": lambda it: (rows(ALL) + total(ALL, it, 0), 23),
    "then an average": lambda it: (rows(ALL) + total(ALL, it) + average(ALL, it), 23),
    "after an average": lambda it: (rows(ALL) + average(ALL, it) + total(ALL, it), 23),
    "then a note": lambda it: ([*rows(ALL), *total(ALL, it), ("Source: a survey", "", "")], 23),
    "average": lambda it: (rows(ALL) + average(ALL, it), 23),
    "average first": lambda it: (average(ALL, it) + rows(ALL), 2),
    "one subtotal": lambda it: (rows(A) + rows(B) + total(B, it) + rows(C), 18),
    "subtotals below": lambda it: (rows(A) + total(A, it) + rows(B) + total(B, it) + total(ALL[:16], it), 9),
    "subtotals above": lambda it: (total(A, it) + rows(A) + total(B, it) + rows(B), 2),
    "subtotals at the end": lambda it: (rows(ALL) + total(ALL[::2], it) + total(ALL[1::2], it), 23),
}


@pytest.mark.parametrize("block_bytes", [None, 60])
@pytest.mark.parametrize("label", ["", "Total"])
@pytest.mark.parametrize("layout", SHEETS)
def test_totals_wherever_they_stand(layout, label, block_bytes):
    lines, line = SHEETS[layout](label)
    result = lmcli(FIT, stdin=sheet(lines), block_bytes=block_bytes)
    assert refused_line(result) == line
    assert "in x, y" in result.err


@pytest.mark.parametrize("size", [6, 700, 3000])
@pytest.mark.parametrize("above", [False, True])
def test_subtotals_of_a_long_file_whatever_the_blocks(size, above):
    lines = []
    for part in np.split(amounts(12000), range(size, 12000, size)):
        lines += total(part) + rows(part) if above else rows(part) + total(part)
    results = [lmcli(FIT, stdin=sheet(lines), block_bytes=each) for each in (None, 3000, 50000)]
    assert lines[refused_line(results[0]) - 2][0] == ""
    assert len({result.err for result in results}) == 1


def test_a_label_far_down_a_long_file():
    values = amounts(20000)
    lines = [*rows(values), ("Total", 50, values[:, 1].sum().round(2))]
    assert refused_line(lmcli(FIT, stdin=sheet(lines))) == 20002


@pytest.mark.parametrize("block_bytes", [None, 60])
@pytest.mark.parametrize("summary", [total, average])
def test_gaps_are_left_out_as_a_spreadsheet_leaves_them(summary, block_bytes):
    values = ALL.copy()
    values[[2, 11], 0] = values[5, 1] = np.nan
    assert refused_line(lmcli(FIT, stdin=sheet(rows(values) + summary(values)), block_bytes=block_bytes)) == 23


def test_under_by_and_weights():
    data = sheet(rows(A, "a") + total(A, "a") + rows(B, "b"))
    assert refused_line(lmcli(FIT, "--by name", stdin=data)) == 9
    assert refused_line(lmcli("fit -f 'y ~ name' --weights x", stdin=data)) == 9


def test_parquet(tmp_path):
    data = csv.read_csv(pa.BufferReader(sheet(rows(A) + average(A, "Mean", 0) + rows(B))))
    parquet.write_table(data.append_column("tags", pa.array([[1]] * 17)), tmp_path / "a.parquet", row_group_size=5)
    assert refused_line(lmcli(FIT, tmp_path / "a.parquet")) == 8


def test_stacked_files_and_both_remedies(tmp_path):
    first, second = tmp_path / "a.csv", tmp_path / "b.csv"
    first.write_bytes(sheet(rows(A)))
    second.write_bytes(sheet(total(B) + rows(B)))
    message = lmcli(FIT, first, second).err
    assert "b.csv, line 2 is the total" in message
    omit, keep = re.findall(r"--omit-lines \S+|--keep-totals", message)
    for remedy, values in ((omit, ALL[:16]), (keep, np.vstack([A, B, B.sum(axis=0)]))):
        estimates = column(answer(FIT, first, second, remedy)["coefficients"], "estimate")
        assert estimates == close(np.polyfit(*values.T, 1)[::-1].tolist())


@pytest.mark.parametrize("layout", ["first", "then an average", "average", "subtotals below", "subtotals above"])
def test_one_of_many_files(layout, tmp_path):
    files = [tmp_path / f"{number}.csv" for number in range(20)]
    for number, file in enumerate(files):
        file.write_bytes(sheet(SHEETS[layout]("")[0] if number == 16 else rows(amounts(20, number))))
    assert "16.csv, line" in lmcli(FIT, files, block_bytes=200).err


def test_an_average_in_a_small_design_needs_its_label():
    design = np.array([[1, 4], [1, 6], [3, 9], [3, 13]])
    assert answer(FIT, stdin=sheet(rows(design) + average(design, "centre")))["summary"]["n"] == 5
    result = lmcli(FIT, stdin=sheet(rows(design) + average(design, "Mean")))
    assert refused_line(result) == 6
    assert "('Mean') is the average" in result.err


def fibonacci(first, second):
    terms = [first, second]
    while len(terms) < 25:
        terms.append(terms[-1] + terms[-2])
    return terms


RATINGS = np.random.default_rng(3).integers(1, 6, (90, 2))
STEPS = np.linspace(0.137, 9.731, 9)[[0, 1, 2, 3, 5, 6, 7, 8, 4]]
SOUND = {
    "1 + 2 = 3": rows(np.array([[1, 2], [2, 5], [3, 7], [6, 14], [4, 9]])),
    "centre point": rows(np.c_[STEPS, 3.17 * STEPS + 1.3]),
    "balanced": rows(np.array([[x, y] for x in (10, 20, 30, 60) for y in (5, 10, 15, 30)])),
    "cumulative": rows(np.c_[ALL[:, 0], ALL[:, 0].cumsum()]),
    "doubling": rows(np.c_[1.37 * 2.0 ** np.arange(25), 2 ** np.arange(25) + 1]),
    "halving": rows(np.c_[1.37 * 2.0 ** np.arange(25), 2 ** np.arange(25) + 1][::-1]),
    "Fibonacci": rows(np.c_[fibonacci(1, 1), fibonacci(2.13, 1.71)]),
    "a large country": rows(np.vstack([ALL, ALL.sum(axis=0) * [1.02, 0.99]])),
    "a repeated row among zeros": rows(np.vstack([np.zeros((4, 2)), A[:1], np.zeros((3, 2)), A[:1]])),
    "a label alone": rows(A) + rows(B[:1], "Total") + rows(C),
    "a level": [(("poor", "average", "total")[at % 3], *row) for at, row in enumerate(RATINGS.tolist())],
}


@pytest.mark.parametrize("case", SOUND)
def test_rows_that_merely_add_up(case):
    assert answer(FIT, stdin=sheet(SOUND[case]))["summary"]["n"] == len(SOUND[case])


def test_a_total_that_is_dropped_anyway():
    lines = [*rows(ALL), ("Total", "", ALL[:, 1].sum())]
    assert answer(FIT, stdin=sheet(lines))["summary"]["n"] == 21


def test_totals_that_are_a_group_of_their_own():
    pairs = ALL[:20].reshape(10, 2, 2)
    data = sheet([line for it in pairs for line in rows(it[:1], "men") + rows(it[1:], "women") + total(it, "total")])
    assert lmcli(FIT, "--by name", stdin=data).status == 0
    assert refused_line(lmcli(FIT, stdin=data)) == 4


def test_what_is_kept_can_be_sent_and_does_not_grow():
    sizes = []
    with patch.object(Screening, "check", lambda kept, *_: sizes.append(len(pickle.dumps(kept))) or {}):
        for count in (3000, 30000):
            answer(FIT, stdin=sheet(rows(amounts(count))), block_bytes=20000)
    assert max(sizes) < 1.2 * sizes[0]


@pytest.mark.parametrize("term", ["scale(x)", "center(x)", "ns(x,2)", "lag(x)", "diff(x)"])
def test_terms_that_take_a_pass_of_their_own(term):
    lines, line = SHEETS["last"]("Total")
    assert refused_line(lmcli("fit -y y -x", [term], stdin=sheet(lines))) == line

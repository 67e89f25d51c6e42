"""Which files a run may replace, and what the new ones keep of the old."""

import gzip
import os
from pathlib import Path

import pytest
from helpers import DATA, FIXTURES, lmcli
from pyarrow import csv, parquet

MODEL = FIXTURES / "model-v1.json"
TEXT = DATA.read_bytes()
ROWS = [line.split(b",") for line in TEXT.splitlines()]
WRITERS = [
    "fit -y y -x a --save",
    "select -y y -x a b --save",
    "fit -y y -x a --format csv -o",
    "anova -y y -x a -o",
    "diagnose -y y -x a --rows",
    "diagnose -y y -x a --report",
    "diagnose -y y -x a --plot",
    f"predict {MODEL} -o",
    f"predict {MODEL} --format json -o",
]


def joined(rows, delimiter=b","):
    return b"".join(delimiter.join(row) + b"\n" for row in rows)


@pytest.mark.parametrize("words", WRITERS)
def test_the_first_file_of_a_glob_is_not_taken_for_the_output(words):
    Path("a.svg").write_bytes(TEXT)
    for result in (lmcli(words, "a.svg", DATA), lmcli(words, "a.svg", stdin=TEXT)):
        assert (result.status, "a.svg" in result.err, Path("a.svg").read_bytes()) == (2, True, TEXT)


@pytest.mark.parametrize(
    "old",
    [
        gzip.compress(TEXT),
        b"Sales in May\n" + TEXT,
        joined((row[::-1] for row in ROWS), b";"),
        joined(row[:-1] for row in ROWS),
        joined([*row, b"note"] for row in ROWS),
    ],
    ids=["compressed", "titled", "reordered", "narrower", "wider"],
)
def test_data_is_known_in_any_form(old):
    Path("a").write_bytes(old)
    assert (lmcli("diagnose -y y -x a --rows a", DATA).status, Path("a").read_bytes()) == (2, old)


def test_parquet_and_files_with_no_header_are_data_too():
    parquet.write_table(csv.read_csv(DATA), "a.parquet")
    assert lmcli("fit -y y -o a.parquet", DATA).status == 2
    bare = joined([*row, b"1"] for row in ROWS[1:])
    Path("a.csv").write_bytes(bare)
    assert lmcli("fit --no-header -y V1 -x V2 -o a.csv", stdin=bare).status == 2
    # The coefficients have seven columns, as this input has.
    assert [lmcli("fit --no-header -y V1 -x V2 --format csv -o b.csv", stdin=bare).status for _ in "12"] == [0, 0]


@pytest.mark.parametrize("words", WRITERS)
def test_a_job_replaces_an_empty_file_and_then_its_own_output(words):
    Path("out.svg").touch()
    assert [lmcli(words, "out.svg", DATA).status for _ in "12"] == [0, 0]
    assert Path("out.svg").stat().st_size


def test_a_rerun_on_wide_rows_that_already_hold_predictions():
    wide = joined([*row, *(b"v%d" % number for number in range(30))] for row in ROWS)
    assert [lmcli("predict", MODEL, "-o p.csv", stdin=wide).status for _ in "12"] == [0, 0]
    assert [lmcli("predict", MODEL, "p.csv -o q.csv").status for _ in "12"] == [0, 0]


def test_save_replaces_only_a_model():
    Path("m.json").write_text('{"format": "other"}')
    assert lmcli("fit -y y --save m.json", DATA).status == 2
    Path("m.json").write_text('{\n  "format": "lmcli-model",\n  "version": 99\n}')
    assert lmcli("fit -y y --save m.json", DATA).status == 0


@pytest.mark.parametrize("format", ["csv", "json", "table"])
def test_a_tripped_gate_leaves_predictions_as_they_were(format):
    Path("p").write_text("old")
    result = lmcli("predict", MODEL, "--strict -o p --format", format, stdin=TEXT + b"1,,1,1,east,1\n")
    assert (result.status, "p was not written" in result.err) == (3, True)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"p": "old"}


@pytest.mark.parametrize(("gate", "status"), [("--fail-on any", 3), ("--fail-on collinearity", 3), ("", 0)])
def test_a_group_that_cannot_be_fitted_does_not_pass(gate, status):
    words = "diagnose -y y -x a b --by group -o report", gate
    assert lmcli(*words, DATA).status == 0
    assert lmcli(*words, stdin=TEXT + b"1,,1,1,west,1\n").status == status
    assert "not fitted" in Path("report").read_text()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_a_replaced_file_keeps_its_owner_and_group():
    Path("out").touch()
    os.chown("out", 1234, 5678)
    assert lmcli("fit -y y -o out", DATA).status == 0
    assert (Path("out").stat().st_uid, Path("out").stat().st_gid) == (1234, 5678)

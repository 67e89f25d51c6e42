"""One table gives one result in every format, and a file that cannot be read says why."""

import io
import random
import re
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest
from click.shell_completion import ShellComplete
from helpers import FIXTURES, answer, assert_same, column, lmcli
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from savers import SAVERS, as_csv, as_dta, as_parquet, as_xlsx, zipped

from lmcli import limits
from lmcli.cli.main import lmcli as program

LEVELS = ["a", "B c", "é", "None", "007"]
ROWS = [["y", "x", "g"], *([at * at % 11 + at / 7, at * 1.25 + at % 3, LEVELS[at % 3]] for at in range(30))]
TOTAL = [*(sum(cells) for _, *cells in list(zip(*ROWS))[:2]), "Total"]
TRIALS = ["trial.dta", "trial.zsav", "trial.xpt", "trial.sas7bdat", "trial.xlsx"]


@st.composite
def tables(draw):
    numbers = random.Random(draw(st.integers(0, 10**6)))
    scale, gaps = draw(st.sampled_from([1e-12, 1, 1e15])), draw(st.sampled_from([0, 0.1]))
    levels = ["a", "b", "c", "d", *draw(st.lists(st.sampled_from(LEVELS), unique=True))]

    def gap_or(value):
        return None if numbers.random() < gaps else value

    rows = (
        [numbers.gauss(0, 1), gap_or(scale * numbers.random()), gap_or(numbers.randrange(-5, 6)), gap_or(level)]
        for level in levels * draw(st.integers(4, 20))
    )
    return [["y", "x", "k", "g"], *rows]


@settings(max_examples=8, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(tables(), st.sampled_from(["x k g", "x 'factor(k)' --cluster g"]), st.sampled_from([None, 300]))
def test_one_table_gives_one_result(rows, terms, block_bytes):
    def result(data):
        Path("d").write_bytes(data)
        found = answer("fit d -y y -x", terms, block_bytes=block_bytes)
        return found["summary"], found["coefficients"], column(found["warnings"], "code")

    expected = list(result(as_csv(rows)))
    for save in SAVERS.values():
        assert_same(list(result(save(rows))), expected, digits=11)


@pytest.mark.parametrize("name", SAVERS)
def test_through_a_pipe_with_a_total_and_in_predict(name):
    clean, data = as_csv(ROWS), SAVERS[name]([*ROWS, TOTAL])
    refused = lmcli("fit -y y", stdin=data)
    assert "('Total') is the total" in refused.err
    omit = re.search(r"--omit-lines \d+", refused.err)[0]
    result = answer("fit -y y --se hc3 --save m.json", omit, stdin=data)
    assert_same(result["coefficients"], answer("fit -y y --se hc3", stdin=clean)["coefficients"])
    ours, theirs = lmcli("predict m.json", omit, stdin=data).rows, lmcli("predict m.json", stdin=clean).rows
    assert [(row["g"], row["fitted"]) for row in ours] == [(row["g"], row["fitted"]) for row in theirs]


@pytest.mark.parametrize("name", TRIALS)
def test_files_that_r_wrote(name):
    words = "-y y -x 'I(dose)' stamp site 'lag(age)' --time day"
    assert_same(answer("fit", FIXTURES / name, words), answer("fit", FIXTURES / "trial.csv", words))
    answer("fit", FIXTURES / "trial.csv", "-y y -x age --save m.json")
    assert column(lmcli("predict m.json", FIXTURES / name).rows, "day")[:2] == ["2024-01-01", "2024-01-08"]


@pytest.mark.parametrize("name", TRIALS[:2])
def test_labels_are_levels_in_the_order_of_their_codes(name):
    labelled = answer("fit", FIXTURES / name, "-y y -x dose arm")["coefficients"]
    terms = ["dose[mid]", "dose[high]", "dose[extreme]", "arm[other (2)]", "arm[other (3)]"]
    assert column(labelled, "term")[1:] == terms
    codes = answer("fit", FIXTURES / "trial.csv", "-y y -x dose arm --factor dose arm")["coefficients"]
    assert_same(column(labelled, "estimate"), column(codes, "estimate"))
    assert column(answer("fit", FIXTURES / name, "-y y -x dose --na 1")["factors"], "reference") == ["mid"]


def test_labels_are_not_stacked_with_bare_codes():
    files = [FIXTURES / "trial.csv", FIXTURES / "trial.dta"]
    assert "has numbers in 'dose', where another file has labels" in lmcli("fit", files, "-y y -x dose").err
    assert answer("fit", files, "-y y -x 'I(dose)' site")["summary"]["n"] == 46


def test_an_ordered_categorical_keeps_its_order():
    levels = pa.DictionaryArray.from_arrays([2, 1, 0] * 10, ["low", "mid", "high"], ordered=True)
    parquet.write_table(pa.table({"y": [row[0] for row in ROWS[1:]], "g": levels}), "d.parquet")
    assert column(answer("fit d.parquet -y y")["coefficients"], "term")[1:] == ["g[mid]", "g[high]"]


def write_parts():
    for number, folder in enumerate(["g=a", "g=B%20c", "g=%C3%A9"]):
        Path("parts", folder).mkdir(parents=True)
        rows = [row[:2][:: 1 if number else -1] for row in [ROWS[0], *ROWS[1 + number :: 3]]]
        Path("parts", folder, "part-0.parquet").write_bytes(as_parquet(rows))
    Path("parts/_SUCCESS").touch()
    Path("parts/LICENSE").write_text("Free to use")


def test_a_directory_of_parts():
    write_parts()
    assert_same(answer("fit -y y -x x g parts/ --save m.json"), answer("fit -y y -x x g", stdin=as_csv(ROWS)))
    assert column(lmcli("predict m.json parts --omit-lines 2-10 12-").rows, "g") == ["é", "B c"]
    assert "parts, row 21 (in g=a/part-0.parquet)" in lmcli("fit parts -y y -x 'log(x)'").err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("g=a/part-1.parquet", b"", "part-1.parquet is truncated or damaged"),
        ("g=a/part-1.parquet", as_parquet([["y"], [1.0]]), "part-1.parquet has no column 'x'"),
        ("_delta_log", b"", "deleted rows"),
    ],
    ids=["empty", "narrow", "delta"],
)
def test_a_directory_that_is_not_one_table(name, content, message):
    write_parts()
    Path("parts", name).write_bytes(content)
    assert message in lmcli("fit parts -y y -x x").err


@pytest.mark.parametrize("name", [name for name in SAVERS if "aligned" not in name] + TRIALS)
def test_a_truncated_file_is_refused(name):
    data = SAVERS[name](ROWS) if name in SAVERS else (FIXTURES / name).read_bytes()
    refused = lmcli("fit -y y -x 1", stdin=data[: len(data) * 3 // 4 + 1])
    assert (refused.status, "damaged" in refused.err) == (1, True)


def flagged_as_encrypted():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("d.csv", "y\n1\n")
        archive.infolist()[0].flag_bits |= 1
    return data.getvalue()


REFUSED = {
    "encrypted zip": (flagged_as_encrypted(), "is encrypted"),
    "encrypted xlsx": (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "is encrypted"),
    "encrypted ods": (zipped({"content.xml": "", "META-INF/manifest.xml": "<m:encryption-data/>"}), "is encrypted"),
    "encrypted sav": (b"\x1c" + bytes(7) + b"ENCRYPTEDSAV" + bytes(16), "is encrypted"),
    "encrypted parquet": (b"PARE\x15\x04" + bytes(40) + b"PARE", "is encrypted"),
    "two files": (zipped({"a.csv": "y\n1\n", "b.csv": "y\n2\n"}), "several files: 'a.csv', 'b.csv'"),
    "no file": (zipped({}), "holds no file"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_opened(case):
    data, message = REFUSED[case]
    refused = lmcli("fit -y y", stdin=data)
    assert (refused.status, message in refused.err) == (1, True)


@pytest.mark.parametrize(
    ("limit", "data"),
    [
        ("HELD_CELLS", as_dta(ROWS)),
        ("WORKBOOK_BYTES", as_xlsx(ROWS)),
        ("ZIPPED_BYTES", SAVERS["zip"](ROWS)),
        ("UNPACKED_BYTES", SAVERS["dta in gzip"](ROWS)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_past_a_limit(monkeypatch, limit, data):
    monkeypatch.setattr(limits, limit, 80)
    assert "the limit" in lmcli("fit -y y", stdin=data).err


@pytest.mark.parametrize("name", SAVERS)
def test_names_are_completed(name):
    Path("d").write_bytes(SAVERS[name](ROWS))
    offered = ShellComplete(program, {}, "lmcli", "_").get_completions(["fit", "d", "-y", "y", "-x"], "")
    assert [item.value for item in offered] == ROWS[0]


def test_columns_that_are_not_used_do_not_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "HELD_CELLS", 60)
    assert answer("fit -y y -x x", stdin=as_dta(ROWS))["summary"]["n"] == 30


def test_the_encoding_of_an_old_stata_file_can_be_named():
    data = as_dta([[*row[:2], row[2].encode().decode("cp1252")] for row in ROWS])
    assert column(answer("fit -y y -x g --encoding utf-8", stdin=data)["coefficients"], "term")[-1] == "g[é]"

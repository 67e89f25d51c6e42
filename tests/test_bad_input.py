"""Bad input gets the place, the value and the remedy, and the right exit status."""

import gzip
import io
import os
import re
import zipfile
from pathlib import Path

import pytest
from helpers import DATA, PENGUINS, lmcli, process, table

ROWS = [f"{at % 7}.5,{at},{'ab'[at % 2]}" for at in range(400)]


def with_line(line, at=300, delimiter=","):
    """The line becomes line `at` of the file."""
    lines = [row.replace(",", delimiter) for row in ["y,x,g", *ROWS]]
    lines.insert(at - 1, line)
    return "\n".join(lines).encode(errors="surrogateescape") + b"\n"


def assert_refused(result, *patterns, status=1):
    assert (result.status, result.out) == (status, "")
    assert len(result.err.splitlines()) >= 2, "no remedy"
    for pattern in patterns:
        assert re.search(pattern, result.err), result.err


@pytest.mark.parametrize("block_bytes", [None, 300])
@pytest.mark.parametrize("at", [2, 300, 402])
@pytest.mark.parametrize(
    ("line", "patterns"),
    [
        ("1,?,a", [r"'x' holds '\?'", r"--na '\?'"]),
        ("?,1,a", [r"'y' holds '\?'"]),
        ("1,12 kg,a", ["'12 kg'", "unit"]),
        ("1,$5,a", ["currency"]),
        ("1,5%,a", ["percent"]),
        ("1,(5),a", ["brackets"]),
        ('1,"1,234",a', ["'1,234'", "--thousands", "--decimal"]),
        ('1,"1,5",a', ["--decimal ,"]),
        ("1,#DIV/0!,a", ["spreadsheet error"]),
        ("1,2,#REF!", ["'g'", "spreadsheet error"]),
        ("1,inf,a", ["infinite"]),
        ("1e999,1,a", ["infinite"]),
        ("1,NAN,a", ["--na NAN"]),
        ("1,2020-01-31,a", ["date"]),
        ("y,x,g", ["repeats the header"]),
        ("1,2", ["too short", "2 fields, not 3"]),
        ("1,2,a,4", ["too long", "4 fields, not 3"]),
        ("1,234,5,", ["too long"]),
        ('1,2,"a', ["quote is never closed"]),
        ("1,2,caf\udce9", ["UTF-8", "--encoding"]),
        ("1,2\udce9,a", ["UTF-8", "--encoding"]),
    ],
)
def test_a_bad_line(line, patterns, at, block_bytes):
    assert_refused(lmcli("fit -y y", stdin=with_line(line, at), block_bytes=block_bytes), rf"line {at}\b", *patterns)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_numbers_are_an_editors(end):
    data = with_line("1,?,a").replace(b",3,b", b',3,"b\nb"\n\n').replace(b"\n", end.encode())
    assert_refused(lmcli("fit -y y -x x", stdin=b"A title" + end.encode() + data, block_bytes=64), "line 304")


def test_a_list_in_an_unused_column_does_not_make_thousands_decimals():
    data = b"y\tx\tpicks\tscore\n1\t1,234\t1,2\t0.5\n2\t2,345\t2,3\t1.5\n4\t9,000\t1,3\t2.5\n"
    assert_refused(lmcli("fit -y y -x x", stdin=data), "line 2", "--thousands ,")


def test_a_row_of_units():
    assert_refused(lmcli("fit -y y", stdin=with_line("kg,cm,", at=2)), "line 2", "row of units")


def test_a_cell_in_the_place_of_the_separator_that_ends_rows():
    data = with_line("1,2,a,b").replace(b"\n", b",\n").replace(b"g,\n", b"g\n").replace(b"a,b,\n", b"a,b\n")
    assert_refused(lmcli("fit -y y", stdin=data), "line 300", "too long")


@pytest.mark.parametrize("late", ["1.050;1", "1;1.050"])
def test_grouping_dots_beside_decimal_commas(late):
    rows = "".join(f"{at % 7};{at}\n" for at in range(600))
    for data in (f"y;x\n2,5;1\n{rows}{late}\n", f"y;x\n{late}\n{rows}2,5;1\n"):
        assert_refused(lmcli("fit -y y", stdin=data.encode(), block_bytes=500), "1.050", "--thousands")


@pytest.mark.parametrize(
    "spelling", ["{}/1/2024", "1/{}/24 9:30 AM", "{:02}.01.2024", "202401{:02}", "Jan-{:02}", "{}:30"]
)
def test_doubtful_dates_are_never_silently_a_term(spelling):
    data = table(y=[at % 5 for at in range(24)], day=[spelling.format(1 + at % 12) for at in range(24)])
    assert_refused(lmcli("fit -y y", stdin=data), "'day'", "--date-format")
    assert lmcli("fit -y y --factor day", stdin=data).status == 0


@pytest.mark.parametrize("spelling", ["{}kg", "{} kg", "€{}", "{}.5 %", "{},000", "１{}"])
def test_a_whole_column_of_amounts(spelling):
    data = table(y=[at % 5 for at in range(24)], x=[spelling.format(1 + at % 3) for at in range(24)])
    assert_refused(lmcli("fit -y y", stdin=data), "line 2", "--factor x")


def workbook():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "pattern"),
    [
        (b"", "is empty"),
        (b"\n \n", "is empty"),
        (b"y,x\n", "no usable rows"),
        (b"y,x\n1,\n2,NA\n", r"no usable rows.*x \(2\)"),
        (b"y,x\n1,2\n", r"more columns \(2\) than usable rows \(1\)"),
        (b"y,x,x\n1,2,3\n", "more than one column is named 'x'"),
        (b"1,2\n3,4\n", "--no-header"),
        (b"y,xx\n1,2\n", "Did you mean 'xx'"),
        (b"y,x\n1,1e200\n2,3e200\n4,1\n", "beyond"),
        (b"y,x\n1,1e-200\n2,3e-200\n4,0\n", "beyond"),
        ("y,x\n1,2\n".encode("utf-16"), "--encoding"),
        (workbook(), "workbook"),
        (bytes(range(256)), "binary"),
        (gzip.compress(with_line("1,2,a"))[:-30], "truncated"),
        (b"PAR1\x15" + bytes(50), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file(data, pattern):
    Path("d.csv").write_bytes(data)
    assert_refused(lmcli("fit d.csv -y y -x x"), pattern)
    assert_refused(lmcli("fit -y y -x x", stdin=data), pattern)


@pytest.mark.parametrize(
    ("words", "pattern"),
    [
        ("-y y -x 'log(c)'", r"line 2: log\(c\) is undefined where 'c' is -0.01"),
        ("-y y -x 'I(1 / (1 / (w - 1)))'", "line 2"),
        ("-y y -x 'poly(a + 1e308, 2)'", "beyond"),
        ("-y y --weights c", "line 2: the weight is negative"),
        ("-y group -x a", "line 2: column 'group' holds 'north'"),
        ("-y y --ref group=west", "'east', 'north', 'south'"),
        ("-y y --ref a=1", "not a factor"),
        ("-y y --test 'group = 0'", r"group\[north\]"),
        ("-y y missing.csv", "cannot read missing.csv"),
        ("-y y -o no/such/folder.txt", "cannot write"),
    ],
)
def test_a_model_that_cannot_be_used(words, pattern):
    assert_refused(lmcli("fit", DATA, words), pattern)


@pytest.mark.parametrize(
    ("words", "pattern"),
    [
        ("-f 'y ~ a + * b'", r"y ~ a \+ \* b\n {12}\^"),
        ("-f 'y ~ log(a'", r"expected '\)'"),
        ("-f 'y ~ system(a)'", "unknown function 'system'"),
        ("-f 'y a'", "expected '~'"),
        ("-f 'y ~ a^0.5'", r"I\(x\^0.5\)"),
        ("-f 'y ~ 2*a'", r"I\(\)"),
        ("-f 'y ~ y'", "both the response and a term"),
        ("-f 'y ~ " + "(" * 500 + "a'", "deeper than the limit"),
        ("-y y --test 'a*b = 0'", "not linear"),
        ("-x a", "give one model"),
        ("-y -x a", "requires an argument"),
        ("-y y --se hc1 --cluster w", "one of them"),
        ("-y y --test 'a = 1e300'", "finite value"),
        ("-y y --lags 2", "--se hac"),
        ("-y y --level 95", "range"),
        ("-y y --encoding klingon", "not a known encoding"),
    ],
    ids=lambda value: value[:30],
)
def test_wrong_usage(words, pattern):
    assert_refused(lmcli("fit", DATA, words), pattern, status=2)


def test_no_input_at_a_terminal():
    ours, theirs = os.openpty()
    result = process("fit -y y", stdin=theirs)
    os.close(ours), os.close(theirs)
    assert (result.returncode, b"no data was given" in result.stderr) == (2, True)


def test_a_stacked_file_that_lacks_a_column():
    assert_refused(lmcli("fit", DATA, PENGUINS, "-y y -x a"), "penguins.csv has no column")


@pytest.mark.parametrize(
    ("data", "words", "pattern"),
    [
        (
            lambda: table(y=range(9000), id=[f"r{at}" for at in range(9000)]),
            "-y y",
            "'id' has more than the limit of 5,000 levels",
        ),
        (lambda: table(y=[1, 2, 4], x=[2, 1, 7], id="abc"), "-y y", "'id' has 3 levels: if it is an ID"),
        (lambda: table(y=[1], **{f"x{at}": [1] for at in range(300)}), "-f 'y ~ (.)^5'", "limit of 5,000 terms"),
        (
            lambda: table(y=[1], **{f"x{at}": [1] for at in range(30)}),
            "-y y -x " + ":".join(f"x{at}" for at in range(30)),
            "model columns",
        ),
        (lambda: table(y=range(200), a=range(200), b=range(200)), "-y y -x a:b --factor a b", "model columns"),
        (lambda: table(y=[1] * 100_001, id=range(100_001)), "-y y --by id", "limit of 100,000 groups"),
        (lambda: b"y,x," * 9_000_000, "-y y", "no line ends"),
        (lambda: with_line("1,2," + "a" * 20_000_000), "-y y", "line 300 is longer than the limit"),
        (lambda: with_line('1,2,"a') + b"1,2,a\n" * 4_000_000, "-y y", "line 300: a quote is not closed"),
    ],
    ids=range(9),
)
def test_past_a_limit(data, words, pattern):
    assert_refused(lmcli("fit", words, stdin=data()), pattern)

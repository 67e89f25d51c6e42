"""Arbitrary text gets a result or a clear error. Any other exception fails these tests."""

import csv
import io
import json
import re
from pathlib import Path

from helpers import DATA, FIXTURES, lmcli
from hypothesis import given, settings
from hypothesis import strategies as st

from lmcli.data.text.records import Records, split
from lmcli.errors import DataError, UsageError
from lmcli.formula.parser import parse


def text_of(*pieces, most=12):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=1), max_size=most).map("".join)


NAMES = st.sampled_from(["a", "b", "c", "w", "group", "y", ".", "0", "1", "2", "1e308"])
TREES = st.recursive(
    NAMES,
    lambda inner: (
        st.builds("{}{}{}".format, inner, st.sampled_from([*"++--**::/^^|&<", "==", "||"]), inner)
        | st.builds("{}({})".format, st.sampled_from(["", "-", "I", "log", "exp", "abs", "factor", "offset"]), inner)
        | st.builds("poly({}, 2)".format, inner)
    ),
    max_leaves=6,
)
SOUP = text_of(*"abyw()+-*:^~`.,=/ 012|&!<>'\"", " in (", "log(", "poly(", "I(", "group[north]", "(Intercept)")


def assert_answered(result):
    assert result.out if result.status == 0 else result.err.startswith("error: ")


@settings(max_examples=400)
@given(
    SOUP | TREES,
    st.sampled_from(
        [
            "fit",
            "fit --se hc3",
            "anova --type 3",
            "select --cv 2",
            "select --search exhaustive",
            "diagnose --ordered",
            "compare -f y~a",
            "fit --save m.json",
        ]
    ),
    st.booleans(),
)
def test_formulas(text, command, large):
    Path("m.json").unlink(missing_ok=True)
    assert_answered(lmcli(command, DATA, ["-f", f"y ~ {text}"], large=large))
    if Path("m.json").exists():
        assert lmcli("predict m.json", DATA).status == 0


PANEL_COLUMNS = st.sampled_from(["x", "z", "t", "ties", "day", "seen", "firm", "y"])
FUNCTIONS = ["I", "log", "lag", "diff", "scale", "center", "year", "month", "weekday", "hour", "factor", "!"]
VALUES = st.sampled_from(["0", "2", "1e308", '"a"', '"2023-06-30"', '""', "z", "day"])
EXPRESSIONS = st.recursive(
    PANEL_COLUMNS | st.sampled_from(['(firm == "a")', "(z > 0)", '(day > "2023-06-30")', "(t in (1, 5))"]),
    lambda inner: (
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS), inner)
        | st.builds(
            "{}({}, {})".format, st.sampled_from(["ns", "lag", "poly"]), inner, st.sampled_from([-1, 0, 1, 3, 40])
        )
        | st.builds("I({} {} {})".format, inner, st.sampled_from([*"-/*&|<", "==", "!="]), inner | VALUES)
    ),
    max_leaves=3,
)


@settings(max_examples=300)
@given(
    EXPRESSIONS,
    st.sampled_from(["-x {}", "-x {}*firm", "-x {}*x", "-x x --where {}", "-x x --weights {}", "-x x --offset {}"]),
    st.sampled_from(["", "--unit firm --time day", "--time seen", "--by firm --time t", "--where 't > 4'"]),
    st.sampled_from(
        ["fit --save m.json", "fit --se hac", "anova --means firm -x firm", "select --save m.json", "diagnose"]
    ),
)
def test_conditions_dates_lags_and_splines(expression, use, clock, command):
    Path("m.json").unlink(missing_ok=True)
    options = [word.format(expression) for word in use.split()]
    assert_answered(result := lmcli(command, "-y y", options, clock, FIXTURES / "panel.csv", block_bytes=1000))
    if Path("m.json").exists():
        assert lmcli("predict m.json", FIXTURES / "panel.csv").status == 0
    for suggested in re.findall(r"(?m)^ *lmcli (fit .*)", result.out):
        assert lmcli(suggested).status != 2


@settings(max_examples=300)
@given(SOUP | TREES | EXPRESSIONS)
def test_a_printed_expression_reads_back(text):
    try:
        node = parse(text)
    except UsageError:
        return
    assert parse(str(node)) == node


@settings(max_examples=200)
@given(SOUP | TREES)
def test_hypotheses(text):
    assert_answered(lmcli("fit", DATA, "-y y -x a b group", [f"--test={text}"]))


JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 9)
    | st.floats()
    | st.sampled_from(["a", "group", "", "log(", "labels"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "group"]), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=400)
@given(st.lists(st.integers(0, 1000), min_size=1, max_size=6), st.booleans(), JSON_VALUES)
def test_model_files(path, in_the_model, value):
    content = json.loads((FIXTURES / "model-v1.json").read_text())
    place = content["models"][0] if in_the_model else content
    for step in path:
        holder, key = place, list(place)[step % len(place)] if isinstance(place, dict) else step % len(place)
        if not isinstance(place := holder[key], list | dict) or not place:
            break
    holder[key] = value
    Path("m.json").write_text(json.dumps(content))
    assert_answered(lmcli("predict m.json", DATA))


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from([*'a,"\n\r', '""', "\r\n", "b" * 3000]), max_size=30).map("".join), st.integers(1, 9000)
)
def test_chunks_hold_the_records_that_pythons_csv_finds(text, size):
    text += "\n"
    size = size if size % 3 == 0 else size % 11 + 1
    try:
        chunks = list(split(io.BytesIO(text.encode()), "text", ",", size, 1))
    except DataError:
        # Only an open quote is refused, and then Python takes what follows into the last cell.
        assert list(csv.reader(io.StringIO(text + "end", newline="")))[-1] != ["end"]
        return
    reader = csv.reader(io.StringIO(text, newline=""))
    expected = [(reader.line_num, max(len(row), 1)) for row in reader]
    records = [Records(chunk, ",") for chunk in chunks]
    assert [pair for each in records for pair in zip(each.lines + each.spans - 1, each.widths)] == expected
    assert b"".join(chunk.data for chunk in chunks) == text.encode()


@settings(max_examples=400)
@given(
    st.sampled_from(["", "y,x\n", "y;x\n1;2\n3;5\n2;2\n"]),
    text_of(*'yx12,;."\n\r -', "NA", "\n1,2", "\n3;4", most=25),
    st.sampled_from([None, 1]),
)
def test_files(start, text, block_bytes):
    data = (start + text).encode()
    for command in ("fit -y y", "diagnose -y y -x x --rows -"):
        assert_answered(lmcli(command, stdin=data, block_bytes=block_bytes))


CELLS = st.sampled_from(["0", "1", "1", "2", "3.5", "-1", "1e9", ""])


@settings(max_examples=300)
@given(
    st.lists(st.tuples(CELLS, CELLS, st.sampled_from("ppqr"), st.sampled_from("0123")), min_size=1, max_size=9),
    st.sampled_from(["x", "g", "x*g", "0 + x", "0 + g", "poly(x, 2)", "1", "g*factor(w)"]),
    st.sampled_from(
        [
            "fit",
            "anova",
            "anova --type 3 --means g",
            "diagnose --ordered",
            "select",
            "select --search exhaustive --criterion aicc",
            "select --cv 3 --criterion f --search backward",
            "compare -f y~1",
            "fit --save m.json",
        ]
    ),
    st.sampled_from(["", "--se hc3", "--cluster w", "--se hac", "--weights w", "--by w"]),
    st.booleans(),
)
def test_tiny_and_degenerate_data(rows, terms, command, options, large):
    data = "\n".join(map(",".join, [tuple("yxgw"), *rows])).encode()
    Path("m.json").unlink(missing_ok=True)
    assert_answered(lmcli(command, ["-f", f"y ~ {terms}"], options, stdin=data, large=large))
    if Path("m.json").exists():
        assert lmcli("predict m.json", stdin=data).status == 0

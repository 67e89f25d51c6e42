"""Runs of spaces or tabs separate cells, unless they are empty cells."""

import re

import pytest
from helpers import answer, assert_same, lmcli, table

Y, X = [1.5, 20.25, 4, 300, 7, 9], [10, 3, 444, 5, 6, 70]
CLEAN = table(y=Y, x=X)


def lines(pattern):
    return "".join(pattern.format(y, x, at) + "\n" for at, (y, x) in enumerate(zip(Y, X)))


RIGHT = lines("{:>8}{:>6}")
FORMS = {
    "tabs": "y\t\tx\n" + "".join(f"{y}{chr(9) * (1 + (y < 10))}{x}\n" for y, x in zip(Y, X)),
    "CRLF and no last line end": ("       y     x\n" + RIGHT).replace("\n", "  \r\n").rstrip(),
    "a title with the names": "y x\n\n   y     x\n" + RIGHT,
    "a commented header": "# Trial\n#   y     x\n" + RIGHT,
    "a caption": "Data:   y     x\n" + RIGHT,
    "row names": "       y     x\n" + lines("{2}{0:>7}{1:>6}"),
    "decimal commas": "       y     x\n" + RIGHT.replace(".", ","),
    "a header with single spaces": "y x\n" + RIGHT,
}


@pytest.mark.parametrize("block_bytes", [None, 20])
@pytest.mark.parametrize("form", FORMS)
def test_forms(form, block_bytes):
    result = answer("fit -y y", stdin=FORMS[form].encode(), block_bytes=block_bytes)
    assert_same(result, answer("fit -y y", stdin=CLEAN))


@pytest.mark.parametrize("mark", [" ", "\t"])
def test_an_empty_cell_between_single_separators_is_missing(mark):
    data = ("y z x\n" + lines("{0} {2} {1}") + "5  6\n").replace(" ", mark)
    assert answer("fit -y y -x x", stdin=data.encode())["summary"]["n"] == 7


@pytest.mark.parametrize(
    ("row", "message"), [("       5\n", "line 8 is too short"), ("5  6  7\n", "line 8 is too long")]
)
def test_cells_never_shift(row, message):
    assert message in lmcli("fit -y y", stdin=("       y     x\n" + RIGHT + row + RIGHT).encode()).err


def test_a_date_and_time_is_not_taken_for_a_row_name():
    data = "     y     x  when\n" + lines("{:>6}{:>6}  2024-01-01 10:00")
    assert "line 2 is too long" in lmcli("fit -y y -x x", stdin=data.encode()).err


@pytest.mark.parametrize(
    ("text", "copies"), [("y  x\n-  -\n" + RIGHT, 1), ("y x\n" + lines("{} {}") * 3 + lines("{}   {}"), 4)]
)
def test_the_remedy_works(text, copies):
    remedy = re.search(r"--omit-lines 2|--delimiter aligned", lmcli("fit -y y", stdin=text.encode()).err)[0]
    clean = answer("fit -y y", stdin=table(y=Y * copies, x=X * copies))
    assert_same(answer("fit -y y", remedy, stdin=text.encode())["coefficients"], clean["coefficients"])

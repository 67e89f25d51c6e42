"""Which sheet is read, and the rules for text in its cells."""

import re
import zipfile
from pathlib import Path

import pytest
from helpers import answer, assert_same, column, lmcli
from savers import as_csv, as_xlsx, zipped

HEADER = ["y", "x", "z"]
BODY = [[at * at % 11 + at / 7, at * 1.25 + at % 3, at % 5 / 3] for at in range(12)]
ROWS = [HEADER, *BODY]


def slopes(data, *words):
    return answer("fit -y y -x x", *words, stdin=data)["coefficients"]


def test_the_sheet_is_the_one_that_holds_the_columns():
    book = as_xlsx(Empty=[], Notes=[["y", "the yield"], ["x", "the dose"]], Data=ROWS)
    assert_same(slopes(book), slopes(as_csv(ROWS)))


@pytest.mark.parametrize(("sheet", "rows"), [("2", 12), ("late", 12), ("1", 5), ("2020", 5)])
def test_of_several_sheets_one_is_named(sheet, rows):
    Path("d.xlsx").write_bytes(as_xlsx(**{"2020": ROWS[:6], "Late": ROWS}))
    assert "--sheet: '2020', 'Late'" in lmcli("fit d.xlsx -y y -x x").err
    suggested = answer("select d.xlsx -y y -x x --sheet", sheet)["summary"]["command"]
    assert answer(suggested.removeprefix("lmcli"))["summary"]["n"] == rows


def test_a_sheet_that_is_not_there():
    assert "Its sheets are 'Data'" in lmcli("fit -y y --sheet 2", stdin=as_xlsx(ROWS)).err
    assert lmcli("fit -y y --sheet 2", stdin=as_csv(ROWS)).status == 2


@pytest.mark.parametrize("cell", ["#DIV/0!", "#REF!", "?", "None", "1,5"])
@pytest.mark.parametrize("title", [[], [["Trial"], []]])
def test_a_stray_is_named_by_its_cell(title, cell):
    def with_cell(value):
        return [*title, HEADER, *BODY[:5], [1.0, value, 2.0], *BODY[5:]]

    book = as_xlsx(with_cell(cell))
    assert f"Data!B{7 + len(title)}: column 'x' holds '{cell}'" in lmcli("fit -y y -x x", stdin=book).err
    assert_same(slopes(book, "--na", cell), slopes(as_csv(ROWS)), digits=13)


FAULTS = {
    "units": ([HEADER, ["kg", "m", "s"], *BODY], "2"),
    "a footer": ([*ROWS, [], ["Source: a survey"], ["Provisional"]], "15-"),
    "a second table": ([*ROWS, [], ["Means"], HEADER, [1, 2, 3]], "15-"),
}


@pytest.mark.parametrize("case", FAULTS)
def test_what_is_no_row_can_be_omitted(case):
    rows, lines = FAULTS[case]
    assert re.search(r"--omit-lines (\S+)", lmcli("fit -y y -x x", stdin=as_xlsx(rows)).err)[1] == lines
    assert_same(slopes(as_xlsx(rows), "--omit-lines", lines), slopes(as_csv(ROWS)), digits=13)


def test_no_header_and_blank_rows():
    book = as_xlsx([["Trial"], *BODY[:4], [], *BODY[4:]])
    result = answer("fit -y V1 -x V2 --no-header --skip 1", stdin=book)
    assert_same(column(result["coefficients"], "estimate"), column(slopes(as_csv(ROWS)), "estimate"), digits=13)
    assert result["warnings"] == []


def test_numbers_beside_text_with_decimal_commas():
    book = as_xlsx([*ROWS, [1, "2,5", 3]])
    assert_same(slopes(book, "--decimal ,"), slopes(as_csv([*ROWS, [1, 2.5, 3]])), digits=13)


def test_text_stays_as_typed_beside_other_cells():
    cells = ["007", "1.10", True, 12345678901, 1 / 3, "true"]
    answer("fit -y y -x x --save m.json", stdin=as_csv(ROWS))
    rows = lmcli("predict m.json", stdin=as_xlsx([["x", "note"], *([1, cell] for cell in cells)])).rows
    assert column(rows, "note") == ["007", "1.10", "TRUE", "12345678901", repr(1 / 3), "true"]


def test_a_name_need_not_be_text():
    result = answer("fit -y y", stdin=as_xlsx([["y", 2020, True], *BODY]))
    assert column(result["coefficients"], "term")[1:] == ["2020", "true"]


def test_a_name_that_repeats_is_refused():
    assert "more than one column is named 'x'" in lmcli("fit -y y -x x", stdin=as_xlsx([["y", "x", "x"], *BODY])).err


@pytest.mark.parametrize(
    ("far_cell", "status"), [('<c r="XFD999999"><v>1</v></c>', 1), ('<c r="XFD999999" s="0"/>', 0)]
)
def test_a_far_cell_is_refused_before_the_sheet_is_laid_out(far_cell, status):
    Path("d.xlsx").write_bytes(as_xlsx(ROWS))
    with zipfile.ZipFile("d.xlsx") as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    sheet = parts["xl/worksheets/sheet1.xml"].replace("<sheetData>", '<dimension ref="A1:XFD999999"/><sheetData>')
    parts["xl/worksheets/sheet1.xml"] = sheet.replace("</sheetData>", f'<row r="999999">{far_cell}</row></sheetData>')
    result = lmcli("fit -y y -x x", stdin=zipped(parts))
    assert (result.status, "stray cell" in result.err) == (status, bool(status))

"""Decimal and grouping marks across rows, stacked files and saved models."""

from pathlib import Path

import pytest
from helpers import answer, close, lmcli, numbers

from lmcli.data.blocks import Reading
from lmcli.data.cells.kinds import Kind
from lmcli.data.dataset import Dataset
from lmcli.data.source import Source, Spelling
from lmcli.errors import DataError

GERMAN, COMMAS, ENGLISH = Spelling(",", "."), Spelling(","), Spelling(".", ",")
WHOLE = "".join(f"a;{at}\n" for at in range(300))


def stacked(*texts):
    for at, text in enumerate(texts):
        Path(f"{at}.csv").write_text(text)
    return [f"{at}.csv" for at in range(len(texts))]


def streamed(text, trained, given=None):
    source = Source(tuple(stacked(text)), spelling=given or Spelling(), trained=trained, block_bytes=200)
    data = Dataset(source, ["x"])
    reading = Reading(data.source.spelling, {"x": Kind.NUMBERS}, texts=None, checks_guesses=False)
    return [value for block in data.stream(reading, lambda block: block.numbers[0], 1) for value in block]


def total(*words):
    result = answer("fit -y x -x 1", *words, block_bytes=200)
    return result["coefficients"][0]["estimate"] * result["summary"]["n"]


@pytest.mark.parametrize(
    ("trained", "text", "last"),
    [
        (GERMAN, "id;x\na;2.500\n", 2500),
        (GERMAN, "x\n2.500\n", 2500),
        (GERMAN, "x\n1.002,5\n", 1002.5),
        (GERMAN, "id,x\na,2.5\nb,2.500\n", 2.5),
        (GERMAN, f"id;x\n{WHOLE}a;2.5\n{WHOLE}b;2.500\n", 2.5),
        (COMMAS, "id,x\na,2.500\n", 2.5),
        (COMMAS, "id;x\na;2,500\n", 2.5),
        (COMMAS, 'id,x\na,"2,5"\n', 2.5),
        (COMMAS, "x\n2.5\n", 2.5),
        (ENGLISH, 'id,x\na,"2,500"\n', 2500),
        (ENGLISH, "x\n2,500\n", 2500),
        (ENGLISH, "id;x\na;2,5\nb;2,500\n", 2.5),
        (None, f"id;x\n{WHOLE}a;2,5\n{WHOLE}b;2,500\n", 2.5),
    ],
    ids=range(13),
)
def test_new_rows_follow_the_training_data_unless_they_show_otherwise(trained, text, last):
    assert streamed(text, trained)[-1] == last


@pytest.mark.parametrize(
    ("trained", "text"),
    [
        (COMMAS, "id;x\na;2.500\n"),
        (GERMAN, "id,x\na,2.500\n"),
        (GERMAN, f"id;x\na;2.500\n{WHOLE}a;2.5\n"),
        (None, f"id;x\na;2.500\n{WHOLE}a;2,5\n"),
    ],
    ids=range(4),
)
def test_new_rows_that_could_be_read_two_ways_are_refused(trained, text):
    with pytest.raises(DataError, match=r"2\.500"):
        streamed(text, trained)


def test_options_win_over_the_training_data():
    assert streamed("id;x\na;2.500\n", GERMAN, Spelling(".")) == [2.5]
    assert streamed("id,x\na,2.500\n", COMMAS, GERMAN) == [2500]


def test_predict_accepts_a_late_decimal_comma():
    answer("fit -y y --save m.json", stdin=b"y,x\n2,1\n4,2\n6,3\n")
    rows = lmcli("predict m.json", stdin=f"id;x\n{WHOLE}a;2,5\n".encode(), block_bytes=200).rows
    assert numbers(rows, "fitted")[-2:] == close([598, 5])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("commas", ["id;x\na;2,5\n", f"id;x\n{WHOLE}a;2,5\n"], ids=["early", "late"])
def test_stacked_files_are_judged_together(commas, order):
    files = stacked(commas, "id;x\na;1.050\n")[::order]
    assert "1.csv, line 2: column 'x' holds '1.050'" in lmcli("fit -y x -x 1", files).err
    rest = 2.5 + 44850 * (WHOLE in commas)
    assert total(files, "--decimal , --thousands .") == close(rest + 1050)
    assert total(stacked(commas, "id;x\na;1,050\n")[::order]) == close(rest + 1.05)
    assert total(stacked(commas, f"id;x\na;1.050\n{WHOLE}a;0.5\n")[::order]) == close(rest + 44851.55)


@pytest.mark.parametrize("cell", ["1.050", "1,050"])
def test_a_file_stacked_with_both_marks_must_show_its_own(cell):
    files = stacked("id;x\na;2,5\n", "id,x\na,2.5\n", f"id;x\na;{cell}\n")
    assert "could group thousands" in lmcli("fit -y x -x 1", files).err


def test_a_late_cell_settles_an_early_one():
    assert total(stacked(f"id;x\na;1,250\n{WHOLE}a;2,5\n")) == close(44853.75)

"""Dates in their usual spellings. Python's own calendar gives the days."""

import re
from datetime import date, datetime, timedelta

import pyarrow as pa
import pytest
from helpers import answer, close, column, lmcli, numbers, table
from pyarrow import parquet

MOMENTS = [datetime(1999, 12, 1, 0, 30) + timedelta(hours=173 * at) for at in range(24)]
DAYS = [(moment.date() - date(1970, 1, 1)).days for moment in MOMENTS]
EXACT = [(moment - datetime(1970, 1, 1)) / timedelta(days=1) for moment in MOMENTS]


def spelled(spelling, days=DAYS, moments=MOMENTS):
    return table(y=days, d=[moment.strftime(spelling) for moment in moments])


def assert_counts_days(*options, **settings):
    estimates = column(answer("fit -y y -x d", *options, **settings)["coefficients"], "estimate")
    assert estimates == close([0, 1], floor=1e-7)


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        " %Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%d%b%Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%a, %d %b %Y",
    ],
)
def test_usual_dates(spelling):
    assert_counts_days(stdin=spelled(spelling), block_bytes=200)


@pytest.mark.parametrize(
    ("spelling", "hours"),
    [
        ("%Y-%m-%d %H:%M", 0),
        ("%Y-%m-%dT%H:%M:%S.000Z", 0),
        ("%m/%d/%Y %I:%M %p", 0),
        ("%d/%m/%Y %H:%M -05:30", 5.5),
        ("%Y-%m-%dT%H:%M+02:00", -2),
    ],
)
def test_timestamps_are_in_utc(spelling, hours):
    assert_counts_days(stdin=spelled(spelling, [days + hours / 24 for days in EXACT]))


def test_the_screen_says_what_a_date_counts():
    assert "d in days since 1970-01-01" in lmcli("fit -y y", stdin=spelled("%Y-%m-%d")).out
    assert "1970" not in lmcli("fit -y y -x 'year(d)'", stdin=spelled("%Y-%m-%d")).out


def test_one_late_cell_tells_the_day_from_the_month():
    moments = [datetime(2020, 1 + at % 12, 1 + at % 7) for at in range(150)] + [datetime(2020, 1, 13)]
    days = [(moment - datetime(1970, 1, 1)).days for moment in moments]
    assert_counts_days(stdin=spelled("%m/%d/%Y", days, moments), block_bytes=500)
    refused = lmcli("fit -y y", stdin=(doubtful := spelled("%d/%m/%Y", days[:-1], moments[:-1])))
    assert_counts_days(re.search("--date-format '.*?'", refused.err)[0], stdin=doubtful)


def test_bare_digits_need_their_format():
    remedy = re.search("--date-format '.*?'", lmcli("fit -y y", stdin=spelled("%Y%m%d")).err)[0]
    assert_counts_days(remedy, stdin=spelled("%Y%m%d"))
    parquet.write_table(pa.table({"y": DAYS, "d": [int(f"{each:%Y%m%d}") for each in MOMENTS]}), "d.parquet")
    assert_counts_days("d.parquet", remedy)


def test_a_column_that_starts_with_a_long_gap():
    assert_counts_days(stdin=table(y=[0] * 200 + DAYS, d=["NA"] * 200 + [f"{each:%Y-%m-%d}" for each in MOMENTS]))


@pytest.mark.parametrize("cell", ["2023-02-29", "01/02/2024", "2024-01-01 25:00", "soon", "24-01-02"])
def test_a_cell_that_is_no_such_date(cell):
    data = spelled("%Y-%m-%d") + f"1,{cell}\n".encode()
    refused = lmcli("fit -y y", stdin=data)
    assert (refused.status, "line 26" in refused.err) == (1, True)
    assert_counts_days(["--na", cell], stdin=data)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--where 'd > 2000'", 1),
        ("--where 'd > 2000-01-31'", 1),
        ("""--where 'd > "31/01/2000"'""", 1),
        ("-x 'month(y)'", 1),
        ("--date-format %d/%m", 2),
        ("--date-format %Y%m%j", 2),
    ],
)
def test_dates_are_not_confused_with_numbers(options, status):
    assert lmcli("fit -y y -x d", options, stdin=spelled("%Y-%m-%d")).status == status


def test_predict_reads_the_saved_format_or_another_that_is_plain():
    assert lmcli("fit -y y -x d --save m.json", stdin=spelled("%d/%m/%Y")).status == 0
    for cell in ("02/01/1970", "1970-01-02"):
        assert numbers(lmcli("predict m.json", stdin=table(d=[cell])).rows, "fitted") == close([1], 6)

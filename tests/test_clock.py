"""--time and --unit. Lags and Newey-West errors are compared with R's in test_against_r.py."""

import shlex
from unittest.mock import patch

import pytest
from helpers import FIXTURES, answer, assert_same, by_group, close, codes, column, lmcli, numbers, table

PANEL = FIXTURES / "panel.csv"
Y = [3, 1, 4, 15, 9, 26]


def lagged(options, **columns):
    """The lag of y in each row, as the prediction of a model whose response is that lag."""
    data = table(y=Y, **columns)
    assert lmcli("fit -y 'lag(y) + 0' -x 'lag(y)' --save m.json", options, stdin=data).status == 0
    return [
        each and round(each) for each in numbers(lmcli("predict m.json", stdin=data, block_bytes=30).rows, "fitted")
    ]


@pytest.mark.parametrize(
    "times",
    [
        [7, 8, 9, 11, 12, 13],
        ["2024-02-27", "2024-02-28", "2024-02-29", "2024-03-02", "2024-03-03", "2024-03-04"],
        ["2024-01-03", "2024-01-10", "2024-01-17", "2024-01-31", "2024-02-07", "2024-02-14"],
        ["2023-12-29", "2024-01-31", "2024-02-29", "2024-04-30", "2024-05-31", "2024-06-28"],
        ["2023-01-01", "2023-04-01", "2023-07-01", "2024-01-01", "2024-04-01", "2024-07-01"],
        ["2019-06", "2020-06", "2021-06", "2023-06", "2024-06", "2025-06"],
        ["2024-01-03", "2024-01-31", "2024-02-28", "2024-04-24", "2024-05-22", "2024-06-19"],
        [f"2024-01-01 {time}" for time in ("09:10", "09:20", "09:30", "09:50", "10:00", "10:10")],
    ],
)
def test_a_skipped_period_is_a_gap(times):
    assert lagged("--time t", t=times) == [None, 3, 1, None, 15, 9]
    assert lagged("--time t --factor t", t=times) == [None, 3, 1, 4, 15, 9]


def test_without_a_time_the_order_is_the_files():
    assert lagged("") == [None, 3, 1, 4, 15, 9]
    assert lagged("--unit u", u=list("ababba")) == [None, None, 3, 1, 15, 4]
    assert lagged("--by u", u=list("ababab")) == [None, None, 3, 1, 4, 15]


def test_rows_with_no_unit_or_time_have_no_lag():
    assert lagged("--unit u --time t", u=[*"aaaa", "", "a"], t=[4, "", 2, 1, 4, 3]) == [26, None, 15, None, None, 4]


def test_a_factor_counts_by_its_levels_and_a_doubtful_order_is_pointed_out():
    weeks = [f"week {at}" for at in (8, 9, 10, 11, 12, 13)]
    result = answer("fit -y y -x 'lag(y)' --time t", stdin=table(y=Y, t=weeks))
    (message,) = (each["message"] for each in result["warnings"] if each["code"] == "time_order")
    remedy = ["--time", "t", *shlex.split(message.partition(" add ")[2])]
    assert lagged(remedy, t=weeks) == [None, 3, 1, 4, 15, 9]
    assert "time_order" not in codes(answer("fit -y y -x 1", remedy, stdin=table(y=Y, t=weeks)))


def test_new_rows_count_in_the_saved_period():
    lagged("--time t", t=[f"2024-0{month}-01" for month in range(1, 7)])
    rows = lmcli("predict m.json", stdin=table(y=[5, 6], t=["2025-01-01", "2025-03-01"])).rows
    assert column(rows, "status") == ["missing", "missing"]


def test_a_repeated_time_names_both_lines():
    data = table(y=Y, t=[1, 2, 1, 2, 3, 2], u=list("aabbbb"), k=[1, 1, 1, 1, 1, 0])
    refused = lmcli("fit -y y -x 1 --time t --unit u", stdin=data, block_bytes=20)
    assert refused.status == 1 and all(word in refused.err for word in ("line 7", "line 5", "u 'b'"))
    assert "--unit" in lmcli("fit -y y -x 1 --time t", stdin=data).err
    assert lmcli("fit -y y -x 1 --time t --unit u --where k", stdin=data).status == 0


@pytest.mark.parametrize("times", [[0.5, 1, 1.5, 2, 2.5, 3], [1990, 1995, 2000, 2005, 2010, 2015]])
@pytest.mark.parametrize("options", ["-x 'lag(y)'", "-x 1 --se hac --lags 2"])
def test_times_that_would_pair_no_rows_are_refused(times, options):
    refused = lmcli("fit -y y --time t", options, stdin=(data := table(y=Y, t=times)))
    assert (refused.status, "--factor t" in refused.err) == (1, True)
    assert_same(answer("fit -y y --time t --factor t", options, stdin=data), answer("fit -y y", options, stdin=data))


def test_newey_west_by_group_is_that_of_each_series_even_with_no_room_on_disk():
    options = "-y y -x x --se hac --lags 2 --time t"
    with patch("tempfile.TemporaryFile", side_effect=OSError):
        groups = by_group("fit", PANEL, options, "--by firm", block_bytes=9)
    alone = answer("fit", PANEL, options, """--where 'firm == "c"'""")
    assert column(groups[2]["coefficients"], "std_error") == close(column(alone["coefficients"], "std_error"))


@pytest.mark.parametrize("block_bytes", [None, 7])
def test_diagnose_pairs_rows_by_the_clock(block_bytes):
    # R, with L of reference/terms.R: e <- resid(lm(y ~ x, panel)); sum((e - L(e))^2, na.rm = TRUE) / sum(e^2);
    # 70 * summary(lm(e ~ x + replace(L(e), is.na(L(e)), 0), panel))$r.squared
    result = answer("diagnose", PANEL, "-y y -x x --time day --unit firm", block_bytes=block_bytes)
    found = [each["statistic"] for each in result["tests"] if each["check"] == "autocorrelation"]
    assert found == close([0.4937433292639, 29.95487398335])


def test_diagnose_is_the_same_for_a_sorted_file():
    header, *rows = PANEL.read_text().splitlines(keepends=True)
    one = [row for row in rows if row.startswith("a,")]
    in_order = sorted(one, key=lambda row: int(row.split(",")[1]))
    timed = answer("diagnose -y y -x x --time t --factor t", stdin="".join([header, *one]).encode())
    ordered = answer("diagnose -y y -x x --ordered", stdin="".join([header, *in_order]).encode())
    assert column(timed["checks"], "verdict") == column(ordered["checks"], "verdict")
    assert column(timed["tests"], "statistic") == close(column(ordered["tests"], "statistic"))


def test_diagnose_says_when_no_rows_are_neighbours():
    assert "one period apart" in lmcli("diagnose -y y -x 1 --time t", stdin=table(y=Y, t=range(0, 12, 2))).out

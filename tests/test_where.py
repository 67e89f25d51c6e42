"""--where and conditions. Their numbers are compared with R's in test_against_r.py."""

import shlex
from pathlib import Path

import pytest
from helpers import PENGUINS, answer, assert_same, by_group, close, codes, column, lmcli, table

KEPT = {
    "y": [1, 4, 2, 8, 5, 7],
    "x": [1, 2, 3, 4, 5, 7],
    "g": list("pqpqpq"),
    "d": [f"2024-01-{n}" for n in (11, 12, 15) * 2],
}


@pytest.mark.parametrize("block_bytes", [None, 30])
@pytest.mark.parametrize("junk", ["n.d.", "#DIV/0!", "007", "12", "2024-01-01", "inf", "1 000", ""])
def test_excluded_rows_may_hold_anything(junk, block_bytes):
    mixed = table(**{name: [junk] * 6 + cells + [junk] for name, cells in KEPT.items()}, k=[0] * 6 + [1] * 6 + [0])
    result = answer("fit -y y -x x g d --where 'k == 1' --strict", stdin=mixed, block_bytes=block_bytes)
    assert result["summary"].pop("n_excluded") == 7
    alone = answer("fit -y y -x x g d", stdin=table(**KEPT))
    assert alone["summary"].pop("n_excluded") == 0
    assert_same(result, alone)


def test_a_fault_in_a_kept_row_names_its_own_line():
    data = table(y=[1, 2, 3, 4], x=["?", 1, 2, "?"], k=[0, 1, 1, 1])
    assert "line 5" in lmcli("fit -y y -x x --where k", stdin=data).err


def test_each_group_counts_its_own_rows():
    # R: with(penguins, table(species, sex, useNA = "ifany")). Chinstraps have no row that is used.
    result = by_group(
        "fit", PENGUINS, """-y mass -x flipper --by species --where 'sex == "male" & species != "Chinstrap"'"""
    )
    summaries = [group["summary"] for group in result]
    assert [[each[key] for key in ("n", "n_excluded", "n_dropped")] for each in summaries] == [[73, 73, 6], [61, 58, 5]]


def test_rows_for_which_it_is_unknown_are_dropped_with_a_warning():
    result = answer("fit", PENGUINS, """-y year -x 1 --where 'sex != "male"'""")
    assert (result["summary"]["n_dropped"], codes(result)) == (11, ["missing_values"])


def test_columns_of_labels_are_compared_by_label():
    data = table(a=list("pqrqp"), b=["q", "q", "r", "", "r"])
    result = answer("fit -y 'a == b' -x 1", stdin=data)
    assert (result["summary"]["n"], column(result["coefficients"], "estimate")) == (4, close([0.5]))


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("""--where 'species == "adelie"'""", 1, "Did you mean 'Adelie'"),
        ("""-x 'I(sex in ("male", "x"))'""", 1, "'female', 'male'"),
        ("""--where 'sex != "NA"'""", 1, "missing value"),
        ("--where 'sex == male'", 1, """'sex == "male"'"""),
        ("--where 'sex == 1'", 1, "text in quotes"),
        ("-x 'ns(year, knots = 2)'", 2, "only its df"),
        ("""--where 'sex > "female"'""", 1, "orders text"),
        ("--where 'year > 3000'", 1, "excludes 344 rows"),
        ("--where 'year = 2007'", 2, "=="),
        ("--where 'year > 1 and mass > 1'", 2, "&"),
        ("--where 'year == 2007 | 2008'", 2, "in (1, 2)"),
        ("--where 'year + 1'", 2, "not a condition"),
        ("--where 'scale(year) > 0'", 2, "rows used"),
        ("-x 'year > 2007'", 2, "I(year > 2007)"),
        ("--weights '1/(year - 2007)'", 1, "line 2"),
    ],
)
def test_refusals(options, status, words):
    result = lmcli("fit", PENGUINS, "-y mass -x flipper", options)
    assert (result.status, words in result.err) == (status, True), result.err


def test_a_level_that_only_excluded_rows_have_is_no_misspelling():
    result = answer("fit", PENGUINS, """-y mass -x 'I(island == "Dream")' --where 'species == "Gentoo"'""")
    assert "aliased" in codes(result)


def test_a_suggested_command_fits_the_same_rows():
    options = """-y mass --where 'sex == "male"' --weights 1/flipper --levels species=Gentoo,Adelie,Chinstrap"""
    chosen = answer("select", PENGUINS, options, "-x species 'ns(flipper, 3)' 'factor(year > 2007)'")
    again = answer(shlex.split(chosen["summary"]["command"])[1:])
    assert_same(again["coefficients"], chosen["coefficients"])


def test_a_total_is_refused_though_some_of_its_parts_are_left_out():
    y, x = [at * at % 17 + 0.31 * at for at in range(30)], [at % 7 + at / 13 for at in range(30)]
    data = table(name=[*map(str, range(30)), "Total"], y=[*y, sum(y)], x=[*x, sum(x)])
    refused = lmcli("fit -y y -x x --where 'x > 2'", stdin=data, block_bytes=300)
    assert (refused.status, "line 32" in refused.err) == (1, True)
    for condition in ('name != "Total"', 'name == "Total"'):
        assert lmcli("fit -y y -x 1 --where", [condition], stdin=data).status == 0


def test_the_lag_of_a_log_steps_by_a_percent():
    result = answer("fit", PENGUINS, "-y 'log(mass)' -x 'lag(log(flipper))'")
    slope, (effect,) = result["coefficients"][1]["estimate"], result["percents"]
    assert (effect["step"], effect["percent"]) == ("+1% in lag(flipper)", close(100 * (1.01**slope - 1)))


def test_a_pipe_in_several_passes():
    options = ["-y", "mass", "-x", 'scale(flipper),I(sex in ("male", "a),"))', "--where", "year > 2007", "--se", "hc1"]
    data = PENGUINS.read_bytes().replace(b"female", b'"a),"', 1)
    Path("d.csv").write_bytes(data)
    assert_same(answer("fit", options, stdin=data), answer("fit d.csv", options))


@pytest.mark.parametrize(("label", "other"), [("1.10", "1.1"), ("007", "7"), ("1e2", "100")])
def test_quoted_text_does_not_match_another_spelling_of_its_number(label, other):
    data = table(y=[1, 3, 10, 20, 40], v=[label, label, other, other, other])
    kept = answer("fit -y y -x 1 --where", [f'v == "{label}"'], stdin=data)
    assert column(kept["coefficients"], "estimate") == close([2])
    share = answer("fit -x 1 -y", [f'v in ("{label}")'], stdin=data)
    assert column(share["coefficients"], "estimate") == close([0.4])


def test_a_factor_of_numbers_is_matched_by_value():
    data = table(y=[1, 3, 10, 20], v=["1.50", "1.50", "2", "2"])
    assert [
        each["summary"]["n"] for each in by_group("""fit -y y -x 1 --by v --where 'v == "1.50"'""", stdin=data)
    ] == [2]


def test_an_id_too_long_for_a_double_must_be_compared_as_text():
    data = table(y=[1, 3, 10, 20], id=[2**60, 2**60, 2**60 + 1, 2**60 + 1])
    refused = lmcli(f"fit -y y -x 1 --where 'id == {2**60}'", stdin=data)
    assert refused.status == 1
    kept = answer("fit -y y -x 1 --where", [refused.err.partition("in quotes: ")[2].strip()], stdin=data)
    assert column(kept["coefficients"], "estimate") == close([2])


def test_two_columns_of_long_ids_must_be_compared_as_text():
    data = table(y=[1, 3, 10, 20], a=[2**60] * 4, b=[2**60, 2**60, 2**60 + 1, 2**60 + 2])
    refused = lmcli("fit -y y -x 1 --where 'a == b'", stdin=data)
    assert (refused.status, "line 2" in refused.err) == (1, True)
    kept = answer("fit -y y -x 1 --where 'a == b'", refused.err.partition("add ")[2], stdin=data)
    assert column(kept["coefficients"], "estimate") == close([2])

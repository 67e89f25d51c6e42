"""--levels"""

import shlex

import pytest
from helpers import answer, close, column, lmcli, table

# The means are 2 for low, 5 for "mid, or so" and 11 for high.
DOSES = table(y=[1, 3, 4, 6, 10, 12], g=["low", "low", *["mid, or so"] * 2, "high", "high"], n=[0.5, 0.5, 2, 2, 1, 1])
ORDER = ["--levels", 'g=low, "mid, or so",unused,high']


def test_the_first_level_is_the_reference_unless_another_is_named():
    rows = answer("fit -y y -x g", ORDER, stdin=DOSES)["coefficients"]
    assert column(rows, "term")[1:] == ["g[mid, or so]", "g[high]"] and column(rows, "estimate") == close([2, 3, 9])
    rows = answer("fit -y y -x g --ref g=high", ORDER, stdin=DOSES)["coefficients"]
    assert column(rows, "term")[1:] == ["g[low]", "g[mid, or so]"] and column(rows, "estimate") == close([11, -9, -6])


def test_it_makes_a_factor_of_numbers_however_they_are_spelled():
    rows = answer("fit -y y -x n --levels n=2.0,1,.50", stdin=DOSES)["coefficients"]
    assert column(rows, "term")[1:] == ["n[1]", "n[0.5]"] and column(rows, "estimate") == close([5, 6, -3])


def test_means_and_groups_follow_it():
    assert column(answer("anova -y y -x g --means g", ORDER, stdin=DOSES)["means"], "estimate") == close([2, 5, 11])
    groups = lmcli("fit -y y -x 1 --by g --format csv", ORDER, stdin=DOSES).rows
    assert column(groups, "g") == ["low", "mid, or so", "high"]


@pytest.mark.parametrize("role", ["-x g", "-x 1 --by g"])
def test_a_level_left_out_is_refused_with_the_whole_list(role):
    result = lmcli("fit -y y --levels g=low,hihg", role, stdin=DOSES)
    assert result.status == 1 and "'high'" in result.err
    assert lmcli("fit -y y", role, shlex.split(result.err.partition("level: ")[2]), stdin=DOSES).status == 0


@pytest.mark.parametrize("levels", ["g", "g=", "g=low,low", "g=low g=high"])
def test_malformed_lists(levels):
    assert lmcli("fit -y y -x g --levels", levels, stdin=DOSES).status == 2


def test_random_and_absorbed_effects_are_listed_in_it():
    for words, name in (("-f 'y ~ 1 + (1 | g)'", "random_effects"), ("-f 'y ~ 1 | g'", "effects")):
        rows = answer("fit", words, ORDER, "--table", name, stdin=DOSES)[name]
        assert column(rows, "level") == ["low", "mid, or so", "high"]
        assert column(rows, "estimate") == sorted(column(rows, "estimate"))

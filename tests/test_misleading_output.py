"""Numbers that would be right as arithmetic and wrong as read are marked, warned of or left out."""

import re
import shlex

import numpy as np
import pytest
from helpers import CRIME, DATA, PENGUINS, SAMPLES, answer, close, codes, column, lmcli, numbers, table

RANDOM = np.random.default_rng(11)
X, Z, NOISE = RANDOM.normal(size=(3, 60))


@pytest.mark.parametrize(
    ("terms", "shown"),
    [
        ("flipper + flipper^2 + bill_depth", ["bill_depth"]),
        ("poly(flipper, 2) + log(bill_depth)", ["log(bill_depth)"]),
        ("flipper*sex + bill_depth", ["bill_depth"]),
        ("flipper + log(flipper) + sex", ["sex[male]"]),
        ("flipper + bill_depth + offset(log(flipper))", ["bill_depth"]),
        ("0 + species + sex", ["sex[male]"]),
    ],
)
def test_percent_effects_are_for_columns_that_move_alone(terms, shown):
    assert column(answer("fit", PENGUINS, ["-f", f"log(mass) ~ {terms}"])["percents"], "term") == shown


def test_a_percent_effect_is_the_same_with_and_without_the_intercept():
    with_it, without = (answer("fit", PENGUINS, f"-f 'log(mass) ~ {one} + species + sex'") for one in (1, 0))
    assert without["percents"][0]["percent"] == close(with_it["percents"][-1]["percent"])


@pytest.mark.parametrize(
    ("response", "inverse"),
    [
        ("log(y + 1)", np.expm1),
        ("log10(y / 1000)", lambda values: 1000 * 10**values),
        ("sqrt(2 * (y + 3/8))", lambda values: values**2 / 2 - 3 / 8),
        ("log(100 - y)", lambda values: 100 - np.exp(values)),
    ],
)
def test_predictions_go_back_to_the_scale_of_the_column(response, inverse):
    data = table(y=50 + 5 * X + NOISE, x=X)
    assert lmcli("fit -x x --save m.json", ["-y", response], stdin=data).status == 0
    rows = lmcli("predict m.json", stdin=data).rows
    assert numbers(rows, "fitted_original") == close(inverse(np.array(numbers(rows, "fitted"))).tolist())
    ends = inverse(np.array([numbers(rows, "pred_low"), numbers(rows, "pred_high")]))
    assert numbers(rows, "pred_low_original") == close(ends.min(axis=0).tolist())
    assert numbers(rows, "pred_high_original") == close(ends.max(axis=0).tolist())


@pytest.mark.parametrize("response", ["log(y / z)", "log(y^2)", "log(1 / y)"])
def test_no_original_scale_where_there_is_no_way_back(response):
    data = table(y=50 + X, x=X, z=10 + Z)
    assert lmcli("fit -x x --save m.json", ["-y", response], stdin=data).status == 0
    assert "fitted_original" not in lmcli("predict m.json", stdin=data).rows[0]


def test_a_missing_weight_is_a_missing_value():
    assert lmcli("fit", DATA, "-y y -x a --weights w --save m.json").status == 0
    whole, gap = lmcli("predict m.json --weights w", stdin=b"a,w\n5,1\n5,\n").rows
    assert (gap["status"], gap["fitted"], gap["pred_low"]) == ("missing", whole["fitted"], "")


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("digits", [6, 8, 12])
def test_shares_that_add_to_one_are_nearly_aliased(digits, large):
    shares = np.random.default_rng(1).dirichlet([2, 2, 2], 60).round(digits).T
    result = answer("fit -y y", stdin=table(y=NOISE, x=X, a=shares[0], b=shares[1], c=shares[2]), large=large)
    assert codes(result) == ["near_aliased"]
    assert "c follows from a, b," in result["warnings"][0]["message"]


@pytest.mark.parametrize(
    "terms", ["poly(t, 10) + x", "t + log(t) + sqrt(t)", "g*poly(t, 8)", "g/far", "0 + t + t^2 + t^3"]
)
def test_powers_and_products_are_not_nearly_aliased(terms):
    level = np.arange(60) % 2
    data = table(y=NOISE, x=X, t=2000 + np.exp(Z), g=np.array(["a", "b"])[level], far=1e9 * level + Z)
    assert codes(answer("fit", ["-f", f"y ~ {terms}"], stdin=data)) == []


def test_longley_is_collinear_but_not_nearly_aliased():
    response = (SAMPLES / "longley.csv").read_text().partition(",")[0]
    assert codes(answer("fit", SAMPLES / "longley.csv", ["-y", response])) == []


def test_a_column_constant_within_a_factor_is_marked():
    person = np.arange(60) % 3
    data = table(y=NOISE + person, x=X, born=np.array([1950, 1950, 1980])[person], id=person)
    coefficients = answer("fit -y y -x x born 'factor(id)'", stdin=data)["coefficients"]
    assert [each["term"] for each in coefficients if each["estimable"]] == ["x", "id[1]"]
    assert re.search(
        r"^born † .*^† Not estimable", lmcli("fit -y y -x x born 'factor(id)'", stdin=data).out, re.M | re.S
    )
    assert re.search(r"^born +\S+ +\S+†$", lmcli("compare -y y -m born -m born 'factor(id)'", stdin=data).out, re.M)


@pytest.mark.parametrize(("clusters", "expected"), [(6, ["few_clusters"]), (19, ["few_clusters"]), (20, [])])
def test_few_clusters(clusters, expected):
    assert codes(answer("fit -y y --cluster c", stdin=table(y=NOISE, x=X, c=np.arange(60) % clusters))) == expected


def test_a_group_that_lacks_a_level_stops_no_test_in_the_others():
    rows = lmcli(
        "fit", PENGUINS, "-y mass -x island --by species --test 'island[Dream]=0' --table tests --format csv"
    ).rows
    # R: coef(summary(lm(mass ~ island, penguins, subset = species == "Adelie")))["islandDream", "t value"]
    assert numbers(rows, "t") == close([-0.228711612, None, None], 6)
    assert lmcli("fit", PENGUINS, "-y mass -x island --by species --test 'island[Nowhere]=0'").status == 2


@pytest.mark.parametrize("errors", ["--cluster state", "--se hac --lags 2"])
def test_remedies_keep_the_errors_that_allow_for_dependence(errors):
    checks = answer("diagnose", CRIME, "-y murder -x poverty urban --ordered", errors)["checks"]
    remedies = [shlex.split(each["remedy"]) for each in checks if each["remedy"]]
    assert remedies
    for words in remedies:
        assert errors in " ".join(words)
        assert "--ordered" in words or words[1] != "diagnose"
        assert lmcli(words[1:]).status == 0


def test_the_command_of_select_keeps_the_level():
    chosen = answer("select", DATA, "-y y -x a b c --level 0.8")
    again = answer(shlex.split(chosen["summary"]["command"])[1:])
    assert column(again["coefficients"], "conf_low") == close(column(chosen["coefficients"], "conf_low"))

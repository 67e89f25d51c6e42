import numpy as np
import pytest
from helpers import DATA, PENGUINS, answer, close, codes, column, lmcli, table


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(
    ("first", "second", "relation"),
    [
        ("y ~ I(a + b)", "y ~ a + b", "nested"),
        ("y ~ a + b + c", "y ~ a", "nested"),
        ("y ~ 0 + a", "y ~ a", "nested"),
        ("y ~ offset(a)", "y ~ a", "nested"),
        ("y ~ offset(c)", "y ~ a", "not_nested"),
        ("y ~ a", "y ~ b + c", "not_nested"),
        ("y ~ a^2", "y ~ a + b", "not_nested"),
        ("y ~ a + b", "y ~ I(a - b) + I(a + b)", "same"),
        ("y ~ a*group", "y ~ 0 + group + a:group", "same"),
    ],
)
def test_nesting_goes_by_column_space(first, second, relation, large):
    result = answer("compare", DATA, ["-f", first, "-f", second], large=large)
    (test,) = result["tests"]
    assert test["relation"] == relation
    assert codes(result) == {"nested": [], "same": ["same_model"], "not_nested": ["not_nested"]}[relation]
    small, big = (result["models"][test[key] - 1] for key in ("reduced", "full"))
    f = (small["rss"] - big["rss"]) / max(big["rank"] - small["rank"], 1) / (big["rss"] / big["df_residual"])
    assert test["f"] == (close(f) if relation == "nested" else None)


def test_models_share_their_rows_and_keep_their_order():
    result = answer("compare", PENGUINS, "-y mass -m 1 -f 'mass ~ flipper' -m flipper sex")
    assert result["summary"]["n"] == 333
    assert column(result["models"], "df_residual") == [332, 331, 330]


def test_the_conclusion_names_the_model():
    assert answer("compare", DATA, "-y y -m a -m a b -m a b c")["summary"]["conclusion"].startswith(
        "The data support model 2"
    )
    assert "both prefer model 1" in answer("compare", DATA, "-y y -m b -m c")["summary"]["conclusion"]


def test_unrelated_responses_are_refused():
    result = lmcli("compare", DATA, "-f 'y ~ a' -f 'b ~ a'")
    assert (result.status, "different responses" in result.err) == (1, True)


def test_an_empty_cell():
    words = "anova", PENGUINS, "-y mass -x 'species*island' --means species --type"
    second, third = answer(*words, 2), answer(*words, 3)
    rss = [
        answer("fit", PENGUINS, "-y mass -x", terms)["summary"]["rss"]
        for terms in ("island", "species", "species island")
    ]
    assert column(second["terms"], "sum_sq") == close([rss[0] - rss[2], rss[1] - rss[2], None, rss[2]])
    assert column(third["terms"], "f") == [None] * 4
    assert "empty" in str(third["warnings"])
    assert [mean is None for mean in column(second["means"], "estimate")] == [False, True, True]


def test_a_slope_with_few_values_is_pointed_out():
    assert codes(answer("anova", DATA, "-y y -x w a", block_bytes=100)) == ["few_values"]
    assert codes(answer("anova", DATA, "-y y -x w a --factor w")) == []


def test_welch_follows_the_offset():
    data = np.genfromtxt(DATA, delimiter=",", names=True, dtype=None, encoding="utf-8")
    moved = answer("anova -y y -x g", stdin=table(y=data["y"] - data["b"], g=data["group"]))
    for large in (False, True):
        assert answer("anova", DATA, "-y y -x group --offset b", large=large)["tests"][0]["f"] == close(
            moved["tests"][0]["f"]
        )


@pytest.mark.parametrize("errors, tests", [("--se hc3", ["welch"]), ("--cluster w", []), ("--se hac", [])])
def test_welch_is_only_for_independent_rows(errors, tests):
    assert column(answer("anova", DATA, "-y y -x group", errors)["tests"], "test") == tests


def test_hundreds_of_levels():
    random = np.random.default_rng(0)
    data = table(y=random.normal(size=1200), g=[f"L{at % 300:03}" for at in range(1200)])
    pairs = lmcli("anova -y y -x g --table pairs --format csv", stdin=data).rows
    assert len(pairs) == 300 * 299 // 2
    assert all(
        (float(pair["p_value"]) < 0.05) == (float(pair["conf_low"]) * float(pair["conf_high"]) > 0) for pair in pairs
    )
    assert "clearest of 44,850 pairs" in lmcli("anova -y y -x g", stdin=data).out


def test_one_row_in_each_group():
    result = answer("anova -y y", stdin=table(y=[1, 4], g="pq"))
    assert [(pair["estimate"], pair["p_value"]) for pair in result["pairs"]] == [(close(3), None)]

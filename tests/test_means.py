"""Which means and pairs are given. test_against_r.py has their numbers."""

import shlex

import numpy as np
import pytest
from helpers import DATA, PENGUINS, SAMPLES, answer, close, codes, column, lmcli, table

WARP = SAMPLES / "warpbreaks.csv"
ROWS = np.arange(24)
# There is no c in q.
GAPPED = table(g=list("abcd" * 3 + "abd" * 4), h=["p"] * 12 + ["q"] * 12, y=ROWS * 7 % 11 + ROWS % 3)


def test_pairs_start_from_the_reference_level():
    for option, contrasts in {
        "--ref tension=M": ["H - M", "L - M", "L - H"],
        "--ref tension=M --adjust dunnett": ["H - M", "L - M"],
        "--against L": ["H - L", "M - L"],
    }.items():
        result = answer("anova", WARP, "-y breaks -x tension", option)
        means = dict(zip(column(result["means"], "level"), column(result["means"], "estimate")))
        assert column(result["pairs"], "contrast") == contrasts
        assert column(result["pairs"], "estimate") == close([means[each[0]] - means[each[-1]] for each in contrasts])


def test_cells_against_one_of_them():
    result = answer("anova", WARP, "-y breaks -x wool*tension --means wool:tension --against A:L")
    assert column(result["pairs"], "contrast") == [f"{cell} - A:L" for cell in ("A:H", "B:H", "B:L", "A:M", "B:M")]


def test_a_factor_held_at_a_level_gives_that_family():
    model = ("anova", WARP, "-y breaks -x wool*tension")
    held, every = answer(*model, "--means tension --at wool=B"), answer(*model, "--means 'tension | wool'")
    for name in ("means", "pairs"):
        assert column(held[name], "conf_low") == close(column(every[name], "conf_low")[3:])


@pytest.mark.parametrize("adjust", ["tukey", "dunnett", "holm", "bonferroni"])
def test_an_empty_cell_leaves_its_family(adjust):
    result = answer("anova -f 'y ~ g*h' --means 'g | h' --adjust", adjust, stdin=GAPPED)
    nested = answer("anova -f 'y ~ h/g' --means 'g | h' --adjust", adjust, stdin=GAPPED)
    assert column(result["means"], "n") == [3, 3, 3, 3, 4, 4, 0, 4]
    assert "not_estimable" in codes(result)
    for key in ("p_value", "conf_high"):
        assert [each for each in column(result["pairs"], key) if each] == close(column(nested["pairs"], key))


def test_means_hold_the_offset():
    data = table(g=list("aabb"), size=[1, 2, 4, 8], y=[2, 4, 20, 10])
    model = "anova -f 'log(y) ~ g + offset(log(size))'"
    assert column(answer(model, "--at size=10", stdin=data)["means"], "original") == close([20, 25])
    assert column(answer(model, stdin=data)["means"], "original") == close([2 * 3.75, 2.5 * 3.75])


def test_counts_go_by_group_and_ignore_weights():
    result = lmcli(
        "anova", DATA, "-y y -x factor(w) --weights a --by group --table means --format csv", block_bytes=300
    )
    cells = [line.split(",") for line in DATA.read_text().splitlines()]
    group, w = cells[0].index("group"), cells[0].index("w")
    for row in result.rows:
        assert int(row["n"]) == sum(
            each[group] == row["group"] and float(each[w]) == float(row["level"]) for each in cells
        )


@pytest.mark.parametrize(
    ("model", "remedy"), [("species*sex", "--means 'species | sex'"), ("species*flipper", "--at flipper=200.9")]
)
def test_means_inside_an_interaction_give_a_command_that_mends_it(model, remedy):
    (*_, warning) = answer("anova", PENGUINS, "-y mass --means species -x", model)["warnings"]
    command = warning["message"].splitlines()[-1]
    assert (warning["code"], remedy in command) == ("interaction", True)
    assert codes(answer(shlex.split(command)[1:])) == ["missing_values"]


@pytest.mark.parametrize(
    "words",
    [
        "-x species*year --factor year --means species",
        "-x species/sex --means species",
        "-x sex*flipper island --means island",
    ],
)
def test_no_warning_of_a_weak_nested_or_unrelated_interaction(words):
    assert "interaction" not in codes(answer("anova", PENGUINS, "-y mass", words))


def test_a_column_whose_name_has_a_colon():
    data = table(**{"Q1: agree": list("abab" * 2), "h": list("ppqq" * 2), "y": [1, 2, 4, 3, 7, 9, 2, 2]})
    assert column(answer("anova -y y --means 'Q1: agree'", stdin=data)["means"], "n") == [4, 4]
    assert column(answer("anova -y y --means '`q1: agree` | H'", stdin=data)["means"], "within") == list("ppqq")


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("--against Adelie", 2, "--means species"),
        ("--means species --against Emperor", 1, "'Adelie', 'Chinstrap'"),
        ("--means species --against Adelie --adjust tukey", 2, "all pairs"),
        ("--means 'species | flipper'", 1, "--at flipper=VALUE"),
        ("--means 'species |'", 1, "It has species, sex"),
        ("--means 'species | species'", 2, "more than once"),
        ("--means species --at flipper=1 flipper=2", 2, "more than once"),
        ("--means species --at flipper", 2, "COLUMN=VALUE"),
        ("--means species --at flipper=long", 2, "needs one number"),
        ("--means species --at flipper=-1", 1, "log(flipper) is undefined"),
        ("--means species --at year=2008", 1, "They use flipper, sex"),
        ("--means species --at sex=other", 1, "'female', 'male'"),
    ],
)
def test_refusals(words, status, said):
    result = lmcli("anova", PENGUINS, "-y mass -x species sex log(flipper)", words)
    assert (result.status, said in result.err) == (status, True), result.err


def test_each_pair_of_a_mixed_model_has_its_own_degrees_of_freedom():
    # A balanced split plot: ages are compared within 27 children, on (27 - 2)(4 - 1) df, and sexes between them.
    model = ("anova", SAMPLES / "growth.csv", "-f 'distance ~ factor(age)*sex + (1 | child)' --means")
    assert column(answer(*model, "'age | sex' --against 8")["pairs"], "df") == close([75] * 6, 5)
    assert column(answer(*model, "sex")["pairs"], "df") == close([25], 5)


def test_a_date_is_held_and_shown_as_a_date():
    data = table(
        g=list("ab" * 12), day=(np.datetime64("2024-03-01") + ROWS.astype("m8[D]")).astype(str), y=ROWS * 7 % 11
    )
    assert "at day = 2024-03-12T12" in lmcli("anova -y y --means g", stdin=data).out
    lmcli("fit -y y --save m.json", stdin=data)
    rows = lmcli("predict m.json", stdin=b"g,day\na,2024-03-05\nb,2024-03-05\n").rows
    means = answer("anova -y y --at day=2024-03-05", stdin=data)["means"]
    assert column(means, "estimate") == close([float(row["fitted"]) for row in rows])

"""--by: each group is analysed as if it were a file of its own."""

import json

import numpy as np
import pytest
from helpers import PENGUINS, answer, assert_same, close, column, lmcli, numbers, table

HEADER, *LINES = PENGUINS.read_text().splitlines(keepends=True)
SHUFFLED = np.random.default_rng(0).permutation(LINES).tolist()


def only(species):
    return "".join([HEADER, *(line for line in SHUFFLED if line.startswith(species))]).encode()


def without_places(result):
    return json.loads(
        json.dumps(result),
        object_hook=lambda record: {
            key: value for key, value in record.items() if key not in ("line", "finding", "remedy", "command", "group")
        },
    )


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize(
    "words",
    [
        "fit -y mass -x flipper sex --se hc3",
        "fit -y mass -x flipper island --cluster bill_depth",
        "fit -y mass -x flipper --se hac --lags 3",
        "compare -y mass -m flipper -m flipper sex",
        "anova -y mass -x sex",
        "select -y mass -x flipper sex bill_depth year",
        "diagnose -y mass -x flipper sex --ordered",
    ],
)
def test_groups_equal_files_of_their_own(words, large):
    lines = lmcli(words, "--by species --format json", stdin=only(""), block_bytes=900, large=large).out.splitlines()
    groups = list(map(json.loads, lines))
    assert column(groups, "group") == [{"species": name} for name in ("Adelie", "Chinstrap", "Gentoo")]
    for group in groups:
        alone = answer(words, stdin=only(group["group"]["species"]))
        assert_same(without_places(group), without_places(alone), 7)


def test_a_group_that_cannot_be_fitted_does_not_stop_the_others():
    data = table(y=[1, 2, 4, 5, "", 6], x=[1, 2, 3, 4, 5, 6], g=[10, 10, 10, 9, 8, ""])
    result = lmcli("fit -y y --by g --format json", stdin=data)
    empty, small, good = map(json.loads, result.out.splitlines())
    assert (result.status, good["group"], good["summary"]["n"]) == (0, {"g": "10"}, 3)
    assert "no usable rows" in empty["error"]
    assert "more columns" in small["error"]
    assert "missing g (1)" in result.err
    assert lmcli("fit -y y --by g --strict", stdin=data).status == 3
    assert lmcli("fit -y y -x g --by x", stdin=data).status == 1


def test_predict_picks_each_rows_own_model():
    assert lmcli("select -y mass -x flipper sex bill_depth --by species --save all.json", stdin=only("")).status == 0
    assert lmcli("select -y mass -x flipper sex bill_depth --save one.json", stdin=only("Gentoo")).status == 0
    together = lmcli("predict all.json", stdin=only("") + b"Emperor,Dream,1,1,1,1,male,2007\n").rows
    alone = lmcli("predict one.json", stdin=only("Gentoo")).rows
    assert numbers([row for row in together if row["species"] == "Gentoo"], "pred_high") == close(
        numbers(alone, "pred_high")
    )
    assert together[-1]["status"] == "unseen_level"


def test_rows_by_group_stay_in_order():
    together = lmcli("diagnose -y mass -x flipper island --by species --rows -", stdin=only(""), block_bytes=900).rows
    alone = lmcli("diagnose -y mass -x flipper island --rows -", stdin=only("Adelie")).rows
    name = "dfbetas_island[Dream]"
    assert numbers([row for row in together if row["species"] == "Adelie"], name) == close(numbers(alone, name), 7)


def test_csv_has_a_column_for_each_group_column():
    rows = lmcli("fit", PENGUINS, "-y mass -x flipper --by species sex --format csv").rows
    assert [list(row.values())[:3] for row in rows[:3]] == [
        ["Adelie", "female", "(Intercept)"],
        ["Adelie", "female", "flipper"],
        ["Adelie", "male", "(Intercept)"],
    ]

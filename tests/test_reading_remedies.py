"""The remedy in a message about reading, pasted, gives the result of the clean file."""

import re

import pytest
from helpers import answer, assert_same, lmcli

Y = [at * at % 11 for at in range(30)]
X = [1000 + at * 125 for at in range(30)]


def with_x(cells, delimiter=","):
    quote = '"' * (delimiter == ",")
    return "".join(f"{y}{delimiter}{quote}{x}{quote}\n" for y, x in zip(["y", *Y], ["x", *cells])).encode()


def last(cell):
    return with_x([*X[:-1], cell])


GROUPED = [f"{x:,}" for x in X]
# The file, the model, the remedy as it is worded, and the clean cells of x.
CASES = {
    "stray text": (last("?"), "x", r"--na '\?'", [*X[:-1], ""]),
    "a quote": (last("don't know"), "x", r"--na '.*know'", [*X[:-1], ""]),
    "a dash": (last("-"), "x", r"--na -", [*X[:-1], ""]),
    "two dashes": (last("--"), "x", r"--na.--", [*X[:-1], ""]),
    "minus infinity": (last("-Inf"), "x", r"--na.-Inf", [*X[:-1], ""]),
    "a long note": (last("lost " * 20 + "here"), "x", r"--na '.*'", [*X[:-1], ""]),
    "a spreadsheet error": (last("#DIV/0!"), "x", r"--na '.*'", [*X[:-1], ""]),
    "an undefined logarithm": (last("-99.50"), "'log(x)'", r"--na \S+", [*X[:-1], ""]),
    "grouping commas": (with_x(GROUPED), "x", r"--thousands ,", X),
    "decimal commas": (with_x(GROUPED), "x", r"--decimal ,", [x / 1000 for x in X]),
    "one decimal comma": (last("2,5"), "x", r"--decimal ,", [*X[:-1], 2.5]),
    "grouping dots": (
        with_x([*(x.replace(",", ".") for x in GROUPED[1:]), "2,5"], ";"),
        "x",
        r"--decimal , --thousands \.",
        [*X[1:], 2.5],
    ),
    "grouping spaces": (with_x([x.replace(",", "\u202f") for x in GROUPED]), "x", r"--thousands ' '", X),
    "apostrophes": (with_x([x.replace(",", "'") for x in GROUPED]), "x", r"--thousands \S+", X),
    "curly apostrophes": (with_x([x.replace(",", "’") for x in GROUPED]), "x", r"--thousands \S+", X),
    "an encoding": (with_x(["é", "a"] * 15).decode().encode("cp1252"), "x", r"--encoding cp1252", ["é", "a"] * 15),
}


@pytest.mark.parametrize("case", CASES)
def test_the_remedy_gives_the_clean_result(case):
    data, term, wording, clean = CASES[case]
    refused = lmcli("fit -y y -x", term, stdin=data)
    assert refused.status == 1
    remedy = re.search(wording, refused.err)[0]
    assert_same(answer("fit -y y -x", term, remedy, stdin=data), answer("fit -y y -x", term, stdin=with_x(clean)))


@pytest.mark.parametrize("cells", [["no", "yes"] * 15, ["no"] * 25 + ["yes"] * 5])
def test_a_yes_or_no_response_is_not_called_missing(cells):
    refused = lmcli("fit -y x -x y", stdin=with_x(cells), block_bytes=60)
    assert ("'no', 'yes'" in refused.err, "--na" in refused.err) == (True, False)
    share = answer("fit -x 1 -y", refused.err.partition("the condition ")[2], stdin=with_x(cells))["coefficients"][0]
    assert share["estimate"] == pytest.approx(cells.count("yes") / 30)


def test_a_stray_among_true_and_false_may_be_missing():
    assert "--na '?'" in lmcli("fit -y x -x y", stdin=with_x(["TRUE", "FALSE", "?"] * 10)).err


def test_times_of_day_are_offered_as_a_factor_only_if_they_repeat():
    assert "--factor" not in lmcli("fit -y y", stdin=with_x([f"10:{minute:02}" for minute in range(30)])).err
    visits = with_x(["9:00", "17:00"] * 15)
    assert "--factor x" in lmcli("fit -y y", stdin=visits).err
    assert answer("fit -y y --factor x", stdin=visits)["summary"]["rank"] == 2

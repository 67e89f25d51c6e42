"""Options that every command shares take effect in each. Statistical options have their cases in reference/."""

from pathlib import Path

import pytest
from helpers import DATA, PENGUINS, ROOT, answer, column, lmcli

from lmcli.cli.commands import manual

COMMANDS = {
    "fit": "fit -y V1 -x V2",
    "compare": "compare -y V1 -m 1 -m V2",
    "anova": "anova -y V1 -x V2",
    "select": "select -y V1 -x V2",
    "diagnose": "diagnose -y V1 -x V2 --top 0",
    "predict": "predict m.json",
}
ROWS = [(3.5, 1200, "é"), (4.25, 2500, "b"), (7.5, 2900, "c"), (6.75, 4100, "d"), (9.5, 5300, "e"), (2.5, "", "f")]
CLEAN = "".join(f"{y},{x},{note}\n" for y, x, note in [("V1", "V2", "V3"), *ROWS]).encode()
AWKWARD = "a note\n" + "".join(f"{y}~{f'{x:,}'.replace(',', ' ') if x else '?'}~{note}\n" for y, x, note in ROWS)
READING = ["--skip 1", "--no-header", "--delimiter '~'", "--thousands ' '", "--na '?'", "--encoding utf-16-le"]


def numbers_in(value):
    if isinstance(value, dict | list):
        return [
            number for each in (value.values() if isinstance(value, dict) else value) for number in numbers_in(each)
        ]
    return [value] if isinstance(value, float) else []


@pytest.fixture(params=COMMANDS)
def command(request, in_an_empty_folder):
    assert lmcli("fit -y V1 -x V2 --save m.json", stdin=CLEAN).status == 0
    return COMMANDS[request.param]


def test_reading_options(command):
    expected = numbers_in(answer(command, stdin=CLEAN))
    awkward = AWKWARD.replace(".", ",").encode("utf-16-le")
    assert expected
    assert numbers_in(answer(command, *READING, "--decimal , --jobs 3", stdin=awkward)) == expected
    assert lmcli(command, *READING[:-1], stdin=awkward).status == 1


def test_output_and_strict(command):
    printed = lmcli(command, "--format csv", stdin=CLEAN)
    assert lmcli(command, "--format csv --output out.csv", stdin=CLEAN).out == ""
    assert Path("out.csv").read_bytes().decode() == printed.out
    assert (printed.status, lmcli(command, "--strict", stdin=CLEAN).status) == (0, 3)


def test_means_takes_a_factor_as_the_formula_spells_it():
    words = "anova", DATA, "--formula 'y ~ factor(w) + a' --means"
    assert column(answer(*words, "'factor(w)'")["means"], "level") == list("1234")
    refused = lmcli(*words, "a")
    assert (refused.status, "not a factor" in refused.err, "--factor a" in refused.err) == (1, True, True)


def test_percentages_and_factors_name_what_they_compare():
    result = answer("fit", PENGUINS, "-f 'log(mass) ~ log(flipper) + year + sex' --ref sex=male")
    assert column(result["percents"], "step") == ["+1% in flipper", "+1", "against the reference"]
    assert column(result["percents"], "term") == ["log(flipper)", "year", "sex[female]"]
    assert column(result["factors"], "reference") == ["male"]


@pytest.mark.parametrize(("weight", "status"), [("0", 2), ("-2", 2), ("absent", 1)])
def test_a_weight_for_new_rows_is_a_positive_number_or_a_column(weight, status):
    lmcli("fit -y V1 -x V2 --save m.json", stdin=CLEAN)
    assert lmcli("predict m.json --weights", weight, stdin=CLEAN).status == status


@pytest.mark.parametrize(("factor", "held"), [(0.99999, []), (1.00001, ["c"])])
@pytest.mark.parametrize("options", ["--remove 0.99 --enter", "--search backward --remove"])
def test_a_term_moves_exactly_at_its_p_value(options, factor, held):
    p_value = answer("fit", DATA, "-y y -x a b c")["coefficients"][-1]["p_value"]
    result = answer("select", DATA, "-y y -x a b c --criterion f", options, factor * p_value)
    assert result["selected"] == ["a", "b", *held]


def test_every_man_page_is_a_topic():
    pages = {path.stem.removeprefix("lmcli-") for path in (ROOT / "man").glob("man?/lmcli-*")}
    assert set(manual.man.params[0].type.choices) == pages

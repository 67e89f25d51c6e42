"""Saved models side by side."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from helpers import DATA, FIXTURES, PENGUINS, SAMPLES, answer, close, column, lmcli, table

from lmcli.report.side_by_side import Style


@pytest.fixture
def fits():
    return [
        answer("fit", PENGUINS, "-y mass -x flipper --save a.json"),
        answer("fit", PENGUINS, "-y mass -x flipper species*sex --se hc3 --save b.json"),
        answer("fit", PENGUINS, "-y log(mass) -x sex*species --cluster year --save c.json"),
    ]


def cells(words):
    """By way of Markdown, which marks where each ends."""
    result = lmcli("table", words, "--format markdown")
    assert result.status == 0, result.err
    lines = [line.replace("\\", "") for line in result.out.splitlines() if line.startswith("|") and ":---" not in line]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def test_each_model_keeps_its_own_rows_response_and_errors(fits):
    # R: coef(summary(lm(mass ~ flipper, penguins))), and coeftest with vcovHC of the second model.
    assert cells("a.json b.json --keep flipper --title Simple Adjusted") == [
        ["", "Simple", "Adjusted"],
        ["", "mass", "mass"],
        ["flipper", "49.686", "20.486"],
        ["", "(1.518)", "(2.714)"],
        ["", "[<0.001]", "[<0.001]"],
        ["Observations", "342", "333"],
        ["R²", "0.759", "0.875"],
        ["Adjusted R²", "0.758", "0.873"],
        ["Standard errors", "classical", "HC3"],
    ]


def test_json_and_csv_keep_every_digit(fits):
    for model, fit in zip(answer("table a.json b.json")["models"], fits):
        assert model["summary"] == fit["summary"]
        assert [each.pop("label") for each in model["coefficients"]] == column(fit["coefficients"], "term")
        assert model["coefficients"] == fit["coefficients"]
    rows = {(row["term"], row["statistic"]): row for row in lmcli("table a.json c.json --format csv").rows}
    assert float(rows["flipper", "std_error"]["(1)"]) == fits[0]["coefficients"][1]["std_error"]
    assert (rows["flipper", "estimate"]["(2)"], rows["", "Clusters"]["(2)"]) == ("", "3")


def test_terms_are_kept_in_order_and_labelled(fits):
    rows = cells(
        "b.json c.json --no-p-values --keep sex:species 'species[Gentoo]' --label species=Kind 'sex[male]=M=1'"
    )
    labels = ["Kind: Chinstrap × M=1", "Kind: Gentoo × M=1", "Kind: Gentoo"]
    assert [row[0] for row in rows[2:8:2]] == labels
    assert all(cell for row in rows[2:8] for cell in row[1:]), "a:b and b:a share their rows"


def test_stars_and_digits():
    fit = answer("fit", PENGUINS, "-y bill_depth -x sex island*year mass --factor year --save m.json")
    rows = {row[0]: row[1] for row in cells("m.json --stars --digits 1")}
    for each in fit["coefficients"]:
        stars = "*" * sum(each["p_value"] < bound for bound in (0.05, 0.01, 0.001))
        assert rows[each["term"]] == f"{each['estimate']:z.1f}{stars}"


@pytest.mark.parametrize(
    ("value", "error", "shown"),
    [
        (1.23456, 0.5, "1.235"),
        (0.00123456, 0.00045, "0.00123"),
        (98765.4321, 123.45, "98765.4"),
        (3e-9, 1e-9, "3.000e-9"),
    ],
)
def test_decimals_suit_the_error(value, error, shown):
    assert Style().number(value, error) == shown


def test_decimal_points_line_up(fits):
    body = lmcli("table a.json b.json c.json --stars").out.split("-\n")[1]
    assert len({point.start() for line in body.splitlines() for point in re.finditer(r"\.", line)}) == 3


def test_format_1_and_groups():
    paths = [FIXTURES / "model-v1.json", FIXTURES / "model-v1-groups.json"]
    saved = [model for path in paths for model in json.loads(path.read_text())["models"]]
    models = answer("table", paths)["models"]
    assert column(models, "summary") == column(saved, "summary")
    assert column(models, "group")[:2] == [{}, {"species": "Adelie"}]
    assert models[0]["coefficients"][1]["estimate"] == close(saved[0]["coefficients"][1]["estimate"])
    assert cells(paths)[2][2] == "species = Adelie"


def test_aliased_and_uncentred_fits_are_marked():
    answer("fit", DATA, "-f 'y ~ 0 + a + I(2*a)' --save m.json")
    rows = {row[0]: row[1] for row in cells("m.json")}
    assert (rows["a"][-1], rows["I(2 * a)"], "R² (uncentred)" in rows) == ("†", "-", True)


def test_rows_of_a_mixed_model():
    # nlme: VarCorr(lme(distance ~ age * Sex, Orthodont, ~ age | Subject))
    answer("fit", SAMPLES / "growth.csv", "-f 'distance ~ age*sex' --save a.json")
    answer("fit", SAMPLES / "growth.csv", "-f 'distance ~ age*sex + (age | child)' --save b.json")
    rows = {row[0]: row[1:] for row in cells("a.json b.json --digits 2")}
    expected = {"SD of (Intercept) by child": "2.41", "SD of age by child": "0.18", "Residual SD": "1.31"}
    assert {name: rows[name] for name in expected} == {name: ["", value] for name, value in expected.items()}
    assert (rows["Levels of child"], rows["Method"], rows["R²"][1]) == (["", "27"], ["OLS", "REML"], "")


def test_rows_of_absorbed_terms_instruments_and_correlated_errors():
    model = ("fit", SAMPLES / "counties.csv", "-y sales -x income")
    serial = answer(*model, "price --correlation ar1 --time year --unit county --save a.json")
    answer(*model, "price --absorb county --save b.json")
    both = answer(*model, "--absorb county year --iv 'price ~ tax' --cluster county --save c.json")
    rows = {row[0]: row[1:] for row in cells("a.json b.json c.json --label county=County")}
    assert (rows["County fixed effects"], rows["year fixed effects"]) == (["No", "Yes", "Yes"], ["No", "No", "Yes"])
    assert rows["First-stage F, price"] == ["", "", f"{both['first_stage'][0]['f']:.2f}"]
    assert rows["Within R²"][::2] == ["", f"{both['summary']['r_squared_within']:.3f}"]
    assert rows["rho"] == [f"{serial['error_parameters'][0]['estimate']:.3f}", "", ""]
    assert all(rows["price"]) and rows["Standard errors"][2] == "clustered by county"


def test_html_is_one_table_whose_text_stays_text():
    answer("fit -y y --save m.json", stdin=table(y=[1, 2, 4, 7], g=["a", "a", "<script>", "<script>"]))
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(page := lmcli("table m.json --title '<b>' --format html").out)
    assert set(tags) == {"html", "meta", "title", "table", "tr", "th", "td"}
    assert (tags.count("table"), "−4.000" in page, "&lt;b&gt;" in page) == (1, True, True)


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("a.json --keep fliper", 1, "Choose from flipper"),
        ("a.json --label sex=Sex", 1, "no model has the term 'sex'"),
        ("a.json --label flipper", 2, "TERM=TEXT"),
        ("a.json --title A B", 2, "2 titles for 1 model"),
        ("a.json -o a.json", 2, "is an input"),
        (f"a.json {DATA}", 1, "not an lmcli model"),
        ("old.json", 1, "damaged"),
    ],
)
def test_refusals(words, status, said):
    answer("fit", PENGUINS, "-y mass -x flipper --save a.json")
    Path("old.json").write_text((FIXTURES / "model-v1.json").read_text().replace('"n": 120', '"n": "many"'))
    result = lmcli("table", words)
    assert (result.status, said in result.err) == (status, True), result.err

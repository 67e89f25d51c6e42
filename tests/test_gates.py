"""--allow and --max-dropped: a good night is silent, and a bad one is not."""

import re
from dataclasses import astuple
from pathlib import Path
from typing import get_args

import pytest
from helpers import PENGUINS, ROOT, answer, codes, lmcli, table

from lmcli.warning_codes import WarningCode

ROWS = range(40)
# Three rows of forty, or 7.5%, have a gap. They are all in the first group.
GAPS = table(
    g=["a"] * 10 + ["b"] * 30, x=["" if row < 3 else row for row in ROWS], y=[row * 7 % 11 + row for row in ROWS]
)
COMMANDS = ["fit -x x", "fit -x x --by g", "anova -x x", "compare -m 1 -m x", "select -x x", "diagnose -x x"]


@pytest.mark.parametrize("command", COMMANDS)
def test_dropped_rows_are_accepted_up_to_the_share(command):
    for share in ("7.5%", "0.075", "100%"):
        result = lmcli(command, "-y y --strict --max-dropped", share, stdin=GAPS)
        assert (result.status, result.err) == (0, "")
    result = lmcli(command, "-y y --max-dropped 7.4%", stdin=GAPS)
    assert (result.status, bool(result.out)) == (3, True)
    assert "missing x (3)" in result.err and "3 of 40 rows (7.5%)" in result.err


def test_an_allowed_warning_stays_in_the_json_only():
    result = lmcli("fit -y y -x x I(2*x) --strict --allow aliased missing_values --format json", stdin=GAPS)
    assert (codes(result.json), result.err) == (["missing_values", "aliased"], "")


def test_other_warnings_still_trip_and_their_codes_are_named():
    result = lmcli("fit -y y -x x I(2*x) --strict --max-dropped 10% --save m.json", stdin=GAPS)
    assert (result.status, "dropped" in result.err, "warnings: aliased" in result.err) == (3, False, True)
    assert not Path("m.json").exists()


def test_allowing_the_warning_does_not_open_the_gate():
    assert lmcli("fit -y y -x x --allow missing_values --max-dropped 0", stdin=GAPS).status == 3


def test_rows_with_no_prediction_count_as_dropped():
    answer("fit -y y -x x --save m.json", stdin=GAPS)
    result = lmcli("predict m.json --max-dropped 5% -o p.csv", stdin=GAPS)
    assert (result.status, Path("p.csv").exists()) == (3, False)
    result = lmcli("predict m.json --strict --max-dropped 8% -o p.csv", stdin=GAPS)
    assert (result.status, result.err, Path("p.csv").exists()) == (0, "", True)


@pytest.mark.parametrize(
    ("words", "said"),
    [("--allow alias", "aliased"), *((f"--max-dropped={each}", "5%") for each in ("5", "1", "101%", "-1%", "nan", ""))],
)
def test_refusals(words, said):
    result = lmcli("fit -y y", words, stdin=GAPS)
    assert (result.status, said in result.err) == (2, True)


def test_the_codes_are_those_documented_and_those_in_use():
    registered = set(get_args(WarningCode))
    section = (ROOT / "docs/output.md").read_text().split("## Warnings")[1].split("\n## ")[0]
    documented = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|[^|]*", section, re.MULTILINE))))
    assert documented == registered, "the warnings of docs/output.md must be those of lmcli/warning_codes.py"
    source = "".join(path.read_text() for path in (ROOT / "lmcli").rglob("*.py") if path.name != "warning_codes.py")
    assert set(re.findall(r'Notice\(\s*"(\w+)"', source)) <= registered, "add the code to lmcli/warning_codes.py"
    assert {code for code in registered if f'"{code}"' not in source} == set(), "no longer in use"


def test_the_nightly_job_of_the_docs_is_silent_until_too_many_rows_have_gaps():
    script = (ROOT / "docs/automation.md").read_text().replace('"$model"', "'mass ~ flipper + species*sex'")
    commands = [line.replace("$data", "-") for line in re.findall(r"^lmcli (.*\$data.*)", script, re.MULTILINE)]
    good = PENGUINS.read_bytes()
    bad = good.replace(b",female,", b",,", 10)
    # The page of figures only takes time.
    commands = [command.replace("--report report.html", "") for command in commands]
    assert [astuple(lmcli(command, stdin=good)) for command in commands] == [(0, "", "")] * 3
    assert [lmcli(command, stdin=bad).status for command in commands] == [3] * 3

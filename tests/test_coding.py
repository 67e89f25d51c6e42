"""A formula means one model, whichever command reads it and whatever the reference levels."""

import csv
from itertools import product

import numpy as np
import pytest
from helpers import DATA, SAMPLES, answer, close, column, lmcli, table
from hypothesis import given
from hypothesis import strategies as st

WARPBREAKS = SAMPLES / "warpbreaks.csv"
RANDOM = np.random.default_rng(3)
COLUMNS = {name: RANDOM.normal(size=90) for name in "yxz"} | {name: RANDOM.choice(list("abc"), 90) for name in "gh"}
TERMS = ["x", "z", "g", "h", "x:z", "x:g", "x:h", "z:g", "g:h", "x:z:g", "x:g:h"]


def every_column_of(term):
    """With an indicator for every level, so that no rule of coding plays a part."""
    parts = [
        [COLUMNS[name] == level for level in "abc"] if name in "gh" else [COLUMNS[name]] for name in term.split(":")
    ]
    return [np.prod(each, axis=0) for each in product(*parts)]


@given(st.lists(st.sampled_from(TERMS), min_size=1, max_size=4, unique=True), st.booleans())
def test_coding_loses_no_direction_of_any_term(terms, intercept):
    x = np.array([np.ones(90)] * intercept + [each for term in terms for each in every_column_of(term)], float).T
    estimates, _, rank, _ = np.linalg.lstsq(x, COLUMNS["y"], rcond=1e-9)
    formula = f"y ~ {int(intercept)} + {' + '.join(terms)}"
    summary = answer("fit", ["-f", formula], stdin=table(**COLUMNS))["summary"]
    assert (summary["rank"], summary["rss"]) == (rank, close(((COLUMNS["y"] - x @ estimates) ** 2).sum()))


@given(st.lists(st.sampled_from(TERMS), min_size=2, max_size=5, unique=True), st.booleans())
def test_select_scores_the_model_that_it_fits(terms, intercept):
    formula = f"y ~ {int(intercept)} + {' + '.join(terms)}"
    found = answer("select --search backward", ["-f", formula, "--keep", *terms[:2]], stdin=table(**COLUMNS))
    assert found["steps"][-1]["aic"] == close(found["summary"]["aic"])


def test_slopes_split_by_two_factors_are_not_aliased():
    assert answer("fit -f 'y ~ x:g + x:h'", stdin=table(**COLUMNS))["warnings"] == []


@pytest.mark.parametrize("reference", "LMH")
def test_type_3_without_an_intercept(reference):
    # R: car::Anova(lm(breaks ~ 0 + wool + tension, contrasts = list(tension = contr.sum)), type = 3)
    terms = answer("anova", WARPBREAKS, f"-f 'breaks ~ 0 + wool + tension' --type 3 --ref tension={reference}")["terms"]
    assert column(terms, "f")[:2] == close([160.182883, 7.536651], 7)


@pytest.mark.parametrize("kept", ["offset(c)", "0", ".", "-a"])
def test_keep_ignores_nothing(kept):
    result = lmcli("select", DATA, "-y y -x a b", [f"--keep={kept}"])
    assert result.status == 2 and "--keep" in result.err


def test_keep_accepts_an_offset_that_the_model_holds():
    summary = answer("select", DATA, "-y y -x a 'offset(c)' --keep a 'offset(c)'")["summary"]
    rows = list(csv.DictReader(DATA.read_text().splitlines()))
    y, a, c = (np.array([float(row[name]) for row in rows]) for name in "yac")
    assert summary["rss"] == close(np.polyfit(a, y - c, 1, full=True)[1][0])

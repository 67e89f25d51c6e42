"""Marginal means where the formula nests one factor in another."""

import pytest
from helpers import answer, close, column, table

ROWS = range(20)
DATA = table(
    route=["inj"] * 8 + ["oral"] * 12,
    drug=["ABCDE"[row // 4] for row in ROWS],
    sex=["fmmfm"[row % 5] for row in ROWS],
    y=[(row + 1) * 7 % 11 + row + 1 for row in ROWS],
)


# emmeans 2.0: emmeans(lm(y ~ route/drug + sex), factor)
@pytest.mark.parametrize(
    ("factor", "means", "errors"),
    [
        ("route", [9.875, 19.75], [1.28878326401, 1.04753637240]),
        ("drug", [9, 10.75, 15.25, 19.75, 24.25], [1.79781613552, 1.84708049343, *[1.79781613552] * 2, 1.84708049343]),
        ("sex", [14.8125, 14.8125], [1.31227427302, 1.05996169463]),
    ],
)
def test_nested_means_match_emmeans(factor, means, errors):
    result = answer("anova -f 'y ~ route/drug + sex' --means", factor, stdin=DATA)
    assert column(result["means"], "estimate") == close(means)
    assert column(result["means"], "std_error") == close(errors)
    assert result["pairs"][0]["estimate"] == close(means[1] - means[0], floor=1e-12)

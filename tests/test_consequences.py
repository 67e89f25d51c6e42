"""What diagnose says that a row does to the conclusions, against fits with and without it."""

import numpy as np
from helpers import answer, table

RANDOM = np.random.default_rng(0)
X, Y = np.r_[RANDOM.normal(size=29), 9], np.r_[RANDOM.normal(size=29), 9]


def slope(rows, errors):
    return answer("fit -y y -x x", errors, stdin=table(x=X[:rows], y=Y[:rows]))["coefficients"][1]


def influence(errors):
    checks = answer("diagnose -y y -x x", errors, stdin=table(x=X, y=Y))["checks"]
    return next(each["finding"] for each in checks if each["check"] == "influence")


def test_significance_that_rests_on_one_row():
    whole, rest = slope(30, ""), slope(29, "")
    assert whole["p_value"] < 0.05 < rest["p_value"]
    assert f"x goes from {whole['estimate']:#.3g} to {rest['estimate']:#.3g}" in influence("")
    assert "significance is lost for x" in influence("")


def test_significance_that_the_chosen_errors_never_gave_is_not_lost():
    assert slope(30, "--se hc3")["p_value"] > 0.05
    assert "x goes from" in influence("--se hc3") and "significance" not in influence("--se hc3")

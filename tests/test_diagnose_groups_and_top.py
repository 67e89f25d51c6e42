"""What --by and --top must not do to a diagnosis."""

import tracemalloc

import numpy as np
import pytest
from helpers import answer, by_group, table


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x | g", "y ~ x + (1 | g)"])
def test_a_log_is_advised_only_if_every_group_has_one(formula):
    random, row = np.random.default_rng(2), np.arange(240)
    x = random.normal(size=240)
    y = np.exp(x + row % 6 / 5 + random.normal(size=240) / 3)

    def advised(y):
        data = table(y=y, x=x, g=row % 6, half=row // 120)
        return by_group("diagnose --by half -f", [formula], stdin=data)[0]["repair"]["formula"]

    assert advised(y).startswith("log(y)") and not advised(np.r_[y[:-1], -1]).startswith("log(y)")


def test_memory_does_not_grow_with_the_square_of_top():
    random = np.random.default_rng(1)
    x, e = random.normal(size=(2, 3000))
    x[:4], e[:4] = 12, 25
    data, checks = table(x=x, y=x + e), answer("diagnose -y y", stdin=table(x=x, y=x + e))["checks"]
    tracemalloc.start()
    result = answer("diagnose -y y --top 3000 --table checks", stdin=data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 3000**2 and result["checks"] == checks

"""A repeated round extreme far from all else is warned of, with the --na that removes it."""

import re

import numpy as np
import pytest
from helpers import answer, close, codes, column, lmcli, table

RANDOM = np.random.default_rng(0)
AGES = RANDOM.integers(18, 66, 200).astype(float)
INCOMES = RANDOM.lognormal(10, 0.7, 200).round()
NORMAL = RANDOM.normal(size=200).round(3)
Y = RANDOM.uniform(0.1, 0.9, 200)


def coded(values, *planted):
    values = values.copy()
    values[5 : 5 + 20 * len(planted) : 20] = planted
    return values


def warning(data, **settings):
    result = answer("fit -y y -x x", stdin=data, **settings)
    return next((each["message"] for each in result["warnings"] if each["code"] == "missing_code"), None)


@pytest.mark.parametrize(
    ("values", "planted"),
    [
        *((AGES, [code] * 3) for code in (-200, -999, 9999, 99, -9, -99.9, -1, 1000, 1e20)),
        (AGES, [998, 999, 999]),
        (AGES, [-9, -9, 999, 999]),
        (INCOMES, [-1, -1]),
        (INCOMES, [9999999, 9999999]),
        (NORMAL, [-9, -9]),
    ],
)
def test_the_remedy_drops_the_coded_rows(values, planted):
    x = coded(values, *planted)
    data, kept = table(x=x, y=Y), ~np.isin(x, planted)
    result = answer("fit -y y -x x", re.search("--na .*", warning(data))[0], stdin=data)
    assert codes(result) == ["missing_values"]
    assert column(result["coefficients"], "estimate") == close(np.polyfit(x[kept], Y[kept], 1)[::-1].tolist())


def test_neither_blocks_nor_order_matter():
    x, y = np.tile(coded(AGES, -200, -200, 998, 999), 10), np.tile(Y, 10)
    orders = (np.arange(2000), x.argsort(), x.argsort()[::-1])
    found = {warning(table(x=x[at], y=y[at]), block_bytes=size) for at in orders for size in (None, 300, 5000)}
    (message,) = found
    assert message.startswith("'x' is -200 or 998 or 999 in 40 rows, far from its other values (18 to 65)")


@pytest.mark.parametrize(
    "x",
    [
        *(np.resize(each, 200) for each in ([0, 1], [-1, 1], [0, 999], [0, 1, 10, 100, 1000], range(-200, 2000, 100))),
        np.resize([0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000], 200),
        np.where(Y < 0.5, 0, INCOMES),
        np.minimum(INCOMES, 50000),
        np.minimum(AGES + 40, 99),
        AGES - 19,
        coded(AGES, -999),
        coded(AGES, 731, 731),
    ],
)
@pytest.mark.parametrize("block_bytes", [None, 200])
def test_sound_columns(x, block_bytes):
    assert warning(table(x=x, y=Y), block_bytes=block_bytes) is None


def test_only_the_rows_and_columns_used_count():
    x = coded(AGES, -999, -999)
    assert warning(table(x=AGES, y=Y, other=x)) is None
    assert warning(table(x=x, y=np.where(x < 0, np.nan, Y))) is None


def test_another_column_that_would_lose_true_values_is_named():
    assert "applies to y too" in warning(table(x=coded(AGES, 99, 99), y=Y * 200))


def test_strict():
    assert lmcli("fit -y x -x y --strict", stdin=table(x=coded(AGES, -200, -200), y=Y)).status == 3


@pytest.mark.parametrize("term", ["scale(x)", "ns(x,2)", "lag(x)"])
def test_terms_that_take_a_pass_of_their_own(term):
    assert "missing_code" in codes(answer("fit -y y -x", [term], stdin=table(y=Y, x=coded(AGES, -999, -999))))

"""An exact alias is proved by a light pass, and gives what the precise sums give."""

from unittest.mock import patch

import numpy as np
import pytest
from helpers import answer, assert_same, codes, column, table

from lmcli.design.study import Study

RANDOM = np.random.default_rng(8)
A, B, C, NOISE = RANDOM.normal(size=(4, 200)).round(6)
G, H = (RANDOM.choice(list(levels), 200) for levels in ("abc", "uv"))


def with_precise_passes(*words, **settings):
    with patch.object(Study, "precise_sums", autospec=True, side_effect=Study.precise_sums) as passes:
        return answer(*words, large=True, **settings), passes.call_count


@pytest.mark.parametrize("shift", [0, 1e6])
@pytest.mark.parametrize(
    "model",
    [
        "fit -x a b total c",
        "fit -x a b total --weights w --se hc3",
        "fit -x a b total --by h",
        "fit -x c g:h",
        "anova -x a g by_g c --means g",
    ],
)
def test_an_exact_alias_needs_no_precise_pass(model, shift):
    a, by_g = (A + shift).round(6), np.where(G == "b", 0.3, 1.7)
    data = table(y=A + NOISE, a=a, b=B, c=C, total=(a + B).round(6), g=G, h=H, by_g=by_g, w=1 + C**2)
    model += " --table coefficients" * ("--by" in model)
    if "--by" in model:
        data = data.replace(b",v,", b",u,")
    result, passes = with_precise_passes(model, "-y y", stdin=data, block_bytes=2000)
    assert "aliased" in codes(result) and passes == 0
    assert_same(result, answer(model, "-y y", stdin=data), digits=11 - 3 * bool(shift))


@pytest.mark.parametrize("difference", [1e-6, 1e-9, 1e-12])
def test_a_near_alias_is_not_taken_for_one(difference):
    data = table(y=NOISE, a=A, b=B, total=A + B + difference * C)
    result, passes = with_precise_passes("fit -y y", stdin=data)
    assert (codes(result), passes) == (["near_aliased"], 1)


def test_a_later_column_does_not_make_an_earlier_one_aliased():
    data = table(y=NOISE, a=A, twin=A + 1e-7 * C, c=C)
    result, _ = with_precise_passes("fit -y y", stdin=data)
    assert [value is None for value in column(result["coefficients"], "estimate")] == [False, False, False, True]

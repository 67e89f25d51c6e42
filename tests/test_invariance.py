"""What must not change a result."""

import numpy as np
from helpers import DATA, answer, assert_same, close, column, lmcli, table
from hypothesis import given
from hypothesis import strategies as st

MODELS = ["a + b", "a*g + b", "poly(a, 3) + g", "a*b + h", "g*h", "0 + g + a"]
ERRORS = ["", "--se hc3", "--se hc1 --weights w", "--cluster c", "--weights w"]
seeds, models, errors = st.integers(0, 2**20), st.sampled_from(MODELS), st.sampled_from(ERRORS)


def columns(seed, n=72):
    random = np.random.default_rng(seed)
    a, b = random.integers(-400, 400, (2, n)) / 8
    g, h = np.array(list("pqr"))[np.arange(n) % 3], np.array(list("uv"))[np.arange(n) // 3 % 2]
    y = (a / 9 + (g == "q") * 3 + random.normal(size=n) * 4).round(3)
    return {"y": y, "a": a, "b": b, "g": g, "h": h, "w": random.integers(1, 5, n), "c": random.integers(0, 20, n)}


def fit(data, model, options, **settings):
    return answer(f"fit -f 'y ~ {model}'", options, stdin=table(**data), **settings)


@given(seeds, models, st.sampled_from([*ERRORS, "--se hac --lags 7"]), st.integers(1, 900), st.booleans())
def test_block_size(seed, model, options, block_bytes, large):
    data = columns(seed)
    assert_same(fit(data, model, options, block_bytes=block_bytes, large=large), fit(data, model, options))


@given(seeds, models, errors, st.booleans())
def test_row_order(seed, model, options, large):
    data = columns(seed)
    order = np.argsort(data["g"] if seed % 2 else data["a"])[::-1]
    shuffled = {name: values[order] for name, values in data.items()}
    assert_same(fit(shuffled, model, options, block_bytes=200, large=large), fit(data, model, options))


@given(seeds, models, errors, st.sampled_from(["fit", "diagnose", "anova"]))
def test_thread_count_changes_no_bit(seed, model, options, command):
    words = f"{command} -f 'y ~ {model}' --format json {options} --jobs"
    one, many = (lmcli(words, jobs, stdin=table(**columns(seed)), block_bytes=150, large=True) for jobs in (1, 5))
    assert one.status == 0
    assert one == many


@given(seeds, models, errors, st.sampled_from([0, 2000, 1_790_000_000, -(10**12)]), st.integers(-60, 60), st.booleans())
def test_shifting_and_rescaling_a_column(seed, model, options, shift, exponent, large):
    data = columns(seed)
    moved = fit(data | {"a": (data["a"] + shift) * 2.0**exponent}, model, options, large=large)
    original = fit(data, model, options)
    assert_same(moved["summary"], original["summary"])
    assert moved["coefficients"][-1]["t"] == close(original["coefficients"][-1]["t"])


@given(seeds, st.sampled_from([0, 10**6, 10**12]), st.sampled_from([1e-30, 1, 1e7]), st.booleans())
def test_rank_survives_shifting_and_rescaling(seed, shift, scale, large):
    data = columns(seed)
    data |= {
        "total": (data["a"] + data["b"] + shift) * scale,
        "twin": (data["a"] + (np.arange(72) % 5) + shift) * scale,
    }
    estimates = column(fit(data, "a + b + total + twin", "", large=large)["coefficients"], "estimate")
    assert [estimate is None for estimate in estimates] == [False, False, False, True, False]


@given(seeds, models, st.sampled_from(["", "--se hc3", "--cluster c", "--se hac"]))
def test_a_zero_weight_is_a_deleted_row(seed, model, options):
    data = columns(seed)
    data["w"][[0, 17, 40]] = 0
    data["g"][17], data["c"][40] = "z", 99
    kept = {name: values[data["w"] > 0] for name, values in data.items()}
    weighted, deleted = (fit(each, model, f"--weights w {options}") for each in (data, kept))
    assert_same(weighted, deleted | {"summary": deleted["summary"] | {"n_dropped": 3}})


def test_ml_changes_only_sigma():
    ols, ml = (answer("fit", DATA, "-y y -x a b --method", method) for method in ("ols", "ml"))
    assert ml["coefficients"] == ols["coefficients"]
    assert ml["summary"]["sigma"] == close((ols["summary"]["rss"] / 120) ** 0.5)
    assert ml["summary"]["aic"] == ols["summary"]["aic"]

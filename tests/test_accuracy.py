"""Hard problems against NIST's certified values and against exact arithmetic."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import scipy
from exact import least_squares, powers
from helpers import SAMPLES, answer, close, codes, column, table

from lmcli.core.tails import f_p_value

NIST = Path(scipy.__file__).parent / "stats" / "tests" / "data"


def assert_exact(result, columns, y, copies=1):
    estimates, errors, _ = least_squares(columns, y, copies)
    assert column(result["coefficients"], "estimate") == close(estimates, 13)
    assert column(result["coefficients"], "std_error") == close(errors, 13)


def test_longley_has_nists_digits():
    coefficients = answer("fit", SAMPLES / "longley.csv", "-y employed")["coefficients"]
    estimates = [
        -3482258.63459582,
        15.0618722713733,
        -0.0358191792925910,
        -2.02022980381683,
        -1.03322686717359,
        -0.0511041056535807,
        1829.15146461355,
    ]
    errors = [
        890420.383607373,
        84.9149257747669,
        0.0334910077722432,
        0.488399681651699,
        0.214274163161675,
        0.226073200069370,
        455.478499142212,
    ]
    assert column(coefficients, "estimate") == close(estimates, 13)
    assert column(coefficients, "std_error") == close(errors, 13)


def test_norris_has_nists_digits():
    y, x = np.loadtxt(NIST / "nist_linregress" / "Norris.dat", skiprows=60).T
    coefficients = answer("fit -y y -x x", stdin=table(y=y, x=x))["coefficients"]
    assert column(coefficients, "estimate") == close([-0.262323073774029, 1.00211681802045], 13)
    assert column(coefficients, "std_error") == close([0.232818234301152, 0.429796848199937e-3], 13)


@pytest.mark.parametrize("ratio", [1, Fraction(1, 10)])
def test_wampler_1_and_2_are_exact_fits(ratio):
    y = [float(sum((ratio * x) ** power for power in range(6))) for x in range(21)]
    coefficients = answer("fit -y y -x 'poly(x, 5)'", stdin=table(y=y, x=range(21)))["coefficients"]
    assert column(coefficients, "estimate") == close([float(ratio**power) for power in range(6)], 13)
    assert column(coefficients, "std_error") == [0] * 6


def problem(name):
    """The terms, the file's columns, and the design in exact numbers."""
    random = np.random.default_rng(5)
    noise, steps = random.normal(size=40), np.arange(40.0)
    match name:
        case "degree 10":
            x = random.uniform(-9, -3, 40).round(9)
            return "'poly(x, 10)'", {"y": np.sin(x) + noise / 100, "x": x}, powers(x, 10)
        case "quintic drowned in noise":
            y = sum(steps**power for power in range(6)) + 1e9 * noise
            return "'poly(x, 5)'", {"y": y.round(), "x": steps}, powers(steps, 5)
        case "years":
            x = 1985 + steps
            return "x 'I(x^2)' 'x^3' 'x^4' 'x^5' 'x^6'", {"y": noise + steps / 9, "x": x}, powers(x, 6)
        case "timestamps":
            x = 1_790_000_000 + 15 * steps
            return "'poly(x, 3)'", {"y": noise + steps**2, "x": x}, powers(x, 3)
        case "timestamps by a level":
            x, g = 1_790_000_000 + 15 * steps, (steps % 2).astype(int)
            return (
                "'0 + factor(g)/x'",
                {"y": noise + steps, "x": x, "g": g},
                [(1 - g).tolist(), g.tolist(), x * (1 - g), x * g],
            )
        case "near twins":
            a = random.normal(size=40)
            b = a + 1e-8 * random.normal(size=40)
            return "a b", {"y": a + noise, "a": a, "b": b}, [[1] * 40, a, b]
        case "all but exact":
            return "x", {"y": 3 + 7 * steps + noise / 1e7, "x": steps}, powers(steps, 1)


PROBLEMS = [
    "degree 10",
    "quintic drowned in noise",
    "years",
    "timestamps",
    "timestamps by a level",
    "near twins",
    "all but exact",
]


@pytest.mark.parametrize("block_bytes", [None, 1, 300])
@pytest.mark.parametrize("name", PROBLEMS)
def test_thirteen_digits(name, block_bytes):
    terms, columns, design = problem(name)
    result = answer("fit -y y -x", terms, stdin=table(**columns), block_bytes=block_bytes, large=bool(block_bytes))
    assert_exact(result, design, columns["y"])


@pytest.mark.parametrize("name", PROBLEMS)
def test_thirteen_digits_in_a_million_rows(name):
    terms, columns, design = problem(name)
    header, rows = table(**columns).split(b"\n", 1)
    assert_exact(answer("fit -y y -x", terms, stdin=header + b"\n" + rows * 25_000), design, columns["y"], 25_000)


@pytest.mark.parametrize("name", ["SiRstv", "AtmWtAg", *(f"SmLs0{number}" for number in range(1, 10))])
@pytest.mark.parametrize("large", [False, True])
def test_one_way_anova_on_nists_sets(name, large):
    group, y = np.loadtxt(NIST / "nist_anova" / f"{name}.dat", skiprows=60).T
    groups = [list(map(Fraction, y[group == level])) for level in np.unique(group)]
    between = sum(sum(each) ** 2 / len(each) for each in groups) - sum(map(sum, groups)) ** 2 / len(y)
    within = sum(sum(value**2 for value in each) - sum(each) ** 2 / len(each) for each in groups)
    terms = answer("anova -y y -x g --factor g", stdin=table(y=y, g=group), large=large)["terms"]
    digits = 13 if large else 14.5
    assert column(terms, "sum_sq") == close([float(between), float(within)], digits)
    assert terms[0]["f"] == close(float(between / (len(groups) - 1) / (within / (len(y) - len(groups)))), digits)


@pytest.mark.parametrize("large", [False, True])
def test_a_total_written_to_15_digits_is_aliased(large):
    a, b, y = np.random.default_rng(1).lognormal(3, 2, (3, 500))
    written = {name: [f"{value:.15g}" for value in values] for name, values in {"a": a, "b": b, "total": a + b}.items()}
    result = answer("fit -y y", stdin=table(y=y, **written), large=large)
    assert codes(result) == ["aliased"]
    assert "total depends on a, b" in result["warnings"][0]["message"]


def test_products_of_an_aliased_column_keep_their_raw_meaning():
    a, z, y = np.random.default_rng(2).integers(1, 90, (3, 30)).tolist()
    b = [2 * value + 5 for value in a]
    result = answer("fit -y y -x a b z b:z", stdin=table(y=y, a=a, b=b, z=z))
    assert result["coefficients"].pop(2)["estimate"] is None
    assert_exact(result, [[1] * 30, a, z, [left * right for left, right in zip(b, z)]], y)


def test_far_f_tail_does_not_underflow():
    # R: pf(32, 40, 1e5, lower.tail = FALSE); and (1 + 2f/df)^(-df/2) for two degrees of freedom.
    assert f_p_value(600, 2, 1e5) == close((1 + 1200 / 1e5) ** -5e4, 8)
    assert f_p_value(32, 40, 1e5) == close(9.06688149783e-241, 7)

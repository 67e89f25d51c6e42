import shlex
from itertools import combinations

import numpy as np
import pytest
from helpers import DATA, PENGUINS, answer, close, column, lmcli, table
from hypothesis import given
from hypothesis import strategies as st

CANDIDATES = ["a b c d e f", "a b c g h d", "a b g a:g b:g a:b", "a b total c d", "g h c a g:h", "a a^2 a^3 b c"]


def sample(seed, n=45):
    random = np.random.default_rng(seed)
    x = (random.normal(size=(6, 6)) @ random.normal(size=(6, n)) * 8).round() / 8
    g, h = random.integers(0, 4, n), random.integers(0, 2, n)
    y = random.normal(size=6) * (random.random(6) < 0.5) @ x / 3 + g * random.normal() + random.normal(size=n)
    return {
        "y": y,
        **dict(zip("abcdef", x)),
        "total": x[0] + x[1],
        "g": np.array(list("pqrs"))[g],
        "h": np.array(list("uv"))[h],
    }


def brute_force(data, terms, criterion):
    """The criterion of a model, by numpy's least squares on all the indicators."""

    def columns(part):
        name, _, power = part.partition("^")
        values = data[name]
        return [values == level for level in set(values)] if values.dtype.kind == "U" else [values ** int(power or 1)]

    n = len(data["y"])
    design = [np.ones(n)]
    for term in terms:
        first, *rest = term.split(":")
        design += [a * b for a in columns(first) for b in (columns(rest[0]) if rest else [1])]
    estimates, _, rank, _ = np.linalg.lstsq(np.array(design, dtype=float).T, data["y"], rcond=1e-10)
    rss = ((data["y"] - estimates @ np.array(design, dtype=float)) ** 2).sum()
    return n * (np.log(2 * np.pi * rss / n) + 1) + (rank + 1) * (2 if criterion == "aic" else np.log(n))


@given(st.integers(0, 2**20), st.sampled_from(CANDIDATES), st.sampled_from(["aic", "bic"]), st.booleans())
def test_exhaustive_equals_brute_force(seed, candidates, criterion, keeps):
    data, terms = sample(seed), candidates.split()
    kept = [terms[2]] * keeps
    result = answer(
        "select -y y --search exhaustive --criterion",
        criterion,
        "-x",
        terms,
        ["--keep", *kept] * keeps,
        stdin=table(**data),
    )
    best = {
        size: min(
            (
                brute_force(data, subset, criterion)
                for subset in combinations(terms, size)
                if {*kept, *(part for term in subset for part in term.split(":"))} <= set(subset)
            ),
            default=None,
        )
        for size in range(len(terms) + 1)
    }
    found = {subset["size"]: subset[criterion] for subset in result["subsets"] if subset["size"]}
    assert found == close({size: score for size, score in best.items() if size and score is not None})
    assert result["summary"][criterion] == close(min(filter(None, best.values())))


@given(
    st.integers(0, 2**20),
    st.sampled_from(CANDIDATES),
    st.sampled_from(["stepwise", "forward", "backward"]),
    st.sampled_from(["aic", "aicc", "bic", "f"]),
    st.sampled_from(["", "--no-intercept"]),
)
def test_every_step_equals_a_fresh_fit(seed, candidates, search, criterion, intercept):
    data = table(**sample(seed))
    result = answer(
        f"select -y y --search {search} --criterion {criterion} {intercept} -x", candidates.split(), stdin=data
    )
    terms = set(candidates.split()) if search == "backward" else set()
    for step in result["steps"]:
        terms ^= {step["term"]} - {None}
        assert {part for term in terms for part in term.split(":")} <= terms
        fresh = answer("fit -y y", intercept, "-x", ["1", *sorted(terms)], stdin=data)["summary"]
        assert [step[key] for key in ("rss", "aic", "bic")] == close([fresh[key] for key in ("rss", "aic", "bic")])
    assert set(result["selected"]) == terms


def test_forward_search_with_more_candidates_than_rows():
    random = np.random.default_rng(3)
    x = random.normal(size=(80, 25))
    data = table(
        y=5 * x[70] - 4 * x[3] + random.normal(size=25) / 5, **{f"x{at}": values for at, values in enumerate(x)}
    )
    result = answer("select -y y --search forward --criterion f --enter 0.0001", stdin=data)
    assert result["selected"] == ["x3", "x70"]
    assert answer("select -y y --search forward", stdin=data)["summary"]["df_residual"] >= 1
    assert "forward" in lmcli("select -y y --search backward", stdin=data).err


def test_too_large_a_search_is_refused_with_the_alternative():
    x = np.random.default_rng(0).normal(size=(71, 90))
    result = lmcli("select -y x0 --search exhaustive", stdin=table(**{f"x{at}": values for at, values in enumerate(x)}))
    assert (result.status, "--search stepwise" in result.err) == (1, True)


@pytest.mark.parametrize("large", [False, True])
def test_leave_one_out_repeats_the_search_without_each_row(large):
    data, errors, chosen = sample(1, n=20), [], []
    for row in range(20):
        rest = {name: np.delete(values, row) for name, values in data.items()}
        result = answer("select -y y -x a b c d", stdin=table(**rest))
        chosen += result["selected"]
        errors.append(
            data["y"][row]
            - sum(each["estimate"] * data.get(each["term"], np.ones(20))[row] for each in result["coefficients"])
        )
    result = answer("select -y y -x a b c d --cv 20", stdin=table(**data), block_bytes=300, large=large)
    assert result["validation"]["rmse"] == close(np.mean(np.square(errors)) ** 0.5)
    assert result["validation"]["r_squared"] == close(1 - np.mean(np.square(errors)) / data["y"].var())
    assert column(result["inclusion"], "times") == list(map(chosen.count, "abcd"))


def test_folds_follow_the_seed_and_not_the_blocks():
    def rmse(seed, **settings):
        return answer("select", DATA, "-y y --cv 5 --seed", seed, **settings)["validation"]["rmse"]

    assert rmse(1, block_bytes=70) == close(rmse(1))
    assert rmse(2) != close(rmse(1), 5)


def test_keep_brings_its_margins_and_new_terms():
    assert answer("select", DATA, "-y y -x a 'c*group' --keep group:c w")["selected"] == [
        "a",
        "c",
        "group",
        "w",
        "c:group",
    ]


def test_the_closing_command_fits_the_chosen_model(tmp_path):
    path = tmp_path / "it's data.csv"
    path.write_text(DATA.read_text().replace("y,a,b,", "y,a $(x),b`'s,", 1))
    result = lmcli("select", path, "-y y --weights w --ref group=south")
    assert "optimistic" in result.out
    refit = answer(shlex.split(result.out.splitlines()[-1])[1:])
    assert refit["coefficients"] == answer("select", path, "-y y --weights w --ref group=south")["coefficients"]


def test_says_which_candidate_costs_most_rows():
    assert "sex costs the most (11)" in lmcli("select", PENGUINS, "-y mass").err

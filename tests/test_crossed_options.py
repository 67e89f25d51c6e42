"""Estimators, commands, options and inputs, crossed. Each cell is an identity, or a refusal with a remedy."""

import random
import re
import shlex
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from helpers import answer, assert_same, by_group, close, column, lmcli, numbers
from savers import as_csv, as_parquet, as_xlsx

CLOCK = "--time t --unit u"
LEAST_SQUARES = ["", "--se hc1", "--se hc3", f"--se hac --lags 2 {CLOCK}", "--cluster u", "--cluster u t"]
MODELLED = [
    "--random u",
    "--random u t --method ml",
    "-x '(z | u)'",
    "--variance arm",
    "--variance x",
    "--variance fitted",
    f"--correlation ar1 {CLOCK}",
    "--correlation exchangeable --unit u",
    f"--correlation unstructured {CLOCK}",
    f"--random u --variance arm --correlation ar1 {CLOCK}",
]
ABSORBED = ["--absorb u", "--absorb u t --cluster k"]
INSTRUMENTED = ["--iv 'd ~ z + v' --se hc3", "--iv 'd ~ z' --absorb u --cluster u"]
ESTIMATORS = [*LEAST_SQUARES, *MODELLED, *ABSORBED, *INSTRUMENTED]
TERMS = ["x", "'x*g'", "'ns(x, 3)'", "'scale(x)' 'I(x > 3)'", "x 'I(2 * x)'", "'log(x)' 'lag(v)'", "x 'month(day)'"]
COMMANDS = {
    "fit": "--test 'g[r] = 1'",
    "anova": "--type 3",
    "anova --means g": "",
    "compare": "",
    "diagnose": "",
    "select": "--keep g",
}
# What tells of the file and its unused rows, and not of the model.
OF_THE_FILE = {"n_dropped", "n_excluded", "omitted_lines", "warnings", "group", "file", "line", "lines"}
WORDING = {"finding", "advice", "remedy", "command"}


@cache
def panel(site):
    """Units with their own level, spread and autocorrelation, and some gaps."""
    generator, rows = np.random.default_rng(ord(site)), []
    for unit in range(18):
        level, slope, error = generator.normal(size=3)
        for time in range(1, 5):
            shock, x, z, v, noise, offset = generator.normal(size=6).round(3).tolist()
            error, group = error / 2 + shock, int(generator.integers(3))
            x, d = round(0.5 + abs(3 + x), 3), round(z + v / 2 + noise + error / 3, 3)
            y = round(20 + x + d + group / 2 + 2 * level + slope * z + time % 3 + error * (1 + unit % 2), 3)
            labels = {
                "site": site,
                "k": f"k{unit // 3}",
                "u": f"{site}{unit}",
                "arm": "ct"[unit % 2],
                "g": "pqr"[group],
            }
            values = {"t": time, "x": x, "d": d, "z": z, "v": v, "o": offset, "w": 1 + (unit + time) % 3, "y": y}
            rows += [labels | values | {"day": f"2024-0{time}-01"}] * (generator.random() > 0.05)
    return rows


def saved(rows, name="data.csv", saver=as_csv):
    Path(name).write_bytes(saver([list(rows[0]), *(list(row.values()) for row in rows)]))
    return name


def model(estimator, seed, command="fit"):
    """With terms, weights and an offset that the seed draws."""
    draw = random.Random(f"{estimator} {seed}")
    terms = draw.choice(TERMS)
    options = [each for each in ("--weights w", "--offset o", "--ref g=q") if draw.random() < 0.5]
    if "lag" in terms and CLOCK not in estimator:
        options.append("--time t" if "--unit" in estimator else CLOCK)
    if command == "compare":
        return f"-y y -m g -m g {terms} {estimator.removeprefix('-x')} {' '.join(options)}"
    return f"-y y -x g {terms} {estimator} {' '.join(options)}"


def works(estimator, command):
    if estimator in INSTRUMENTED:
        return command == "fit"
    return estimator in LEAST_SQUARES or not (command == "select" or (estimator in ABSORBED and "--means" in command))


def statistics(result):
    if isinstance(result, dict):
        return {key: statistics(value) for key, value in result.items() if key not in OF_THE_FILE | WORDING}
    return list(map(statistics, result)) if isinstance(result, list) else result


def with_strays(**cells):
    """Rows on lines 2 to 4 that would change every number."""
    strays = [row | {"u": "stray", "g": "a", "x": 40.0, "y": 900.0} | cells for row in panel("B")[:3]]
    return saved([*strays, *panel("B")], "strays.csv")


SAME_ROWS = {
    "by": lambda words: by_group(words, "--by site", saved([*panel("A"), *panel("B")], "both.csv"))[1],
    "where": lambda words: answer(words, with_strays(), "--where 'x < 40'"),
    "omit-lines": lambda words: answer(words, with_strays(), "--omit-lines 2-4"),
    "missing": lambda words: answer(words, with_strays(y=None)),
    "shuffled": lambda words: answer(words, saved(random.Random(1).sample(panel("B"), len(panel("B"))), "mixed.csv")),
    "pipe in blocks": lambda words: answer(words, stdin=Path("data.csv").read_bytes(), block_bytes=1200),
    "parquet": lambda words: answer(words, saved(panel("B"), "data.parquet", as_parquet)),
    "workbook": lambda words: answer(words, saved(panel("B"), "data.xlsx", as_xlsx)),
}
CELLS = [(estimator, command) for estimator in ESTIMATORS for command in COMMANDS]


@pytest.mark.parametrize(("estimator", "command"), [cell for cell in CELLS if works(*cell)])
def test_the_same_rows_give_the_same_result(estimator, command):
    words = f"{command} {model(estimator, command, command)} {COMMANDS[command]}"
    expected = statistics(answer(words, saved(panel("B"))))
    for way in random.Random(words).sample(sorted(SAME_ROWS), 3 if command == "fit" else 1):
        assert_same(statistics(SAME_ROWS[way](words)), expected, 4 if estimator in MODELLED else 8)


@pytest.mark.parametrize(("estimator", "command"), [cell for cell in CELLS if not works(*cell)])
def test_the_other_cells_name_what_to_run(estimator, command):
    result = lmcli(command, model(estimator, 0, command), saved(panel("B")))
    assert result.status == 2
    assert re.search(r"does not work with .*\n.*(lmcli \w+|move the absorbed terms)", result.err)


@pytest.mark.parametrize("other", ["--se hc3", "--cluster k", "--absorb k", "--iv 'd ~ v'"])
@pytest.mark.parametrize("estimator", ["--random u", "--variance x", "--correlation ar1"])
def test_modelled_errors_refuse_the_other_remedies(estimator, other):
    result = lmcli("fit", saved(panel("B")), "-y y -x x", estimator, other)
    assert (result.status, "does not work with" in result.err, len(result.err.splitlines())) == (2, True, 2)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_saved_model_gives_the_fit_back(estimator):
    words = f"{saved([*panel('A'), *panel('B')])} {model(estimator, 'saved')} --by site --where 'x < 5'"
    fits = by_group("fit", words, "--save m.json")
    for fit, listed in zip(fits, answer("table m.json")["models"], strict=True):
        assert listed["summary"] == fit["summary"]
        for key in fit["coefficients"][0]:
            assert column(listed["coefficients"], key) == column(fit["coefficients"], key)
    predicted = {(row["u"], row["t"]): row for row in lmcli("predict m.json data.csv").rows}
    if estimator in INSTRUMENTED:
        # They have no diagnose. Their predictions must leave the fit's residuals.
        used = [row for row in predicted.values() if row["fitted"] and float(row["x"]) < 5]
        weights = numbers(used, "w") if "--weights" in words else 1
        rss = (weights * np.subtract(numbers(used, "y"), numbers(used, "fitted")) ** 2).sum()
        assert rss == close(sum(fit["summary"]["rss"] for fit in fits))
        return
    rows = [row for row in lmcli("diagnose", words, "--rows -").rows if row["fitted"]]
    assert len(rows) == sum(fit["summary"]["n"] for fit in fits)
    assert numbers([predicted[row["u"], row["t"]] for row in rows], "fitted") == close(numbers(rows, "fitted"), 7)


@pytest.mark.parametrize("estimator", ["--cluster u", *MODELLED[::4], ABSORBED[1], INSTRUMENTED[1]])
def test_each_output_holds_the_same_estimates(estimator):
    words = f"fit {saved(panel('B'))} -y y -x x g {estimator}"
    estimates = column(answer(words)["coefficients"], "estimate")
    assert numbers(lmcli(words, "--format csv").rows, "estimate") == estimates
    for name in ("table", "markdown", "latex"):
        assert f"{abs(estimates[-1]):#.4g}" in lmcli(words, "--format", name).out


@pytest.mark.parametrize("estimator", [MODELLED[-1], INSTRUMENTED[1]])
def test_a_figure_draws_each_term_and_leaves_the_fit_alone(estimator):
    words = f"fit {saved(panel('B'))} -y y -x 'ns(x, 3)' g {estimator} --weights w"
    assert answer(words, "--plot figure.pdf") == answer(words)
    assert Path("figure.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("absorbed", ["u", "u t"])
@pytest.mark.parametrize("spanned", ["arm", "k", "size", "both"])
def test_a_column_that_absorbed_terms_span_leaves_the_other_tests_alone(absorbed, spanned):
    sizes = {row["u"]: 50 + row["o"] for row in panel("B")}
    saved([row | {"size": sizes[row["u"]], "both": sizes[row["u"]] + row["v"]} for row in panel("B")])
    dummies = answer("anova data.csv -y y -x x g v --factor", absorbed, "-x", absorbed)["terms"]
    for kind in (2, 3):
        terms = answer(f"anova data.csv -y y -x x g v {spanned} --absorb {absorbed} --type {kind}")["terms"]
        assert column(terms, "df")[:2] == [1, 2]
        assert column(terms, "f")[:2] == close(column(dummies, "f")[:2])


FAULTS = {
    "spread along x": lambda row: {"y": row["y"] + row["o"] * np.exp(1.5 * row["x"])},
    "spread by month": lambda row: {"y": row["y"] + row["o"] * (40 if row["t"] == 2 else 0)},
    "overlap": lambda row: {"v": row["x"] + row["o"] / 100},
    "interaction": lambda row: {"y": row["y"] + 9 * row["x"] * (row["g"] == "q")},
}


@pytest.mark.parametrize(
    ("fault", "words", "choices", "expected"),
    [
        ("spread along x", "diagnose -x 'scale(x)'", "--method ml", "--weights"),
        ("spread along x", "diagnose -x 'center(x)' --absorb u", "--method ml", "--weights"),
        ("spread along x", "diagnose -x x --random u", f"--correlation ar1 {CLOCK} --method ml", "diagnose"),
        ("spread by month", "diagnose -x x 'month(day)'", "--weights w", "--variance 'month(day)'"),
        ("overlap", "diagnose -x x v", "--method ml --weights w", "select"),
        ("overlap", "diagnose -x x v --absorb u", "--se hc3", "anova"),
        ("overlap", "select -x x v 'lag(z)' --keep x", f"--method ml --se hac {CLOCK} --level 0.9", "fit"),
        ("interaction", "anova -x 'x*g' --means g", "--variance arm --method ml --type 3 --level 0.9", "--at"),
    ],
)
def test_suggested_commands_run_and_keep_the_choices(fault, words, choices, expected):
    rows = [row | FAULTS[fault](row) for row in (*panel("A"), *panel("B"))]
    choices += " --where 'x > 1' --omit-lines 3"
    screen = lmcli(words, "-y y", choices, saved(rows))
    commands = re.findall(r"^ *lmcli (.*)$", screen.out + screen.err, re.MULTILINE)
    assert any(expected in command for command in commands)
    for command in commands:
        assert lmcli(command).status == 0
        given, repeated = shlex.split(choices), shlex.split(command)
        assert set(zip(given[::2], given[1::2])) <= set(pairwise(repeated))


def test_a_scaled_covariate_is_given_the_same_weights_as_a_plain_one():
    saved([row | FAULTS["spread along x"](row) for row in panel("B")])
    repairs = [answer("diagnose data.csv -y y --absorb u -x", [x])["repair"] for x in ("x", "scale(x)")]
    plain, scaled = (answer(repair["command"].removeprefix("lmcli"))["summary"] for repair in repairs)
    assert all("--weights" in repair["command"] for repair in repairs)
    # The commands round the rate to three digits.
    assert scaled["f"] == close(plain["f"], 2)


def test_the_spread_may_follow_a_derived_term():
    before = {(row["u"], row["t"] + 1): row["x"] for row in panel("B")}
    saved([row | {"earlier": before.get((row["u"], row["t"]))} for row in panel("B")])
    results = []
    for variance in ("lag(x)", "earlier"):
        fit = answer("fit data.csv -y y -x z", CLOCK, "--save m.json --variance", [variance])
        results.append([statistics(fit), numbers(lmcli("predict m.json data.csv").rows, "pred_low")])
    assert_same(*results)


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("fit -x d:x --iv 'd ~ z'", "Put d:x before the ~"),
        ("fit -x 'I(d^2)' --iv 'd ~ z'", "Put I(d^2) before the ~"),
        ("fit -x 'log(x):g' --iv 'log(x) ~ z'", "Put log(x):g before the ~"),
        ("fit -x x --where ''", "or leave --where out"),
        ("fit -x x --absorb 'month(day)'", "goes among the terms"),
        ("fit -x x --variance y", "Use --variance fitted"),
        ("fit -x g --means g", "--means is an option of anova"),
        ("compare -m x -m x g --random u --method reml", "Leave out --method"),
    ],
)
def test_mistaken_mixes_get_their_remedy(words, remedy):
    result = lmcli(words, "-y y", saved(panel("B")))
    assert (result.status, remedy in result.err) == (2, True)


@pytest.mark.parametrize("option", ["--by 'month(day)'", "--unit k:u --se hac"])
def test_an_expression_in_place_of_a_column_is_not_blamed_on_the_file(option):
    assert "Only a column's name" in lmcli("fit", saved(panel("B")), "-y y -x x", option).err


def test_absorbed_terms_alone_are_diagnosed_though_no_coefficient_can_move():
    saved([panel("B")[0] | {"y": 900}, *panel("B")[1:]])
    checks = answer("diagnose data.csv -y y -x 1 --absorb u")["checks"]
    assert {"variance", "influence"} <= {each["check"] for each in checks if each["verdict"] in ("warn", "fail")}


def test_an_earlier_value_of_an_instrumented_column_needs_no_instrument():
    result = answer("fit", saved(panel("B")), "-y y -x 'lag(d)' --iv 'd ~ z'", CLOCK)
    assert column(result["first_stage"], "term") == ["d"]

"""The repair that `diagnose` advises: its kind, its figures, and where following it leads."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from helpers import ROOT, answer, close, column, lmcli, table
from pyarrow import parquet

sys.path.insert(0, str(ROOT / "benchmarks"))
import calibration

MODEL = "-f 'y ~ a + b + g' --id subject --ordered"


def planted(fault, n=200):
    return calibration.sample(np.random.default_rng(4), n, fault)


def written(data):
    Path("my data.csv").write_bytes(table(**data))
    return "'my data.csv'"


def verdicts(result, grade="fail"):
    return [each["check"] for each in result["checks"] if each["verdict"] == grade]


def followed(*words):
    """The results, from the first to the one with no repair."""
    results = [answer("diagnose", *words)]
    while repair := results[-1]["repair"]:
        assert len(results) <= 3
        results.append(answer(shlex.split(repair["command"])[1:]))
    return results


@pytest.mark.parametrize("fault", calibration.FAULTS)
def test_a_planted_fault_gets_its_cause_and_its_repair(fault):
    assert min(calibration.detections(12, fault)) > 0.9


@pytest.mark.parametrize("fault", [fault for fault, (_, kind) in calibration.FAULTS.items() if kind])
def test_the_pasted_command_mends_the_fault(fault):
    first, second = followed(written(planted(fault)), MODEL)
    assert first["repair"]["still_failing"] == verdicts(second) == []
    assert first["repair"]["formula"] == second["summary"]["formula"]
    remedies = {each["check"]: each["remedy"] for each in first["checks"]}
    assert remedies[first["summary"]["cause"]] == first["repair"]["command"]


def with_power_variance():
    data = planted(None)
    data["b"] += 0.3
    return data | {"y": data["a"] + np.random.default_rng(0).normal(size=200) * data["b"]}


def with_wave():
    data = planted(None)
    return data | {"y": data["y"] + 3 * np.sin(3 * data["b"]) + data["b"] ** 2}


@pytest.mark.parametrize(
    ("data", "words", "tolerance"),
    [
        (planted("a covariate that needs its log"), "log(a)", 1e-6),
        (planted("a missed interaction"), "a:b", 1e-6),
        (with_wave(), "ns(b, ", 1e-6),
        (planted("spread that differs by level"), "--variance g", 0.02),
        (with_power_variance(), "--variance b", 0.02),
        (planted("AR(1) errors"), "--correlation ar1", 0.02),
        (planted("subjects that differ"), "(1 | subject)", 0.05),
    ],
)
def test_the_gain_is_that_of_fitting_the_repaired_model(data, words, tolerance):
    first = answer("diagnose", written(data), MODEL)
    assert words in first["repair"]["command"]
    second = answer(shlex.split(first["repair"]["command"])[1:], "--method ml")
    change = second["summary"]["bic"] - first["summary"]["bic"]
    assert first["repair"]["bic_change"] == pytest.approx(change, abs=tolerance)


@pytest.mark.parametrize(
    ("response", "back", "slope"),
    [
        ("log(y)", np.exp, lambda y: 1 / y),
        ("sqrt(y)", np.square, lambda y: y**-0.5 / 2),
        ("I(1/y)", np.reciprocal, lambda y: y**-2),
    ],
)
def test_the_gain_of_a_transform_is_on_the_scale_of_the_response(response, back, slope):
    x, e = np.random.default_rng(0).uniform(size=300), np.random.default_rng(1).normal(size=300)
    y = back(0.5 + 4 * x + e / 8)
    first, second = followed(written({"y": y, "x": x}), "-y y")
    assert first["repair"]["formula"] == f"{response} ~ x"
    change = second["summary"]["bic"] - 2 * np.log(slope(y)).sum() - first["summary"]["bic"]
    assert first["repair"]["bic_change"] == close(change)


@pytest.mark.parametrize(
    ("typed", "back", "advised"),
    [
        ("log10(y)", np.asarray, "y"),
        ("sqrt(y)", np.exp, "log(y)"),
        ("I(1/y)", np.exp, "log(y)"),
        ("I(y/10)", np.exp, "log(y/10)"),
    ],
)
def test_a_response_on_one_scale_is_moved_to_another(typed, back, advised):
    x, e = np.random.default_rng(0).uniform(size=300), np.random.default_rng(1).normal(size=300)
    first, _ = followed(written({"y": back(0.5 + 4 * x + e / 8), "x": x}), f"-f '{typed} ~ x'")
    assert first["repair"]["formula"] == f"{advised} ~ x"


def test_rows_are_shown_with_their_values_and_what_the_others_lead_one_to_expect():
    data = planted("a far row that pulls the line")
    words = written(data), "-y y -x a b"
    whole, without = answer("diagnose", *words), answer("fit", *words, "--omit-lines 2")
    b, after = column(without["coefficients"], "estimate"), without["summary"]
    expected = b[0] + b[1] * data["a"][0] + b[2] * data["b"][0]
    screen = lmcli("diagnose", *words).out
    shown = re.search(r"Expected y\n(.*)", screen)[1].split()
    assert list(map(float, shown)) == close([2, data["y"][0], 8, data["b"][0], expected], 3)
    assert f"to {b[1]:.3g};" in screen
    assert "no reason to delete" in " ".join(screen.split())
    own_variance = 199 * np.log(after["rss"] / 199) + np.log((data["y"][0] - expected) ** 2) + np.log(200)
    assert whole["repair"]["bic_change"] == close(own_variance - 200 * np.log(whole["summary"]["rss"] / 200), 6)


def test_rows_of_several_files_are_named_with_their_file():
    data = planted("four far rows that hide each other")
    for name, rows in (("p.csv", slice(120)), ("q.csv", slice(120, None))):
        Path(name).write_bytes(table(**{key: values[rows] for key, values in data.items()}))
    first, second = followed("p.csv q.csv -y y -x a b")
    assert "--omit-lines p.csv:2 p.csv:52 p.csv:102 q.csv:32" in first["repair"]["command"]
    assert second["summary"]["n"] == 196


def test_numbers_that_are_codes_become_a_factor():
    data = planted(None)
    data["site"] = np.arange(200) % 6
    data["y"] += np.array([0, 5, 1, 6, 4, 7])[data["site"]] + data["site"] ** 2 / 2
    first, _ = followed(written(data), "-y y -x a b site")
    assert first["repair"]["formula"] == "y ~ a + b + factor(site)"


def test_the_repair_of_a_random_walk_can_be_fitted():
    y, x = np.random.default_rng(2).normal(size=(2, 80))
    first, *_ = followed(written({"y": y.cumsum().cumsum() / 5 + y.cumsum() + x, "x": x}), "-y y --ordered")
    assert "--correlation ar1 --method ml" in first["repair"]["command"]


def test_a_yes_or_no_response_gets_robust_errors_and_no_repair():
    x, e = np.random.default_rng(0).normal(size=(2, 300))
    result = answer("diagnose", written({"y": 1 * (e + (x > 0) > 1.8), "x": 1 * (x > 0)}), "-y y")
    assert result["repair"] is None
    assert "--se hc3" in result["checks"][2]["remedy"]


def test_a_response_that_is_constant_within_groups_gets_clusters():
    data = planted(None)
    data["y"] = data["y"][data["subject"]]
    result = answer("diagnose", written(data), "-y y -x a --id subject")
    assert result["summary"]["cause"] == "grouping"
    assert answer(shlex.split(result["checks"][-1]["remedy"])[1:])["summary"]["errors"] == "clustered by subject"


def test_a_code_in_one_row_is_read_as_missing():
    data = planted(None)
    data["b"][7] = 9999
    assert answer("diagnose", written(data), "-y y -x a b")["repair"]["command"].endswith("--na 9999")


def test_it_says_so_when_no_repair_helps():
    words = "diagnose", written(planted("lognormal errors")), MODEL
    assert answer(*words)["repair"] is None
    screen = lmcli(*words).out
    assert "No repair helps" in screen
    assert lmcli(re.search(r"^  lmcli (.*--se hc3.*)", screen, re.MULTILINE)[1]).status == 0
    assert lmcli(*words, "--table repair --format csv").out.count("\n") == 1


def test_many_faults_at_once_end_within_three_steps():
    random = np.random.default_rng(1)
    a, b, c, d, e = random.normal(size=(5, 400))
    y = a**2 + b**2 + c * d + e * np.exp(d / 2)
    y[[5, 50]] = 40, -999
    results = followed(written({"y": y, "a": a, "b": b, "c": c, "d": d}), "-y y")
    assert " and " in results[0]["repair"]["advice"] + results[1]["repair"]["advice"]
    assert not verdicts(results[-1])


@pytest.mark.parametrize(
    "structure",
    ["-x a b '(1 | subject)'", "-x a b --variance g", "-x a b --correlation ar1", "-x a b --absorb subject"],
)
@pytest.mark.parametrize(
    ("fault", "words"),
    [("a missed square", "a^2"), ("a response that needs its log", "log(y)"), ("a typing error", "--omit-lines 9")],
)
def test_another_estimator_gets_repairs_and_keeps_its_structure(structure, fault, words):
    data = planted("subjects that differ" if "subject" in structure else None)
    if "square" in fault:
        data["y"] += data["a"] ** 2 / 2
    elif "log" in fault:
        data["y"] = np.exp(data["y"] / 3)
    else:
        data["y"][7] += 100
    first, *_, last = followed(written(data), "-y y", structure)
    assert words in first["repair"]["command"]
    assert first["repair"]["lines"] == [9] * ("error" in fault)
    assert shlex.split(structure)[-1] in first["repair"]["command"]
    assert not verdicts(last)


def test_a_log_is_advised_only_if_every_group_can_take_it():
    data = planted("a response that needs its log") | {"part": np.arange(200) % 2}
    data["y"][1] = -1
    results = lmcli("diagnose", written(data), "-y y -x a b --by part --format json").out.splitlines()
    commands = [repair["command"] for line in results if (repair := json.loads(line)["repair"])]
    assert commands
    assert all(lmcli(shlex.split(command)[1:]).status == 0 for command in commands)


@pytest.mark.parametrize("fault", ["a missed interaction", "subjects that differ", "AR(1) errors"])
def test_a_large_file_gives_one_answer_in_any_format_and_block_size(fault):
    data = planted(fault, 30_000)
    parquet.write_table(pa.table(data), "d.parquet")
    text, other = answer("diagnose", written(data), MODEL, block_bytes=200_000), answer("diagnose d.parquet", MODEL)
    assert text["repair"]["kind"] == calibration.FAULTS[fault][1]
    assert text["repair"]["bic_change"] == close(other["repair"]["bic_change"], 7)
    assert column(text["tests"], "statistic") == close(column(other["tests"], "statistic"), 6)


def test_a_far_row_is_found_outside_the_sample():
    data = planted(None, 30_000)
    data["y"][12_343] += 500
    assert answer("diagnose", written(data), "-y y -x a b")["repair"]["lines"] == [12_345]


def test_a_model_too_wide_to_refit_gets_its_repair():
    data = planted("a missed square", 1000)
    data["y"] += np.random.default_rng(0).normal(size=200)[data["subject"]]
    first, _ = followed(written(data), "-y y -x a b 'factor(subject)'")
    assert "a^2" in first["repair"]["formula"]


@pytest.mark.parametrize("spelling", [".3f", ".5g"])
def test_the_rounding_of_an_exact_fit_is_no_fault(spelling):
    x = np.random.default_rng(0).lognormal(size=300)
    result = answer("diagnose -y y", stdin=table(y=[f"{value:{spelling}}" for value in np.pi * x], x=x))
    assert set(column(result["checks"], "verdict")) == {"skipped"}
    assert "rounding" in result["checks"][0]["finding"]


def test_a_slight_curve_in_a_close_fit_is_not_taken_for_rounding():
    x = np.arange(50)
    assert verdicts(answer("diagnose -y y", stdin=table(y=(100 * x + x**2 / 1000).round(2), x=x))) == ["linearity"]


def test_grouping_needs_an_id_that_repeats_and_yields_to_clusters():
    words = "diagnose", written(planted("subjects that differ") | {"row": range(200)}), "-y y -x a b"
    assert "grouping" in verdicts(answer(*words, "--id row"), "skipped")
    assert "grouping" in verdicts(answer(*words, "--unit subject"))
    clustered = answer(*words, "--id subject --cluster subject")
    assert (verdicts(clustered, "warn"), clustered["repair"]) == (["grouping"], None)
    assert [lmcli(*words, more, "--fail-on grouping").status for more in ("", "--id subject", "--unit subject")] == [
        2,
        3,
        3,
    ]

"""Rows that are held on disk, in many stretches, give what they give as one stretch in memory."""

import pickle
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from helpers import answer, assert_same, by_group, lmcli, table

from lmcli.data.passes.scratch import Scratch


def panel():
    """Shuffled, with gaps, and with some rows unused."""
    random = np.random.default_rng(5)
    u, t = np.divmod(random.permutation(240)[:210], 4)
    x, w, e = random.uniform(1, 3, (3, len(u)))
    y = 9 + 4 * x + random.normal(size=60)[u] + random.normal(size=6)[u % 6] + random.normal(size=5)[u % 5] + x * e
    y = [value if at % 17 else "" for at, value in enumerate(y.tolist())]
    return table(y=y, x=x, w=w, u=u, t=t, days=t + w / 9, s=u % 6, r=u % 5, half=u // 30)


DATA = panel()


def in_stretches(run, *words, least_values=60):
    with (
        patch.multiple("lmcli.estimators.mixed.held_rows", _LEAST_VALUES=least_values, _LEAST_BATCH=30),
        patch.multiple("lmcli.data.passes.scratch", _IN_MEMORY=0, _LEAST_STORED=0, _LEAST_MAPPED=1500),
        patch("lmcli.data.passes.jobs._VALUES_IN_A_BLOCK", 150),
    ):
        return run(*words, stdin=DATA)


@pytest.mark.parametrize(
    "options",
    [
        "--variance 'factor(s)'",
        "--variance fitted --weights w",
        "'(1 | s)' '(1 | r)' --variance x",
        "--correlation ar1",
        "--correlation ar1 --time t --unit u",
        "'(1 | s)' --correlation ar1 --time days --unit u",
        "--correlation exchangeable --unit u",
        "--correlation exchangeable --unit s --variance x",
        "--correlation unstructured --time t --unit u",
    ],
)
def test_a_fit(options):
    words = "fit -y y -x x", options
    assert_same(in_stretches(answer, *words), answer(*words, stdin=DATA), digits=4)


@pytest.mark.parametrize(
    "options",
    [
        "'(1 | u)' --ordered",
        "'(1 | u)' '(1 | s)' --time t --unit u --weights w",
        "'(1 | u)' --variance x --time t --unit u",
        "'(1 | s)' --correlation ar1 --time t --unit u --by half",
    ],
)
def test_a_diagnosis(options):
    words = "diagnose -y y -x x", options
    run = by_group if "--by" in options else answer
    assert_same(in_stretches(run, *words), run(*words, stdin=DATA), digits=4)


@pytest.mark.parametrize("options", ["'(1 | t)' --correlation ar1 --time t --unit u", "--variance 'abs(u - 41)'"])
def test_a_message_names_the_same_line(options):
    whole = lmcli("fit -y y -x x", options, stdin=DATA)
    assert "line" in whole.err
    assert in_stretches(lmcli, "fit -y y -x x", options, least_values=1) == whole


@pytest.mark.parametrize("free", [0, 20_000])
def test_a_disk_that_fills_up_changes_no_bit(free):
    words = "diagnose -y y -x x --correlation ar1 --time t --unit u"
    with patch("shutil.disk_usage", return_value=SimpleNamespace(free=free)):
        cramped = in_stretches(answer, words)
    assert cramped == in_stretches(answer, words)


def test_what_is_on_disk_travels_to_a_worker_by_value():
    assert pickle.loads(pickle.dumps(Scratch().stored(np.arange(3))))().tolist() == [0, 1, 2]

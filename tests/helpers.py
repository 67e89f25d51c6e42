"""Running lmcli as a user would, and writing small inputs."""

import csv
import io
import json
import shlex
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pytest

from lmcli.cli.main import run
from lmcli.data.source import Source

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_data"
FIXTURES = ROOT / "tests" / "fixtures"
DATA, PENGUINS, CRIME = (SAMPLES / name for name in ("data.csv", "penguins.csv", "state_crime.csv"))
PROGRAM = [sys.executable, "-m", "lmcli"]


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out, newline="")))


def lmcli(*words, stdin=b"", block_bytes=None, large=False):
    """Strings are split as a shell would split them. `large` takes the path that large files take."""
    arguments = [part for word in words for part in _parts(word)]
    streams = {
        name: io.TextIOWrapper(io.BytesIO(data), "utf-8")
        for name, data in (("stdin", stdin), ("stdout", b""), ("stderr", b""))
    }
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(sys, **streams))
        stack.enter_context(patch("lmcli.cli.options.source.Source", partial(Source, block_bytes=block_bytes)))
        if large:
            stack.enter_context(patch("lmcli.estimators.solver._SMALL_PRODUCTS", 0))
        status = run(arguments)
    for stream in streams.values():
        stream.flush()
    return Result(status, *(streams[name].buffer.getvalue().decode(errors="replace") for name in ("stdout", "stderr")))


def _parts(word):
    return (
        shlex.split(word) if isinstance(word, str) else list(map(str, word)) if isinstance(word, list) else [str(word)]
    )


def answer(*words, **settings):
    return lmcli(*words, "--format json", **settings).json


def by_group(*words, **settings):
    return list(map(json.loads, lmcli(*words, "--format json", **settings).out.splitlines()))


def process(*words, **settings):
    arguments = [part for word in words for part in _parts(word)]
    return subprocess.run([*PROGRAM, *arguments], capture_output=True, timeout=60, **settings)


def table(**columns):
    """CSV bytes. Floats keep every bit."""
    rows = zip(*(values.tolist() if hasattr(values, "tolist") else values for values in columns.values()))
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([list(columns), *rows])
    return text.getvalue().encode()


def column(records, name):
    return [record[name] for record in records]


def numbers(records, name):
    return [float(record[name]) if record[name] else None for record in records]


def codes(result):
    return column(result["warnings"], "code")


def close(expected, digits=9, floor=0):
    if isinstance(expected, list) and None in expected:
        return [value if value is None else close(value, digits, floor) for value in expected]
    return pytest.approx(expected, rel=10.0**-digits, abs=floor)


def assert_same(actual, expected, digits=9):
    """For whole JSON results."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key in expected:
            assert_same(actual[key], expected[key], digits - 2 * key.endswith("p_value"))
    elif isinstance(expected, list):
        assert len(actual) == len(expected)
        for ours, theirs in zip(actual, expected):
            assert_same(ours, theirs, digits)
    else:
        assert actual == (close(expected, digits, floor=10.0**-digits) if isinstance(expected, float) else expected)

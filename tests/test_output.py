import fcntl
import os
import re
import struct
import subprocess
import termios
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from helpers import CRIME, DATA, PENGUINS, PROGRAM, ROOT, answer, lmcli, numbers, table

HOSTILE = ["=cmd|' /C'!A0", "\x1b[31mred", r"\input{x} 5% [a]_b", "<b>*x*|y", "-1", "[bold]:smile:"]


def hostile():
    return table(y=np.random.default_rng(0).normal(size=24), **{"@g": HOSTILE * 4})


def on_a_terminal(*words, feed=None, **environment):
    """What an 80-column terminal is sent."""
    ours, theirs = os.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    command = [*PROGRAM, *map(str, words)]
    with subprocess.Popen(
        command,
        stdin=feed,
        stdout=theirs,
        stderr=theirs,
        env={"TERM": "xterm", "LANG": "C.UTF-8", "PYTHONPATH": str(ROOT), **environment},
    ):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    return shown.decode().replace("\r", "")


def test_an_ordinary_fit_fills_at_most_one_screen():
    lines = lmcli("fit", PENGUINS, "-y mass -x flipper bill_depth species sex").out.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 80
    assert lines[:2] == [
        "mass ~ flipper + bill_depth + species + sex",
        "333 rows used, 11 dropped: missing sex (11), flipper (2), bill_depth (2), mass",
    ]


def test_decimal_points_line_up():
    rows = lmcli("fit", DATA, "-y y -x a b c").out.splitlines()[4:8]
    assert len({tuple(match.start() for match in re.finditer(r"\.", row)) for row in rows}) == 1


def test_an_interval_far_from_zero_keeps_its_ends_apart():
    line = lmcli("fit -y y -x 1", stdin=table(y=1e9 + np.arange(9) / 100)).out.splitlines()[4]
    assert line.split()[1:5:2] == ["1000000000.040", "1000000000.019"]


def test_a_p_value_is_never_zero():
    data = table(y=np.arange(500) + np.arange(500) % 2 / 100, x=range(500))
    assert "<1e-300" in lmcli("fit -y y", stdin=data).out
    assert answer("fit -y y", stdin=data)["coefficients"][1]["p_value"] == 1e-300


def test_all_formats_give_the_same_table():
    estimates = [each["estimate"] for each in answer("fit", DATA, "-y y -x a b")["coefficients"]]
    assert numbers(lmcli("fit", DATA, "-y y -x a b --format csv").rows, "estimate") == estimates
    assert repr(estimates[1]) in lmcli("fit", DATA, "-y y -x a b --format tsv").out.split("\t")
    for format in ("table", "markdown", "latex"):
        assert f"{estimates[1]:.3f}" in lmcli("fit", DATA, "-y y -x a b --format", format).out


@pytest.mark.parametrize("format", ["table", "json", "csv", "tsv", "markdown", "latex"])
@pytest.mark.parametrize(
    ("words", "tables"),
    [
        ("fit -y y --test a=0", "coefficients summary factors tests"),
        ("compare -y y -m a -m b", "models tests coefficients summary"),
        ("anova -y y -x group", "terms means pairs tests summary"),
        ("select -y y --search exhaustive --cv 2", "subsets selected validation inclusion"),
        ("diagnose -y y", "checks tests collinearity influential summary"),
    ],
)
def test_every_table_in_every_format(words, tables, format):
    outputs = [
        lmcli(words, DATA, "--format", format, option)
        for option in ["", *(f"--table {name}" for name in tables.split())]
    ]
    assert {each.status for each in outputs} == {0}
    assert len({each.out for each in outputs[1:]}) == len(tables.split())
    assert not any(re.search(r"\bnan\b|None", each.out, re.IGNORECASE) for each in outputs)


def test_composed_text_cannot_become_a_spreadsheet_formula():
    levels = [row["level"] for row in lmcli("anova -y y --table means --format csv", stdin=hostile()).rows]
    assert {"'=cmd|' /C'!A0", "-1"} < set(levels)
    assert all(row["term"][0] in "('" for row in lmcli("fit -y y --format csv", stdin=hostile()).rows)
    assert "'=cmd|' /C'!A0" in [row["'@g"] for row in lmcli("fit -y y --by @g --format csv", stdin=hostile()).rows]


def test_text_stays_text():
    screen, markdown, latex = (
        lmcli("anova -y y --format", name, stdin=hostile()).out for name in ("table", "markdown", "latex")
    )
    assert "\x1b" not in screen + markdown + latex + lmcli("fit -y @g", stdin=hostile().replace(b"=cmd", b"\x1b")).err
    assert "[bold]:smile:" in screen
    assert r"\<b\>\*x\*\|y" in markdown
    assert r"\textbackslash{}input\{x\} 5\% {[}a]\_b" in latex


def test_colour_and_plots_only_on_a_terminal():
    words = "diagnose", CRIME, "-y", "murder", "-x", "poverty", "urban"
    assert "\x1b[" in on_a_terminal(*words)
    plain = on_a_terminal(*words, NO_COLOR="1")
    assert ("\x1b" in plain, "Normal Q-Q" in plain) == (False, True)
    assert all(len(line) <= 80 for line in plain.splitlines() if not line.startswith("  lmcli"))
    assert "Q-Q" not in on_a_terminal(*words, "--no-plots")
    assert not re.search("\x1b|Q-Q", lmcli(list(words)).out)


def test_progress_shows_on_a_terminal_once_work_passes_a_second():
    script = "echo y,x; yes '1,2\n2,5\n4,4' | head -300000; sleep 1.5; echo 1,1"
    with subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE) as slow:
        assert "Reading" in on_a_terminal("fit", "-y", "y", feed=slow.stdout)
    assert "Reading" not in on_a_terminal("fit", DATA, "-y", "y")


@pytest.mark.parametrize("terms", ["1", "group", "I(a*1e12)"])
def test_terminal_plots_of_awkward_ranges(terms):
    screen = on_a_terminal("diagnose", DATA, "-y", "I(y*1e9 + 1e15)", "-x", terms, NO_COLOR="1")
    assert "Normal Q-Q" in screen
    assert "Warning" not in screen


@pytest.mark.parametrize(
    "words",
    [
        "predict m.json d.csv",
        "predict m.json d.csv --format tsv -o /dev/stdout",
        "diagnose d.csv -y y --rows -",
        "anova d.csv -y y --table means --format csv",
    ],
)
def test_machine_formats_send_no_escape_codes_to_a_terminal(words):
    Path("d.csv").write_bytes(hostile())
    lmcli("fit d.csv -y y --save m.json")
    screen = on_a_terminal(*words.split(), NO_COLOR="1")
    assert ("\x1b" in screen, r"\x1b[31mred" in screen, "\t" in screen) == (False, True, "tsv" in words)
    assert "\x1b[31mred" in lmcli(words.removesuffix("-o /dev/stdout")).out


def test_a_bare_carriage_return_stays_in_its_cell():
    data = b"y,g\n" + b"".join(b'%d,a\n%d,"b\rc"\n' % (y, y * y) for y in range(4))
    assert [row["term"] for row in lmcli("fit -y y --format csv", stdin=data).rows] == ["(Intercept)", "g[b\rc]"]


def test_columns_of_one_name_all_reach_json_and_the_screen():
    lmcli("fit", DATA, "-y y -x a --save m.json")
    data = b"a,n,n,n_2,fitted,input_fitted\n1,p,q,r,s,t\n"
    (row,) = answer("predict m.json", stdin=data)["rows"]
    assert list(row)[:7] == ["a", "n", "n_3", "n_2", "input_fitted", "input_fitted_2", "fitted"]
    assert list(row.values())[:6] == list("1pqrst")
    assert lmcli("predict m.json --format table", stdin=data).out.split("\n")[1].split()[:6] == list("1pqrst")


def test_rows_too_wide_to_write_are_refused():
    lmcli("fit", DATA, "-y y -x a --save m.json")
    result = lmcli("predict m.json", stdin=table(a=[1], **{f"v{number}": [1] for number in range(40_000)}))
    assert (result.status, result.out, "40,001 columns" in result.err) == (1, "", True)

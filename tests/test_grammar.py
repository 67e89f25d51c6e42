"""Operators bind as they do in R: `?Syntax`."""

import numpy as np
import pytest
from helpers import DATA, answer, close, column, lmcli, table

from lmcli.formula.parser import Parser, parse
from lmcli.formula.syntax import Call, Chain, Text


def bracketed(node):
    if isinstance(node, Chain):
        return f"[{bracketed(node.first)}{''.join(f' {sign} {bracketed(each)}' for sign, each in node.rest)}]"
    return f"!{bracketed(node.arguments[0])}" if isinstance(node, Call) and node.function == "!" else str(node)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x + w | a + b:c | e ~ z + v", "[[[x + w] | [a + [b : c]] | e] ~ [z + v]]"),
        ("0 + x || a/b", "[[0 + x] || [a / b]]"),
        ("a | b & !c + 1 >= d & e", "[a | [b & ![[c + 1] >= d] & e]]"),
        ("a - 1 in (1, -2) | in != 'x'", '[[[a - 1] in (1, -2)] | [in != "x"]]'),
    ],
)
def test_precedence(text, expected):
    assert bracketed(Parser(text).formula()) == expected


def test_quoted_text():
    assert parse(r"'it\'s `a` \\'") == Text("it's `a` \\") == parse(str(Text("it's `a` \\")))


@pytest.mark.parametrize(
    ("term", "remedy"),
    [("I(a = 1)", "=="), ("I(1 < a < 2)", "&"), ("I(a %in% c(1, 2))", "x in (1, 2)"), ("I(group == 'a)", "quotes")],
)
def test_a_malformed_condition_is_pointed_at(term, remedy):
    result = lmcli("fit", DATA, ["-f", f"y ~ {term}"])
    assert result.status == 2 and "^" in result.err and remedy in result.err.splitlines()[-1]


def test_a_column_may_be_called_in():
    assert lmcli("fit -f 'y ~ in'", stdin=table(**{"y": [1, 2, 4], "in": [1, 2, 3]})).status == 0


def test_pi_is_the_number_in_an_angle_unless_it_is_a_column():
    t = np.arange(12.0)
    y, wave = t**2 % 7, np.sin(np.pi * t / 6)
    slope = np.polyfit(wave, y, 1)[0]
    fitted = answer("fit -f 'y ~ sin(2*pi*t/12)' --save model.json", stdin=table(y=y, t=t))
    assert fitted["coefficients"][1]["estimate"] == close(slope)
    # The model keeps the number, whatever columns new rows have.
    rows = answer("predict model.json", stdin=table(t=t, pi=y))["rows"]
    assert column(rows, "fitted") == close(np.polyval(np.polyfit(wave, y, 1), wave))
    of_column = answer("fit -y y -x 'sin(pi)'", stdin=table(y=y, pi=np.pi * t / 6))
    assert of_column["coefficients"][1]["estimate"] == close(slope)
    assert "no column 'pi'" in lmcli("fit -y y -x 'I(t - pi)'", stdin=table(y=y, t=t)).err

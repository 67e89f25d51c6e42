"""No argument is ignored."""

import click
import pytest
from helpers import DATA, answer, lmcli

from lmcli.cli.commands import ALL


@pytest.mark.parametrize("command", ALL, ids=lambda command: command.name)
def test_an_option_of_one_value_cannot_be_given_twice(command):
    for option in command.params:
        if isinstance(option, click.Option) and not (option.is_flag or option.multiple):
            result = lmcli(command.name, option.opts[0], "1", option.opts[-1], "2")
            assert (result.status, "given twice" in result.err) == (2, True)


def test_attached_values_count_too():
    assert lmcli("fit", DATA, "-yy -ya").status == 2
    assert lmcli("fit", DATA, "-y y --se=hc1 --se hc3").status == 2


def test_a_list_may_be_repeated():
    assert answer("fit", DATA, "-y y -x a -x b") == answer("fit", DATA, "-y y -x a b")


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("select --enter 0.01", "--enter"),
        ("select --remove 0.2", "--remove"),
        ("select --criterion f --search forward --remove 0.2", "--remove"),
        ("select --criterion f --search backward --enter 0.01", "--enter"),
        ("select --seed 2", "--seed"),
        ("fit --ref group=east group=north", "--ref"),
        ("diagnose --rows - --format json", "--format"),
    ],
)
def test_an_option_that_could_have_no_effect(words, named):
    result = lmcli(words, "-y y", DATA)
    assert (result.status, named in result.err) == (2, True)

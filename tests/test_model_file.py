"""What a model file keeps, and what happens when it is changed."""

import json
from pathlib import Path

import pytest
from helpers import DATA, answer, close, lmcli, numbers

COMMAS = b"x;y\n-1000;-2,1\n200;0,9\n3000;6,2\n4000;7,8\n"


def saved(*options):
    assert lmcli("fit", DATA, *options, "--save m.json").status == 0
    return json.loads(Path("m.json").read_text())


def predicted(content, **layout):
    Path("m.json").write_text(json.dumps(content, **layout))
    return lmcli("predict m.json", DATA)


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, (*path, key))
    else:
        yield path, value


def test_no_value_can_change_unnoticed():
    content = saved("-y y -x a group --se hc1 --weights w")
    for (*parents, key), value in list(leaves(content)):
        holder = content
        for parent in parents:
            holder = holder[parent]
        holder[key] = value[::-1] + "AAAA" if isinstance(value, str) else (value or 0) + 1
        result = predicted(content)
        assert result.status == (key != "written_by"), (parents, key)
        holder[key] = value


def test_swapped_levels_are_noticed():
    content = saved("-y y -x a group")
    content["models"][0]["groupings"][0]["cells"].reverse()
    assert "checksum" in predicted(content).err


def test_the_file_may_be_laid_out_afresh_and_annotated():
    content = saved("-y y -x a group")
    before = predicted(content).out
    whole = json.loads(json.dumps(content), parse_float=lambda text: int(x) if (x := float(text)).is_integer() else x)
    assert predicted(whole | {"note": "mine"}, indent=2, sort_keys=True).out == before != ""


@pytest.mark.parametrize("method", ["ols", "ml", "reml"])
def test_the_summary_is_of_what_was_fitted(method):
    options = f"-y y -x a b --method {method}"
    assert saved(options)["models"][0]["summary"] == answer("fit", DATA, options)["summary"]


@pytest.mark.parametrize(
    ("options", "new", "x"),
    [
        ("--decimal , --thousands .", b"id;x\na;2.500\n", 2500),
        ("--decimal , --thousands .", b"id;x\na;2,5\n", 2.5),
        ("", b"id;x\na;2,500\n", 2.5),
        ("", b"id,x\na,2.5\n", 2.5),
    ],
)
def test_numbers_are_read_as_in_training(options, new, x):
    intercept, slope = (
        each["estimate"] for each in answer("fit -y y --save m.json", options, stdin=COMMAS)["coefficients"]
    )
    assert numbers(lmcli("predict m.json", stdin=new).rows, "fitted") == close([intercept + slope * x])

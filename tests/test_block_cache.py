"""Later passes give the same bits from the cache of parsed blocks as from the text."""

import errno
import io
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from helpers import DATA, PENGUINS, answer, assert_same, lmcli

from lmcli.data.block_reader import BlockReader

LATER_PASSES = [
    "fit -y mass -x flipper species --se hc3",
    "fit -y mass -x flipper --cluster island --by sex",
    "fit -y mass -x flipper --save -",
    "fit -y mass -x flipper year 'I(flipper + year)'",
    "fit -y mass -x 'poly(flipper, 4)'",
    "anova -y mass -x species",
    "diagnose -y mass -x flipper --id island",
]


def with_parses(words):
    with patch.object(BlockReader, "read", autospec=True, side_effect=BlockReader.read) as read:
        result = lmcli(words, "--format json", stdin=PENGUINS.read_bytes(), block_bytes=3000, large=True)
    assert result.status == 0
    return result, read.call_count


def free_space(size):
    return patch("shutil.disk_usage", return_value=SimpleNamespace(free=size))


@pytest.mark.parametrize("words", LATER_PASSES)
def test_the_text_is_parsed_once_or_again_to_the_same_bits(words):
    cached, parses = with_parses(words)
    with free_space(10_000):
        without_room, more_parses = with_parses(words)
    assert parses == with_parses("fit -y mass -x flipper")[1] < more_parses
    assert cached == without_room


def test_a_disk_that_fills_up_or_cannot_be_written():
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    cached, _ = with_parses(LATER_PASSES[0])
    for failure in ({"return_value": Full()}, {"side_effect": PermissionError}):
        with patch("tempfile.TemporaryFile", **failure):
            assert with_parses(LATER_PASSES[0])[0] == cached


def test_it_is_unnamed_private_and_not_made_for_a_plain_fit(monkeypatch):
    found, make = [], tempfile.TemporaryFile

    def watched():
        found.append(os.fstat((file := make()).fileno()))
        return file

    monkeypatch.setattr("tempfile.tempdir", str(Path.cwd()))
    monkeypatch.setattr("tempfile.TemporaryFile", watched)
    answer("fit", DATA, "-y y")
    assert not found
    answer("fit", DATA, "-y y --se hc1")
    assert [(status.st_nlink, status.st_mode & 0o077) for status in found] == [(0, 0)]


@pytest.mark.parametrize("words", [LATER_PASSES[0], *LATER_PASSES[3:], "fit -y mass -x sex --se hac"])
def test_slicing_a_block_changes_only_the_rounding(words, monkeypatch):
    whole = answer(words, stdin=PENGUINS.read_bytes(), block_bytes=10**6)
    monkeypatch.setattr("lmcli.data.passes.jobs._VALUES_IN_A_BLOCK", 500)
    assert_same(answer(words, stdin=PENGUINS.read_bytes(), block_bytes=10**6), whole, digits=8)

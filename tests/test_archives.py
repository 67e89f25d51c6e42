"""Every valid archive is read, and no damaged one."""

import bz2
import gzip
import shutil
import subprocess

import pyarrow as pa
import pytest
from helpers import DATA, answer, lmcli

TEXT = DATA.read_bytes()
CUT = TEXT.index(b"\n", 2000) + 1
SKIPPABLE = b"\x50\x2a\x4d\x18\x04\0\0\0size"


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


@pytest.mark.parametrize("options", ["", "--encoding cp1252"])
@pytest.mark.parametrize(
    "archive",
    [gzip.compress(TEXT) + bytes(10240), SKIPPABLE + zstd(TEXT[:CUT]) + SKIPPABLE + zstd(TEXT[CUT:])],
    ids=["padded", "skippable"],
)
def test_padding_and_skippable_frames(archive, options):
    assert answer("fit -y y --se hc1", options, stdin=archive) == answer("fit -y y --se hc1", DATA)


@pytest.mark.parametrize("command", ["pzstd -c", "zstd -c --long=31"])
def test_what_the_zstd_programs_write(command):
    if not shutil.which(command.split()[0]):
        pytest.skip("zstd is not installed")
    archive = subprocess.run(command.split(), input=TEXT, capture_output=True, check=True).stdout
    assert answer("fit -y y", stdin=archive) == answer("fit -y y", DATA)


@pytest.mark.parametrize("options", ["", "--encoding cp1252"])
@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, zstd])
def test_damage_is_refused_even_after_a_whole_member(compress, options):
    first, second = compress(TEXT[:CUT]), compress(TEXT[CUT:])
    cuts = [second[:size] for size in (1, 2, 5, 11, 100, -8, -4, -1)]
    for rest in [*cuts, b"?" + second[1:], second[:12] + bytes(40) + second[52:], second[:100] + bytes(10240)]:
        result = lmcli("fit -y y", options, stdin=first + rest)
        assert result.status == 1, rest
    assert "truncated or damaged" in lmcli("fit -y y", options, stdin=first + second[:100]).err

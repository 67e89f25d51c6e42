"""Pipes, signals, quotas and settings that other programs leave for us."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import pytest
from helpers import DATA, FIXTURES, PROGRAM, lmcli, process

from lmcli.data.passes.cores import usable_cores

HEADER, BODY = DATA.read_bytes().split(b"\n", 1)


def test_non_blocking_pipes():
    data, words = HEADER + b"\n" + BODY * 100, ["predict", FIXTURES / "model-v1.json"]
    (its_input, feed), (results, its_output) = os.pipe(), os.pipe()
    os.set_blocking(its_input, False)
    os.set_blocking(its_output, False)
    with subprocess.Popen([*PROGRAM, *words], stdin=its_input, stdout=its_output) as running:
        os.close(its_input)
        os.close(its_output)
        with open(feed, "wb") as pipe:
            # More than a pipe holds, so the pause comes after reading has begun.
            pipe.write(data[:100_000])
            pipe.flush()
            time.sleep(0.3)
            pipe.write(data[100_000:])
        time.sleep(0.5)
        with open(results, "rb") as pipe:
            assert pipe.read().decode() == lmcli(words, stdin=data).out
    assert running.returncode == 0


@pytest.mark.parametrize("module", ["click", "numpy", "datetime", "pyarrow.lib"])
def test_ctrl_c_while_a_library_loads(module):
    script = f"""
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, about: event == "import" and about[0] == {module!r} and signal.raise_signal(2))
runpy.run_module("lmcli", run_name="__main__")
"""
    done = subprocess.run([sys.executable, "-c", script, "fit", DATA, "-y", "y"], capture_output=True)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "9900000 100000"}, 8),
        ("0::/a/b", {"a/b/cpu.max": "400000 100000", "a/cpu.max": "50000 100000"}, 1),
        ("3:cpuset:/\n2:cpu,cpuacct:/box", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        (None, {}, 8),
    ],
)
def test_threads_follow_a_cpu_quota(membership, files, cores):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership} if membership else {}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text + "\n")
    with patch("os.sched_getaffinity", return_value=range(8), create=True):
        assert usable_cores(Path()) == cores


@pytest.mark.parametrize("folder", [".", "config"])
@pytest.mark.parametrize("settings", [b"text.usetex: True\nsavefig.facecolor: red\nlines.linewidth: 9\n", b"# \xe9\n"])
def test_figures_do_not_depend_on_matplotlibs_settings(settings, folder):
    words = "diagnose", DATA, "-y y -x a --plot"
    lmcli(*words, "plain.png")
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "matplotlibrc").write_bytes(settings)
    theirs = {"MPLBACKEND": "module://matplotlib_inline.backend_inline", "MATPLOTLIBRC": folder}
    done = process(*words, "p.png", env=os.environ | theirs)
    assert (done.returncode, done.stderr) == (0, b"")
    assert Path("p.png").read_bytes() == Path("plain.png").read_bytes()

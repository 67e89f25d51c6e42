"""--scheduler, on a real cluster of two worker processes bound to 127.0.0.1."""

import gzip
import os
import re
import signal
import socket
import sys
from pathlib import Path
from unittest.mock import patch

import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from helpers import PENGUINS, ROOT, SAMPLES, lmcli
from pyarrow import csv, parquet
from savers import SAVERS

TEXT = PENGUINS.read_text().replace("Dream", '"Dr""e,\nam"')
FILES = "a.csv b.csv.gz c.parquet"


@pytest.fixture(scope="module")
def cluster():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(autouse=True)
def data(in_an_empty_folder):
    Path("a.csv").write_text(TEXT)
    Path("b.csv.gz").write_bytes(gzip.compress(TEXT.encode()))
    parquet.write_table(csv.read_csv(PENGUINS), "c.parquet", row_group_size=150)


def both_ways(cluster, words):
    local = lmcli(words, "--format json", block_bytes=200, large=True)
    # The client itself may read no more than the first rows.
    with patch("lmcli.data.passes.runner.on_threads", side_effect=AssertionError):
        remote = lmcli(words, "--format json --scheduler", cluster.scheduler.address, block_bytes=200, large=True)
    return local, remote


@pytest.mark.parametrize(
    "words",
    [
        f"fit {FILES} -y mass -x flipper species --cluster year --save -",
        "fit a.csv -y mass -x 'poly(year, 2)' flipper 'I(flipper + 1)' --se hac",
        f"fit {FILES} -y mass -x sex --absorb island flipper --iv 'bill_depth ~ bill_length' --cluster species year",
        "fit a.csv -y mass -x year bill_depth --absorb year flipper --se hc3 --save -",
        f"fit {FILES} -y mass -x 'lag(mass)' 'ns(flipper, 3)' --unit year --where 'sex == \"male\"' --se hac --save -",
        "diagnose a.csv -y mass -x 'diff(flipper)' 'scale(year)' --unit island --ordered --table tests",
        "compare a.csv -y mass -m sex -m sex island --se hc3",
        "anova a.csv -y mass -x island --by sex",
        "fit a.csv -f 'mass ~ sex + (flipper || species) + (1 | year)' --save -",
        "anova a.csv -y mass -x flipper sex --variance species --correlation ar1 --unit island",
        "diagnose a.csv -y mass -x sex --random island --variance flipper --ordered --table tests",
        "select a.csv -y mass --cv 3 --table steps",
        f"diagnose {FILES} -y mass -x flipper sex --ordered --table tests",
    ],
)
def test_answers_equal_the_local_ones_to_the_bit(cluster, words):
    local, remote = both_ways(cluster, words)
    assert local.status == 0
    assert remote == local


def test_other_formats_and_omitted_lines(cluster):
    rows = [["y", "x"], *([at * at % 11, at] for at in range(40))]
    Path("parts").mkdir()
    forms = {"d1": "xlsx", "d2": "dta in gzip", "d3": "aligned right", "d4": "zip", "parts/0": "parquet"}
    for path, form in forms.items():
        Path(path).write_bytes(SAVERS[form](rows))
    local, remote = both_ways(cluster, "fit d1 d2 d3 d4 parts -y y --se hc1 --omit-lines 5-9")
    assert local.json["summary"]["n"] == 5 * 35
    assert remote == local


def test_a_fault_in_the_data_is_reported_as_it_is_locally(cluster):
    Path("a.csv").write_text(TEXT + "Adelie,Biscoe,1,1,1,heavy,male,2009\n")
    local, remote = both_ways(cluster, "fit a.csv -y mass")
    assert "line 470" in local.err
    assert remote == local


def test_a_worker_is_killed_midway(cluster):
    mark = Path("killed").absolute()

    class DieOnce(WorkerPlugin):
        def transition(self, key, start, finish, **_):
            if "sum_runs" in str(key) and start == "executing" and not mark.exists():
                mark.touch()
                os.kill(os.getpid(), signal.SIGKILL)

    cluster.register_plugin(DieOnce(), name="die")
    local, remote = both_ways(cluster, f"fit {FILES} -y mass -x flipper species --se hc1")
    cluster.unregister_worker_plugin("die")
    assert mark.exists()
    assert remote == local


def test_an_unreachable_scheduler():
    with socket.socket() as silent, patch("lmcli.data.passes.cluster._CONNECT_SECONDS", 0.3):
        silent.bind(("127.0.0.1", 0))
        result = lmcli(f"fit a.csv -y mass --scheduler tcp://127.0.0.1:{silent.getsockname()[1]}")
    assert (result.status, "no Dask scheduler answered" in result.err) == (1, True)


def test_without_the_extra():
    with patch.dict(sys.modules, distributed=None):
        result = lmcli("fit a.csv -y mass --scheduler tcp://127.0.0.1:1")
    assert (result.status, "lmcli[dask]" in result.err) == (1, True)


def test_the_command_in_the_docs(cluster):
    (words,) = re.findall(r"^lmcli (.* --scheduler) ", (ROOT / "docs" / "automation.md").read_text(), re.MULTILINE)
    Path("sample_data").symlink_to(SAMPLES)
    assert "120 rows used" in lmcli(words, cluster.scheduler.address).out


@pytest.fixture
def elsewhere(cluster):
    """A path that leads each worker to a folder of its own, as on another machine."""
    workers = sorted(cluster.nthreads())
    before = cluster.run(os.getcwd)
    for number, worker in enumerate(workers):
        Path(str(number)).mkdir()
        cluster.run(os.chdir, os.path.abspath(str(number)), workers=[worker])
    yield "/proc/self/cwd/a.csv"
    for worker in workers:
        cluster.run(os.chdir, before[worker], workers=[worker])


def test_workers_may_hold_copies_but_not_other_files(cluster, elsewhere):
    words, names_a_worker = f"fit {elsewhere} -y mass -x flipper", r"worker tcp://127\.0\.0\.1:\d+"
    assert re.search(f"{names_a_worker} cannot read .*a.csv", both_ways(cluster, words)[1].err)
    for folder in "01":
        Path(folder, "a.csv").write_text(TEXT)
    local, remote = both_ways(cluster, words)
    assert (remote.status, remote) == (0, local)
    for folder in "01":
        Path(folder, "a.csv").write_text(TEXT.replace("3750", "3751"))
    assert re.search(f"{names_a_worker}, .*a.csv differs", both_ways(cluster, words)[1].err)


def test_a_worker_of_another_version(cluster):
    with patch("lmcli.data.passes.cluster.VERSIONS", "lmcli 99"):
        result = lmcli("fit a.csv -y mass --scheduler", cluster.scheduler.address)
    assert (result.status, f"worker {min(cluster.nthreads())} has lmcli" in result.err) == (1, True)


def test_a_worker_without_lmcli_is_named_and_lives_on():
    settings = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**settings) as cluster, Client(cluster, set_as_default=False) as client:
        client.run(exec, "import sys; sys.modules['lmcli'] = None", {})
        processes = client.run(os.getpid)
        words = "fit a.csv -y mass --scheduler", cluster.scheduler_address
        assert f"worker {min(processes)} cannot import lmcli" in lmcli(*words).err
        # As if it had joined after the check.
        with patch("lmcli.data.passes.cluster.Cluster._check_workers"):
            assert "cannot import what it needs" in lmcli(*words).err
        assert client.run(os.getpid) == processes

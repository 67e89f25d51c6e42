"""What cron and pipelines rely on."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path
from unittest.mock import patch

import pytest
from helpers import DATA, FIXTURES, PENGUINS, PROGRAM, ROOT, answer, lmcli, process

from lmcli.design.study import Study

MODEL = FIXTURES / "model-v1.json"
HEADER, BODY = DATA.read_bytes().split(b"\n", 1)
LONG = HEADER + b"\n" + BODY * 1500


def files():
    return {path.name: path.read_text() for path in Path().iterdir()}


@pytest.fixture
def yesterday():
    Path("model.json").write_text('{"format": "lmcli-model", "written": "yesterday"}')
    Path("report.txt").write_text("yesterday")
    return files()


def test_strict_prints_the_report_and_saves_nothing(yesterday):
    result = lmcli("fit", PENGUINS, "-y mass --strict --save model.json")
    assert (result.status, "Estimate" in result.out) == (3, True)
    assert files() == yesterday
    assert lmcli("fit", DATA, "-y y --strict --save model.json").status == 0
    assert "yesterday" not in files()["model.json"]


def test_a_late_fault_leaves_yesterdays_files(yesterday):
    assert lmcli("predict", MODEL, "-o report.txt", stdin=LONG + b"1,?,1,1,east,1\n").status == 1
    assert lmcli("fit", DATA, "-y y -o report.txt --save /dev/full").status == 1
    assert files() == yesterday


def test_a_full_disk(yesterday):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    result = process("predict", MODEL, DATA, "-o report.txt", preexec_fn=limit)
    assert (result.returncode, result.stderr.startswith(b"error: cannot write report.txt")) == (1, True)
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(
            [*PROGRAM, "fit", DATA, "-y", "y", "--save", "model.json"], stdout=full, stderr=subprocess.PIPE
        )
    assert (result.returncode, b"No space" in result.stderr) == (1, True)
    assert files() == yesterday


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_in_mid_write(number, yesterday):
    command = [*PROGRAM, "predict", MODEL, "-o", "report.txt"]
    default_sigint = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=default_sigint) as running:
        running.stdin.write(LONG)
        running.stdin.flush()
        while len(files()) == 2 and running.poll() is None:
            time.sleep(0.01)
        running.send_signal(number)
        assert (running.wait(20), running.stderr.read()) == (-number, b"")
    assert files().items() >= yesterday.items()
    assert number == signal.SIGKILL or files() == yesterday


def test_a_closed_pipe_ends_quietly():
    Path("long.csv").write_bytes(LONG)
    with subprocess.Popen(
        [*PROGRAM, "predict", MODEL, "long.csv"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as running:
        assert running.stdout.readline().startswith(b"y,a,b")
        running.stdout.close()
        assert (running.wait(20), running.stderr.read()) == (0, b"")


@pytest.mark.parametrize(
    "words",
    [
        "fit d.csv -y y -o d.csv",
        "fit d.csv -y y --save link.csv",
        "diagnose d.csv -y y --rows ./d.csv",
        "predict m.json d.csv -o m.json",
        "fit d.csv -y y -o x --save x",
    ],
)
def test_an_output_never_overwrites_an_input(words):
    Path("d.csv").write_bytes(DATA.read_bytes())
    Path("m.json").write_bytes(MODEL.read_bytes())
    Path("link.csv").symlink_to("d.csv")
    before = files()
    assert lmcli(words).status == 2
    with Path("d.csv").open() as redirected:
        assert process("fit -y y -o d.csv", stdin=redirected).returncode == 2
    assert files() == before


def test_a_replaced_file_keeps_its_permissions_and_links(yesterday):
    Path("model.json").chmod(0o600)
    Path("latest").symlink_to("model.json")
    assert lmcli("fit", DATA, "-y y --save latest").status == 0
    assert (Path("latest").is_symlink(), Path("model.json").stat().st_mode & 0o777) == (True, 0o600)
    assert "yesterday" not in files()["model.json"]


@pytest.mark.parametrize("addition", [b"1,2,3,4,west,1\n", b"1,2"])
def test_an_input_that_changes_between_passes(addition):
    Path("d.csv").write_bytes(DATA.read_bytes())
    revisit = Study.revisit

    def after_a_change(*arguments, **settings):
        with Path("d.csv").open("ab") as file:
            file.write(addition)
        return revisit(*arguments, **settings)

    with patch.object(Study, "revisit", after_a_change):
        result = lmcli("fit d.csv -y y --se hc1")
    assert (result.status, result.out, "changed while" in result.err) == (1, "", True)


@pytest.mark.parametrize("words", ["fit -y mass --save -", "diagnose -y mass --report -", "select -y mass --cv 3"])
def test_reruns_repeat_to_the_byte_in_a_bare_environment(words):
    usual = process(words, PENGUINS)
    # Another BLAS kernel rounds otherwise, as another processor would.
    kernel = {name: value for name, value in os.environ.items() if name.startswith("OPENBLAS")}
    bare = process(
        words,
        PENGUINS,
        env=kernel | {"LANG": "C", "LC_ALL": "C", "PYTHONHASHSEED": "7", "PYTHONPATH": str(ROOT)},
        stdin=subprocess.DEVNULL,
    )
    assert usual.returncode == 0
    assert (bare.stdout, bare.stderr) == (usual.stdout, usual.stderr)


def test_a_named_pipe_serves_two_passes():
    os.mkfifo("pipe")
    with subprocess.Popen(["cp", DATA, "pipe"]):
        assert answer("fit pipe -y y --se hc3") == answer("fit", DATA, "-y y --se hc3")


def test_help_imports_no_numerical_library():
    for words in ("--help", "--version", "fit --help"):
        imports = process(words, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert b"click" in imports
        assert not any(name in imports for name in (b"numpy", b"scipy", b"pyarrow", b"rich"))


def test_a_private_file_is_replaced_by_one_that_was_never_open_to_others(monkeypatch):
    Path("out.txt").touch(0o600)
    modes = []
    monkeypatch.setattr("lmcli.cli.files._inherit", lambda file, old: modes.append(file.stat().st_mode & 0o777))
    assert lmcli("fit", DATA, "-y y -x a -o out.txt").status == 0
    assert modes == [0o600]

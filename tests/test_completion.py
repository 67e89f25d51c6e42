"""A completed name reaches lmcli as it stands in the header. bash is driven by its keys, on a terminal."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import table

NAMES = ["price ($)", 'owner\'s "age"', "back\\slash", "*", "run $(echo) `echo`!", "wide a", "wide b"]


@pytest.mark.parametrize("quote", ["", "'", '"'])
def test_names_that_need_quoting(quote):
    Path("d.csv").write_bytes(table(**{name: [1] for name in NAMES}))
    # Each line is completed, and then has its command replaced by one that records the last word.
    keys = [f"{quote}{start}\t" for start in ("pr", "ow", "ba", "*", "ru")] + [f"{quote}wi\tb\t"]
    lines = ['eval "$(lmcli completion bash)"; keep() { printf "%s\\n" "$5" >> words; }']
    lines += [f"lmcli fit d.csv -y {each}\x01keep " for each in keys]
    ours, theirs = os.openpty()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "HOME": os.getcwd(), "TERM": "dumb", "INPUTRC": os.devnull}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(["bash", "--norc", "-i"], env=environment, start_new_session=True, **streams) as bash:
        os.close(theirs)
        os.write(ours, "\n".join([*lines, "exit", ""]).encode())
        with suppress(subprocess.TimeoutExpired):
            bash.wait(30)
        bash.kill()
    os.close(ours)
    assert Path("words").read_text().splitlines() == [*NAMES[:5], "wide b"]

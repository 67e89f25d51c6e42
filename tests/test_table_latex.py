"""The LaTeX of `lmcli table` compiles with booktabs alone, and stays on the page."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from helpers import DATA, PENGUINS, answer, lmcli, table
from test_latex import NAMES, latex, printed

TOOLS = all(map(shutil.which, ("pdflatex", "pdftotext", "kpsewhich")))
pytestmark = pytest.mark.skipif(
    not TOOLS or subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode > 0,
    reason="needs booktabs",
)


@pytest.mark.parametrize("size", [10, 12])
def test_six_models_are_one_table(size):
    answer("fit", DATA, "-y y -x a b --save a.json")
    answer("fit", DATA, "-y y -x a b c --se hc3 --save b.json")
    fragment = latex("table", "a.json b.json " * 3, "--stars --keep a b")
    assert (fragment.count(r"\begin{tabular}"), fragment.count(r"\toprule")) == (1, 1)
    assert re.search(r"a +1\.793∗∗∗.*\n +\(0\.100\)", printed(fragment, size=size, package="booktabs"))


def test_any_name_and_any_size_compiles():
    random = np.random.default_rng(0)
    columns = {f"x{number}": random.normal(size=200) * 10.0 ** (number % 25 - 12) for number in range(40)}
    answer("fit -y y --save long.json", stdin=table(y=random.normal(size=200), **columns, copy=columns["x0"]))
    named = table(y=random.normal(size=40), g=NAMES * 4)
    answer("fit -y y --save names.json", stdin=named)
    lmcli("fit -y y --by g --save wide.json", stdin=named)
    answer("fit", PENGUINS, "-y mass -x species*sex flipper --cluster bill_length --save penguins.json")
    fragments = [latex("table", words) for words in ("long.json", "names.json penguins.json", "wide.json --stars")]
    text = printed("\n\n".join(fragments), size=12, package="booktabs")
    assert re.findall(r"^\W*(x\d+) +[-−\d]", text, re.M) == list(columns)
    assert [each for each in ("age≥65", "[<0.001]", "(10)") if each not in text.replace(" ", "")] == []

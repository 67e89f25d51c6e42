"""LaTeX output compiles with no package, and stays on the page."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import CRIME, DATA, PENGUINS, lmcli, table

from lmcli.render.latex_text import FALLBACK, escaped

pytestmark = pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX")
NAMES = ["Δ mass", "age ≥ 65", "東京", "Zürich, Łódź", "Wałęsa", "Москва", "a--b", "'x' \"y\" 5% $_", "W" * 90, "😀"]
RANDOM = np.random.default_rng(0)


def latex(*words, **settings):
    result = lmcli(*words, "--format latex", **settings)
    assert result.status == 0, result.err
    return result.out


def printed(*fragments, size=10, package=""):
    body = "\n".join(fragments)
    preamble = f"\\documentclass[{size}pt]{{article}}" + f"\\usepackage{{{package}}}" * bool(package)
    Path("page.tex").write_text(f"{preamble}\\begin{{document}}\n{body}\\end{{document}}\n")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "page.tex"], capture_output=True, timeout=120)
    assert re.findall(r"^(?:!|Overfull|Missing char).*", Path("page.log").read_text(errors="replace"), re.M) == []
    assert done.returncode == 0
    return subprocess.run(["pdftotext", "-layout", "page.pdf", "-"], capture_output=True, text=True).stdout


@pytest.mark.parametrize("size", [10, 11, 12])
def test_every_command_stays_on_the_page(size):
    lmcli("fit", PENGUINS, "-y log(mass) -x flipper --save m.json")
    text = printed(
        latex("diagnose", CRIME, "-y murder -x poverty urban --id state"),
        latex("diagnose", CRIME, "-y murder -x poverty urban --table influential"),
        latex("diagnose", CRIME, "-y murder -x poverty urban --table checks"),
        latex("fit", DATA, "-y y -x a b"),
        latex("fit", PENGUINS, "-y mass -x species*sex*flipper"),
        latex("fit", PENGUINS, "-y mass --table summary"),
        latex("anova", PENGUINS, "-y mass -x species*sex --means species"),
        latex("compare", PENGUINS, "-y mass -m sex -m sex species -m flipper -m flipper sex species island year"),
        latex("select", PENGUINS, "-y mass --search exhaustive --cv 3"),
        latex("predict m.json", stdin=PENGUINS.read_bytes()[:200].rpartition(b"\n")[0]),
        size=size,
    )
    assert ("--ordered" in text, "--id state" in " ".join(text.split())) == (True, True)


def test_a_long_table_runs_on_to_the_next_page():
    columns = {f"x{number}": RANDOM.normal(size=200) for number in range(78)}
    text = printed(latex("fit -y y", stdin=table(y=RANDOM.normal(size=200), **columns)))
    assert re.findall(r"^\W*(x\d+) +[-−\d]", text, re.M) == list(columns)


def test_any_name_compiles():
    data = table(y=RANDOM.normal(size=40), g=NAMES * 4)
    text = printed(latex("anova -y y", stdin=data), latex("fit -y y --by g", stdin=data))
    assert re.search("[Δ∆] mass", text)
    assert all(each in text for each in ("age ≥ 65", "[U+6771][U+4EAC]", "a--b"))


def test_every_character_that_latex_knows_compiles():
    points = [*range(0x600), *range(0x1E00, 0x2800), *range(0x27E0, 0x27F0), 0xE3F, 0x2E18, *range(0xFB00, 0xFB07)]
    assert "[U+0416]" in printed(FALLBACK, *(escaped(f"a{chr(point)}") + "\n" for point in points))

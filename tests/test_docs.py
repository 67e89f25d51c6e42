"""Every command that is shown runs, and prints what is shown.

`sh` and `console` blocks run here. `bash` blocks install things or need other machines: .ci/run runs the README's,
and test_cluster.py the lmcli command of the cluster's.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import DATA, ROOT, SAMPLES, answer

from lmcli import limits
from lmcli.cli.main import lmcli

sys.path.insert(0, str(ROOT / "man"))
import generate

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def shell(script, program="bash", **environment):
    for tool in ("jq", "man"):
        if re.search(rf"\b{tool} ", script):
            needs(tool)
    flags = ["-eo", "pipefail"] if program == "bash" else []
    done = subprocess.run(
        [program, *flags, "-c", script],
        env=ENVIRONMENT | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, f"{script}\n{done.stderr}"
    return done.stdout


@pytest.fixture(autouse=True)
def beside_the_sample_data(in_an_empty_folder):
    Path("sample_data").symlink_to(SAMPLES)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if re.search("```(sh|console)", page.read_text())], ids=lambda page: page.name
)
def test_commands_in_the_docs(page):
    for kind, block in re.findall(r"^```(sh|console)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
        if kind == "sh":
            shell(block)
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            assert shell(command) == shown


@pytest.mark.parametrize("name", lmcli.commands)
def test_examples_in_the_help_and_man_pages(name):
    examples = lmcli.commands[name].examples
    assert examples[0] in shell(f"lmcli {name} --help")
    assert shell("\n".join([*examples, "ls"]))


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
    assert all(f"docs/{page.name}" in PAGES[0].read_text() for page in PAGES[1:])


def test_every_key_and_warning_is_documented():
    words = set(
        re.findall(r"\w+", "".join((ROOT / "docs" / name).read_text() for name in ("output.md", "statistics.md")))
    )
    for command in ("fit --test a", "compare -m a -m b", "anova -x group", "select --cv 2", "diagnose"):
        for name, table in answer(command, "-y y", DATA).items():
            record = (
                table if isinstance(table, dict) else next((each for each in table or [] if isinstance(each, dict)), {})
            )
            assert {name, *(re.sub(r"_\d$|(?<=dfbetas).*", "", key) for key in record)} <= words | {
                "estimate",
                "std_error",
            }
    source = "".join(path.read_text() for path in (ROOT / "lmcli").rglob("*.py"))
    assert set(re.findall(r'Notice\(\s*"(\w+)"', source)) <= words


# How each row of the table of limits begins, and what it must state, in terms of limits.py.
LIMIT_ROWS = {
    "Cells of a sheet": "{HELD_CELLS}",
    "What a workbook": "{WORKBOOK_BYTES}",
    "What an archive": "{ZIPPED_BYTES}; {UNPACKED_BYTES}",
    "Model columns": "{MODEL_COLUMNS}",
    "Levels of a factor": "{LEVELS}",
    "Levels whose Tukey pairs": "{PAIRED_LEVELS}",
    "Groups of `--by`": "{GROUPS}",
    "Columns of the input to": "{PASSED_COLUMNS}",
    "Panels of a model": "{DRAWN_PANELS}",
    "Groups that get figures": "{DRAWN_GROUPS}",
    "Levels of a grouping outside the design, such as clusters": "{GROUPING_LEVELS}",
    "Absorbed levels in all": "{GROUPING_LEVELS}; {ABSORBED_SUMS}",
    "Absorbed levels beside": "{LEVERAGE_LEVELS}",
    "Ways of clustering": "{CLUSTERINGS}",
    "Random effects that are crossed": "{CROSSED_EFFECTS}",
    "Variance parameters": "{VARIANCE_PARAMETERS}; {UNSTRUCTURED_TIMES}",
    "A line": "{RECORD_BYTES}",
    "A formula's characters": "{FORMULA_CHARACTERS}; {FORMULA_DEPTH}; {POWER}",
    "A spline's df": "{SPLINE_DF}; {LAG_DEPTH}",
    "Size of a value": "1e-120 to {MAGNITUDE}",
    "Exhaustive search": "{EXHAUSTIVE_TERMS}; {SEARCH_NODES}",
    "Folds": "{FOLDS}; {LAGS}",
    "Rows of `predict`": "{LAID_OUT_ROWS}",
}


def size(count):
    return f"{count / 2**30:g} GB" if count >= 2**30 else f"{count / 2**20:g} MB"


def test_each_limit_is_stated_in_its_own_row():
    values = {
        name: size(value) if name.endswith("BYTES") else f"{value:,}".replace("e+", "e")
        for name, value in vars(limits).items()
        if name.isupper()
    }
    assert set(re.findall(r"\{(\w+)", "".join(LIMIT_ROWS.values()))) == set(values), "add the limit to LIMIT_ROWS"
    section = (ROOT / "docs" / "input.md").read_text().split("## Limits")[1]
    _, *rows = re.findall(r"^\| (.*) \| (.*) \|$", section, re.MULTILINE)
    stated = [(next(filter(what.startswith, LIMIT_ROWS), what), limit) for what, limit in rows]
    assert sorted(stated) == sorted((start, limit.format(**values)) for start, limit in LIMIT_ROWS.items())


def test_man_pages_are_current():
    written = {str(path.relative_to(ROOT / "man")): path.read_text() for path in (ROOT / "man").glob("man?/*")}
    assert written == dict(generate.pages()), "run python man/generate.py"


def test_lmcli_man_offers_every_page():
    offered = {f"lmcli-{name}" for name in lmcli.commands["man"].params[0].type.choices}
    assert {Path(path).stem for path, _ in generate.pages()} == {"lmcli", *offered}


def test_man_pages_hold_no_markdown():
    assert [path for path, text in generate.pages() if re.search(r"\.md\b|\*\*|\\e\||^\| .* \|$", text, re.M)] == []


def test_man_pages_are_clean():
    needs("mandoc")
    assert shell(f"mandoc -T lint '{ROOT}'/man/man?/*") == ""


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("lmcli fit sample_data/penguins.csv -y bill", ["bill_length", "bill_depth"]),
        ("lmcli fit sample_data/penguins.csv -y mass -x flipper s", ["species", "sex"]),
        ("lmcli diagnose sample_data/data.csv --fail-on normality a", ["autocorrelation", "any"]),
        ("lmcli select --sea", ["--search"]),
        ("lmcli fit sample_data/counties.csv --iv pr", ["price"]),
        ("lmcli fit --allow aliased few", ["few_clusters", "few_values"]),
    ],
)
def test_completion_in_bash(line, offered):
    script = f'eval "$(lmcli completion bash)"; COMP_WORDS=({line}); COMP_CWORD={len(line.split()) - 1}'
    assert shell(f'{script}; _lmcli_completion lmcli; echo "${{COMPREPLY[@]}}"').split() == offered


def test_completion_in_fish():
    needs("fish")
    script = "lmcli completion fish | source; complete -C 'lmcli fit sample_data/penguins.csv -y mass -x sex fl'"
    assert shell(script, "fish", HOME=os.getcwd()).split() == ["flipper"]


def test_completion_in_zsh():
    needs("zsh")
    script = 'compdef() { :; }; compadd() { print $completions; }; eval "$(lmcli completion zsh)"'
    words = "words=(lmcli fit sample_data/penguins.csv -y fl); CURRENT=5; _lmcli_completion"
    assert shell(f"{script}; {words}", "zsh").split() == ["flipper"]

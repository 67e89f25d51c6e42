"""Writes the man pages: options and examples from the click definitions, and prose from docs/.

usage: python man/generate.py
"""

import re
from pathlib import Path

import click

from lmcli import __version__
from lmcli.cli.main import lmcli
from lmcli.cli.sections import sections as option_sections

HERE = Path(__file__).parent
DATE = "2027-01-03"
FILES = {
    "`.lmcli-*.tmp`": "An output while it is being written, in the output's folder",
    "`$TMPDIR`": "Holds piped input and parsed columns for later passes, in files with no name",
}
ENVIRONMENT = {"`NO_COLOR`": "Turns colour off", "`COLUMNS`": "The width of the terminal, if not the one found"}
TOPICS = {
    "lmcli-formula": (7, "formulas.md", "terms, splines, factors and coefficient names"),
    "lmcli-rows": (7, "rows-and-time.md", "conditions, dates and lags"),
    "lmcli-mixed": (7, "mixed-models.md", "random effects and generalized least squares"),
    "lmcli-panels": (7, "panels.md", "absorbed effects, multi-way clusters and instruments"),
    "lmcli-results": (7, "results.md", "contrasts, figures and tables"),
    "lmcli-diagnostics": (7, "diagnostics.md", "the checks and repairs of diagnose"),
    "lmcli-statistics": (7, "statistics.md", "the formula of each statistic"),
    "lmcli-input": (7, "input.md", "how files are read, and the limits"),
    "lmcli-formats": (7, "formats.md", "workbooks, Stata, SPSS, SAS and Parquet"),
    "lmcli-output": (7, "output.md", "output formats, JSON keys and warnings"),
    "lmcli-automation": (7, "automation.md", "gates, cron, groups and Dask"),
    "lmcli-model": (5, "model-file.md", "saved models"),
}


def sections(page):
    """A page of docs/ by heading. What stands before the first is under ""."""
    opening, *rest = re.split(r"^## (.*)\n", (HERE.parent / "docs" / page).read_text(), flags=re.MULTILINE)
    return {"": opening.partition("\n")[2], **dict(zip(rest[::2], rest[1::2]))}


def escaped(text):
    for plain, roff in {
        "\\": r"\e",
        "-": r"\-",
        "'": r"\(aq",
        "`": r"\(ga",
        "^": r"\(ha",
        "~": r"\(ti",
        "σ": "sigma",
    }.items():
        text = text.replace(plain, roff)
    return re.sub(r"[^\0-~]", lambda sign: rf"\[u{ord(sign[0]):04X}]", text)


def reference(link):
    """A link's text, and then the man page that stands for its target."""
    names = (
        f" (`lmcli man {name.removeprefix('lmcli-')}`)" for name, (_, source, _) in TOPICS.items() if source == link[2]
    )
    return link[1] + next(names, "")


def lines_of(text):
    """One sentence on a line, as roff likes it, with code in bold."""
    text = re.sub(r"\[([^][]+)\]\(([\w.-]*)#?[\w-]*\)", reference, " ".join(text.split()))
    parts = re.sub(r"\*\*(.+?)\*\*", r"`\1`", text).split("`")
    text = "".join(
        rf"\fB{escaped(part).replace(' ', chr(0) if len(part) < 40 else ' ')}\fR" if at % 2 else escaped(part)
        for at, part in enumerate(parts)
    )
    lines = []
    for sentence in re.split(r"(?<=\.) ", text):
        lines += re.findall(r"\S.{0,72}(?= |$)|\S+", sentence)
    return [re.sub(r"^\.", r"\\&.", line).replace("\0", " ") for line in lines]


def tagged(items):
    return [line for tag, text in items for line in (".TP", " ".join(lines_of(tag)), *lines_of(text))]


def verbatim(lines):
    return [".nf", *map(escaped, lines), ".fi"]


def table(block):
    """Each row is a paragraph under its first cell. An empty first cell repeats the one above."""
    (_, *headings), _, *rows = (
        [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)[1:-1]] for row in block.splitlines()
    )
    lines, tag = [], ""
    for first, *cells in rows:
        tag = first or tag
        if len(cells) > 1:
            cells = [f"{heading}: {cell}" for heading, cell in zip(headings, cells) if cell]
        lines += tagged([(tag, cells[0])]) + [line for cell in cells[1:] for line in (".br", *lines_of(cell))]
    return lines


def bullets(block):
    _, *items = re.split(r"^(-|\d\.) ", block, flags=re.MULTILINE)
    marks = (r"\(bu" if mark == "-" else mark for mark in items[::2])
    return [line for mark, text in zip(marks, items[1::2]) for line in (f".IP {mark} 3", *lines_of(text))]


def prose(markdown):
    lines = []
    for block in re.findall(r"^```.*?^```|\S.*?(?=\n\n|\n?\Z)", markdown, re.MULTILINE | re.DOTALL):
        if block.startswith("|"):
            lines += table(block)
        elif block.startswith(("- ", "1. ")):
            lines += bullets(block)
        else:
            lines += [".PP"] * bool(lines) + (
                verbatim(block.splitlines()[1:-1]) if block.startswith("```") else lines_of(block)
            )
    return lines


def summary_of(command):
    return command.help.partition("\n")[0]


def page(name, section, summary, parts):
    others = {"lmcli": 1, **{f"lmcli-{command}": 1 for command in lmcli.commands if name == "lmcli"}}
    others |= {topic: number for topic, (number, _, _) in TOPICS.items()}
    links = ",\n".join(f".BR {escaped(other)} ({number})" for other, number in others.items() if other != name)
    parts = {"NAME": [rf"{escaped(name)} \- {summary}"], **parts, "SEE ALSO": [links]}
    body = (line for title, lines in parts.items() if lines for line in (f".SH {title}", *lines))
    head = f'.TH {name.upper()} {section} {DATE} "lmcli {__version__}" "lmcli manual"'
    return f"man{section}/{name}.{section}", "\n".join(
        [r".\" Written by man/generate.py.", head, ".nh", ".ad l", *body]
    ) + "\n"


def command_page(command, context, examples, more=None):
    name = context.command_path
    options = []
    for heading, its in option_sections(command.get_params(context)).items():
        records = (option.get_help_record(context) for option in its)
        options += [f".SS {heading}", *tagged((f"`{flags}`", text) for flags, text in records)]
    parts = {
        "SYNOPSIS": [f".B {name}", escaped(" ".join(command.collect_usage_pieces(context)))],
        "DESCRIPTION": prose(sections("commands.md")[command.name]),
        **(more or {}),
        "OPTIONS": options,
        "ENVIRONMENT": tagged(ENVIRONMENT.items()),
        "FILES": tagged(FILES.items()),
        "EXIT STATUS": prose(sections("output.md")["Exit status"]),
        "EXAMPLES": verbatim(examples),
    }
    summary = summary_of(command)
    return page(name.replace(" ", "-"), 1, summary[0].lower() + summary[1:-1], parts)


def pages():
    top, commands = click.Context(lmcli, info_name="lmcli", **lmcli.context_settings), lmcli.commands.values()
    listing = {
        "COMMANDS": tagged((f"`{each.name}`", summary_of(each)) for each in commands),
        "TOPICS": tagged((f"`lmcli man {name.removeprefix('lmcli-')}`", text) for name, (*_, text) in TOPICS.items()),
    }
    yield command_page(lmcli, top, [line for each in commands for line in each.first_example], listing)
    for command in commands:
        yield command_page(command, click.Context(command, top, command.name), command.examples)
    for name, (section, source, summary) in TOPICS.items():
        parts = {title.upper() or "DESCRIPTION": prose(text) for title, text in sections(source).items()}
        yield page(name, section, summary, parts)


if __name__ == "__main__":
    for path, text in pages():
        (HERE / path).parent.mkdir(exist_ok=True)
        (HERE / path).write_text(text)

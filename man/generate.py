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
DATE = "2027-01-02"
FILES = {
    "`.lmcli-*.tmp`": "An output while it is being written, in the output's folder",
    "`$TMPDIR`": "Holds piped input, in a file with no name, while a second pass may be needed",
}
ENVIRONMENT = {"`NO_COLOR`": "Turns colour off", "`COLUMNS`": "The width of the terminal, if not the one found"}
TOPICS = {
    "lmcli-formula": (7, "formulas.md", "the syntax of models"),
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
    return text


def lines_of(text):
    """One sentence on a line, as roff likes it, with code in bold."""
    parts = " ".join(text.split()).split("`")
    text = "".join(
        rf"\fB{escaped(part).replace(' ', chr(0) if len(part) < 50 else ' ')}\fR" if at % 2 else escaped(part)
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


def prose(markdown):
    lines = []
    for block in filter(None, map(str.strip, markdown.split("\n\n"))):
        if block.startswith("|"):
            lines += tagged(row.strip("| ").split(" | ") for row in block.splitlines()[2:])
        else:
            lines += [".PP"] * bool(lines) + (
                verbatim(block.splitlines()[1:-1]) if block.startswith("```") else lines_of(block)
            )
    return lines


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
    return page(name.replace(" ", "-"), 1, command.help[0].lower() + command.help[1:-1], parts)


def pages():
    top, commands = click.Context(lmcli, info_name="lmcli", **lmcli.context_settings), lmcli.commands.values()
    listing = {"COMMANDS": tagged((f"`{each.name}`", each.help) for each in commands)}
    yield command_page(lmcli, top, [each.examples[0] for each in commands], listing)
    for command in commands:
        yield command_page(command, click.Context(command, top, command.name), command.examples)
    for name, (section, source, summary) in TOPICS.items():
        parts = {title.upper() or "DESCRIPTION": prose(text) for title, text in sections(source).items()}
        yield page(name, section, summary, parts)


if __name__ == "__main__":
    for path, text in pages():
        (HERE / path).parent.mkdir(exist_ok=True)
        (HERE / path).write_text(text)

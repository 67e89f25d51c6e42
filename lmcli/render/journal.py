"""The table of `lmcli table` as text, Markdown and HTML, and how every format lines up its numbers."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import count
from operator import or_

from msgspec.structs import replace

from lmcli.frozen import Frozen
from lmcli.render import escape
from lmcli.render.grid import fitting
from lmcli.render.markup import markdown_table
from lmcli.render.terminal import Terminal, text_width
from lmcli.report.journal import Entry, Layout
from lmcli.report.model import Text

_GAP = 2
_STYLE = "font-family: 'Times New Roman', serif; font-size: 11pt; border-collapse: collapse"
_FIGURE_SPACE, _PUNCTUATION_SPACE, _THIRD_OF_AN_EM = "\u2007", "\u2008", "\u2004"


class Typesetter(Frozen):
    """How a format writes cells."""

    text: Callable[[str], str]
    # Part of a number as blanks: characters of one width must become the same character.
    blanks: Callable[[str], str]
    # From a number, and the blanks that go before and after it.
    number: Callable[[str, str, str], str]

    def entries(self, layout: Layout) -> tuple[list[Entry], list[Entry]]:
        """The coefficients and the statistics, with each column's numbers padded to one width and one decimal point."""
        lines = (line for entry in layout.entries if entry.is_decimal for line in entry.lines)
        widest = [[reduce(or_, side) for side in zip(*map(self._sides, column))] for column in zip(*lines)]

        def padded(cell: str, column: int) -> str:
            left, right = ("".join((most - own).elements()) for most, own in zip(widest[column], self._sides(cell)))
            return cell and self.number(cell, *(("", "") if "e" in cell else (left, right)))

        def written(entry: Entry) -> Entry:
            write = padded if entry.is_decimal else lambda cell, _: self.text(cell)
            return replace(entry, lines=[list(map(write, line, count())) for line in entry.lines])

        return list(map(written, layout.coefficients)), list(map(written, layout.statistics))

    def _sides(self, cell: str) -> list[Counter[str]]:
        """Of the decimal point. A number with an exponent is only centred."""
        sides = re.findall(r"^([-(\[<]*\d*)(.*)", "" if "e" in cell else cell)[0]
        return [Counter(self.blanks(side)) for side in sides]


def rows_of(entries: list[Entry], label: Callable[[str], str]) -> list[list[str]]:
    return [["" if at else label(entry.label), *line] for entry in entries for at, line in enumerate(entry.lines)]


def as_text(layout: Layout, terminal: Terminal) -> str:
    """Only a screen has a width to keep to."""
    _, widths = _text_sections(layout)
    parts = fitting([each + _GAP for each in widths], terminal.width + _GAP if terminal.is_screen else math.inf)
    tables = (_text_table(layout.only([at - 1 for at in part[1:]])) for part in parts)
    return "\n".join(tables) + terminal.render([list(map(Text, layout.notes))])


def _text_sections(layout: Layout) -> tuple[list[list[list[str]]], list[int]]:
    """The rows between each pair of rules, and the width of each column."""
    plain = Typesetter(escape.visible, lambda side: " " * len(side), lambda cell, left, right: left + cell + right)
    sections = [[["", *map(escape.visible, line)] for line in layout.headings]]
    sections += [rows_of(entries, escape.visible) for entries in plain.entries(layout) if entries]
    return sections, [max(map(text_width, column)) for column in zip(*(row for rows in sections for row in rows))]


def _text_table(layout: Layout) -> str:
    sections, widths = _text_sections(layout)

    def placed(cell: str, column: int) -> str:
        room = widths[column] - text_width(cell)
        before = room // 2 if column else 0
        return " " * before + cell + " " * (room - before + _GAP)

    rule = "-" * (sum(widths) + _GAP * (len(widths) - 1)) + "\n"
    return "".join(
        "".join("".join(map(placed, row, count())).rstrip() + "\n" for row in rows) + rule for rows in sections
    )


def as_markdown(layout: Layout) -> str:
    first, *others = (["", *line] for line in layout.headings)
    rows = [first, *others, *rows_of(layout.entries, str)]
    table = markdown_table([list(map(escape.markdown, row)) for row in rows], [":---", *[":---:"] * (len(first) - 1)])
    notes = " ".join(map(escape.markdown, layout.notes))
    return f"{table}\n\n{notes}\n"


def as_html(layout: Layout) -> str:
    """Styles are inline and padding is spaces, since a word processor keeps little else of what is pasted."""

    def blanks(side: str) -> str:
        narrow = {".": _PUNCTUATION_SPACE} | dict.fromkeys("()[]*†", _THIRD_OF_AN_EM)
        return "".join(narrow.get(each, _FIGURE_SPACE) for each in side)

    def number(cell: str, left: str, right: str) -> str:
        return left + re.sub(r"[*†]+", r"<sup>\g<0></sup>", escape.html(cell).replace("-", "−")) + right

    def section(rows: list[list[str]], tag: str, rule_above: str, rule_below: str = "") -> Iterator[str]:
        for at, row in enumerate(rows):
            style = "padding: 1pt 6pt; font-weight: normal; white-space: nowrap"
            style += f"; border-top: {rule_above} solid black" * (at == 0)
            style += f"; border-bottom: {rule_below} solid black" * bool(rule_below and at == len(rows) - 1)
            cells = (
                f'<{tag} style="text-align: {"center" if column else "left"}; {style}">{cell}</{tag}>'
                for column, cell in enumerate(row)
            )
            yield f"<tr>{''.join(cells)}</tr>"

    coefficients, statistics = (
        rows_of(entries, escape.html) for entries in Typesetter(escape.html, blanks, number).entries(layout)
    )
    notes = "<br>".join(map(escape.html, layout.notes))
    lines = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>Regression table</title>',
        f'<table style="{_STYLE}">',
        *section([["", *map(escape.html, line)] for line in layout.headings], "th", "1pt"),
        *section(coefficients, "td", "0.5pt"),
        *section(statistics, "td", "0.5pt", "1pt"),
        f'<tr><td colspan="{len(layout.headings[0]) + 1}" style="padding: 2pt 6pt; font-size: 9pt">{notes}</td></tr>',
        "</table>\n</html>\n",
    ]
    return "\n".join(lines)

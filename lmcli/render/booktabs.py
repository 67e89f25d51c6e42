"""The table of `lmcli table` as one tabular, which needs only the booktabs package.

Widths are counted in digits. A table that is too wide or long is set smaller, and then has its text wrapped. Only one
that would still leave the page of the standard classes is cut into several.
"""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from lmcli.render.grid import fitting
from lmcli.render.journal import Typesetter, rows_of
from lmcli.render.latex import GAP, LINE, SMALL_GAP, SMALL_LINE, with_fallback, wrapped_cell
from lmcli.render.latex_text import escaped, width
from lmcli.report.journal import Entry, Layout


class _Size(NamedTuple):
    command: str
    line: float
    gap: float
    lines: int


_NARROW_GAPS = r"\setlength{\tabcolsep}{3pt}"
_SIZES = (
    _Size("", LINE, GAP, 34),
    _Size(rf"\footnotesize{_NARROW_GAPS}", SMALL_LINE, SMALL_GAP, 42),
    _Size(rf"\scriptsize{_NARROW_GAPS}", 86, SMALL_GAP, 52),
)
_WIDEST_LABEL, _WIDEST_WORD = 22, 14
_WIDTHS = {".": 0.56, "-": 1.56, "*": 0.9, "†": 0.9, "e": 4}


def as_booktabs(layout: Layout) -> str:
    natural, least = _widths(layout)
    choices = [(size, widths) for size in _SIZES for widths in (natural, natural[:1] + least[1:])]
    choices += [(size, least) for size in _SIZES[1:]]
    size, widths = next((each for each in choices if _fits(layout, *each)), choices[-1])
    tabulars = (
        _tabular(page, size, [widths[at] for at in part])
        for part in fitting([each + size.gap for each in widths], size.line + size.gap)
        for page in _pages(layout.only([at - 1 for at in part[1:]]), size, widths[0])
    )
    body = "\n\n\\medskip\n".join(tabulars)
    return "% Needs \\usepackage{booktabs}\n" + with_fallback(
        f"{{{size.command}\n{body}}}\n" if size.command else body + "\n"
    )


def _widths(layout: Layout) -> tuple[list[float], list[float]]:
    """Of each column as it is, and with its text wrapped."""
    measured = Typesetter(str, _blanks, lambda cell, left, right: left + _blanks(cell) + right).entries(layout)
    numbers = [line for entries in measured for entry in entries if entry.is_decimal for line in entry.lines]
    texts = layout.headings + [line for entry in layout.entries if not entry.is_decimal for line in entry.lines]
    natural = [max(width(entry.label) for entry in layout.entries)]
    least = [min(natural[0], _WIDEST_LABEL)]
    for at, cells in enumerate(zip(*texts)):
        digits = max((sum(_WIDTHS.get(each, 1) for each in line[at]) for line in numbers), default=0)
        natural.append(max(digits, *map(width, cells)))
        least.append(max(digits, *(min(width(word), _WIDEST_WORD) for cell in cells for word in cell.split())))
    return natural, least


def _fits(layout: Layout, size: _Size, widths: list[float]) -> bool:
    return sum(widths) + size.gap * (len(widths) - 1) <= size.line and len(list(_pages(layout, size, widths[0]))) == 1


def _pages(layout: Layout, size: _Size, label_width: float) -> Iterator[Layout]:
    """Each under the headings. The statistics stay together, on the last."""

    def height(entry: Entry) -> int:
        ragged = 1.3 * width(entry.label) / label_width
        return len(entry.lines) + (math.ceil(ragged) - 1 if width(entry.label) > label_width else 0)

    page: list[Entry] = []
    room = size.lines - len(layout.headings)
    foot = sum(map(height, layout.statistics)) + len(layout.notes)
    for entry in layout.coefficients:
        if page and sum(map(height, [*page, entry])) + foot * (entry is layout.coefficients[-1]) > room:
            yield Layout(layout.headings, page, [], [])
            page = []
        page.append(entry)
    yield replace(layout, coefficients=page)


def _tabular(layout: Layout, size: _Size, widths: list[float]) -> str:
    def centred(line: list[str]) -> list[str]:
        return [wrapped_cell(cell, limit, r"\centering", size.line) for cell, limit in zip(line, widths[1:])]

    sections = [[["", *centred(line)] for line in layout.headings]]
    for entries in filter(None, Typesetter(str, _blanks, _number).entries(layout)):
        entries = [each if each.is_decimal else replace(each, lines=list(map(centred, each.lines))) for each in entries]
        sections.append(rows_of(entries, lambda label: wrapped_cell(label, widths[0], line=size.line, level="b")))
    # A note takes no room, or it would widen the last column.
    note = rf"\multicolumn{{{len(widths)}}}{{@{{}}l}}{{\rlap{{%s}}}} \\"
    lines = [
        rf"\noindent\begin{{tabular}}{{@{{}}l{'c' * (len(widths) - 1)}}}",
        r"\toprule",
        "\n\\midrule\n".join("\n".join(" & ".join(row) + r" \\" for row in rows) for rows in sections),
        r"\bottomrule\addlinespace[2pt]",
        *(note % escaped(each).replace("{*}", "*") for each in layout.notes),
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def _blanks(side: str) -> str:
    """Brackets hang in the margins of their column, and < is as wide as a minus."""
    return re.sub(r"\d", "0", re.sub(r"[][()]", "", side)).replace("<", "-")


def _number(cell: str, left: str, right: str) -> str:
    before, after = (rf"\phantom{{{_mathematics(side)}}}" if side else "" for side in (left, right))
    return f"${before}{_mathematics(cell)}{after}$"


def _mathematics(text: str) -> str:
    replacements = {
        r"(?<!e)[-<]": r"{\g<0>}",
        r"e(-?\d+)": r"{\\times}10^{\1}",
        r"[*†]+": r"{}^{\g<0>}",
        "†": r"\\dagger",
        r"[(\[]": r"\\llap{\g<0>}",
        r"[)\]]": r"\\rlap{\g<0>}",
    }
    for pattern, replacement in replacements.items():
        text = re.sub(pattern, replacement, text)
    return text

"""A LaTeX fragment that needs no package, and stays on the page of the standard classes.

Widths are counted in digits. A table that is too wide is set smaller, then has its text wrapped, and at last is cut
between columns. One that is too long is cut between rows.
"""

import math
import re
from collections.abc import Iterator

from lmcli.render.grid import GridColumn, fitting
from lmcli.render.latex_text import FALLBACK, FALLBACK_NAME, escaped, width
from lmcli.render.markup import pieces
from lmcli.report.model import Paragraph, Text

LINE, SMALL_LINE = 65, 77
# Between columns: as LaTeX has it, and as a small table does.
GAP, SMALL_GAP = 2.4, 1.5
_NARROWEST_TEXT, _WIDEST_WORD = 16, 24
_LINES_IN_A_TABLE = 30
# Ragged lines are not full.
_FILLED = 0.75


def as_latex(paragraphs: list[Paragraph]) -> str:
    return with_fallback("\n\n".join(pieces(paragraphs, _paragraph, _table)) + "\n")


def with_fallback(body: str) -> str:
    return f"{FALLBACK}\n{body}" if FALLBACK_NAME in body else body


def _paragraph(item: Text) -> str:
    font = {"title": r"\bfseries ", "group": r"\bfseries ", "command": r"\ttfamily "}.get(item.style, "")
    words = escaped(item.text, longest_word=40).replace("   ", r"\quad ")
    return rf"{{\raggedright {font}{words}\par}}"


def _table(columns: list[GridColumn]) -> str:
    if sum(_natural_width(column) + GAP for column in columns) <= LINE:
        return "\n\n".join(_tabulars(columns, list(map(_natural_width, columns))))
    least = [_least_width(column) + SMALL_GAP for column in columns]
    parts = ([columns[at] for at in part] for part in fitting(least, SMALL_LINE))
    tabulars = "\n\n".join(each for part in parts for each in _tabulars(part, _shared_widths(part)))
    return f"{{\\footnotesize\\setlength{{\\tabcolsep}}{{3pt}}\n{tabulars}\\par}}"


def _natural_width(column: GridColumn) -> float:
    return max(width(column.heading), *map(_number_width if column.is_numeric else width, column.cells))


def _least_width(column: GridColumn) -> float:
    """Text and headings wrap. Numbers do not."""
    if not column.is_numeric:
        return min(_natural_width(column), _NARROWEST_TEXT)
    return max(
        *map(_number_width, column.cells), *(min(width(word), _WIDEST_WORD) for word in column.heading.split()), 0
    )


def _shared_widths(columns: list[GridColumn]) -> list[float]:
    """The room that is left goes first to the columns that need least of it."""
    widths = list(map(_least_width, columns))
    needs = [_natural_width(column) - least for column, least in zip(columns, widths)]
    room = max(SMALL_LINE - sum(widths) - SMALL_GAP * len(columns), 0)
    for served, at in enumerate(sorted(range(len(columns)), key=needs.__getitem__)):
        share = min(needs[at], room / (len(columns) - served))
        widths[at], room = widths[at] + share, room - share
    return widths


def _tabulars(columns: list[GridColumn], widths: list[float]) -> Iterator[str]:
    """Each under the headings, and short enough for a page."""
    # None for a column that need not wrap.
    limits = [None if _natural_width(column) < its + 0.01 else its for column, its in zip(columns, widths)]
    begin = (
        rf"\smallskip\noindent\begin{{tabular}}{{{''.join('r' if column.is_numeric else 'l' for column in columns)}}}"
    )
    ragged = [r"\raggedleft" if column.is_numeric else r"\raggedright" for column in columns]
    header = " & ".join(map(wrapped_cell, (column.heading for column in columns), limits, ragged)) + r" \\"
    parts: list[list[str]] = [[]]
    lines = 0
    for row in zip(*(column.cells for column in columns)):
        height = max([1, *(math.ceil(width(cell) / limit / _FILLED) for cell, limit in zip(row, limits) if limit)])
        if parts[-1] and lines + height > _LINES_IN_A_TABLE:
            parts.append([])
            lines = 0
        cells = (
            _number(cell) if each.is_numeric else wrapped_cell(cell, its)
            for cell, each, its in zip(row, columns, limits)
        )
        parts[-1].append(" & ".join(cells) + r" \\")
        lines += height
    for body in parts:
        yield "\n".join(
            [begin, r"\hline", header, r"\hline\noalign{\smallskip}", *body, r"\hline", r"\end{tabular}\medskip"]
        )


def wrapped_cell(
    text: str, limit: float | None, ragged: str = r"\raggedright", line: float = SMALL_LINE, level: str = "t"
) -> str:
    """Its top line, or its bottom one, is level with the rest of the row."""
    if limit is None or width(text) <= limit:
        return escaped(text, math.inf)
    return rf"\parbox[{level}]{{{limit / line:.3f}\linewidth}}{{{ragged} {escaped(text, limit)}\strut}}"


def _number(cell: str) -> str:
    if not re.search(r"\d", cell):
        return escaped(cell)
    return "$" + re.sub(r"e(-?\d+)", r"\\times 10^{\1}", cell).replace("%", r"\%").replace(",", "{,}") + "$"


def _number_width(cell: str) -> float:
    """A minus is wider than a hyphen, and an exponent brings its × 10."""
    return width(cell) + 0.8 * cell.count("-") + 2.5 * ("e" in cell)

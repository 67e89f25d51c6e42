"""Plain text, for a terminal or a pipe."""

import re
import textwrap
from itertools import zip_longest
from typing import Any

import click

from lmcli.frozen import Frozen
from lmcli.render.escape import visible
from lmcli.render.grid import GridColumn, grid_of
from lmcli.report.model import Paragraph, Scatterplot, Text, View

_GAP = "  "
_NARROWEST_TEXT = 24
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True},
    "group": {"bold": True, "underline": True},
    "pass": {"fg": "green"},
    "warn": {"fg": "magenta"},
    "fail": {"fg": "red", "bold": True},
}


class Terminal(Frozen):
    width: int = 80
    colour: bool = False
    is_screen: bool = False

    def render(self, paragraphs: list[Paragraph]) -> str:
        blocks = ("".join(line.rstrip() + "\n" for line in self._lines(paragraph)) for paragraph in paragraphs)
        return "\n".join(filter(None, blocks))

    def _lines(self, paragraph: Paragraph) -> list[str]:
        lines = []
        for item in paragraph:
            if isinstance(item, View):
                lines += self._table(item)
            elif isinstance(item, Text):
                text = visible(item.text)
                wrapped = [_GAP + text] if item.style == "command" else _wrapped(text, self.width)
                lines += [self._styled(line, item.style) for line in wrapped]
        plots = [item for item in paragraph if isinstance(item, Scatterplot)]
        return lines + (self._plots(plots) if plots and self.is_screen else [])

    def _table(self, view: View) -> list[str]:
        columns = grid_of(view)
        cells = [[visible(column.heading), *_aligned(column)] for column in columns]
        widths = [max(map(text_width, its)) for its in cells]
        # Only text gives way to a narrow screen: the widest column of it wraps.
        texts = [at for at, column in enumerate(columns) if not column.is_numeric]
        wrapping = max(texts, key=widths.__getitem__, default=None)
        excess = sum(widths) + len(_GAP) * (len(widths) - 1) - self.width
        gap = " " if not wrapping and 0 < excess < len(widths) else _GAP
        if wrapping is not None and excess > 0 and gap == _GAP and (wrapping or self.is_screen):
            widths[wrapping] = max(widths[wrapping] - excess, min(_NARROWEST_TEXT if wrapping else 8, widths[wrapping]))

        lines = []
        for number, row in enumerate(zip(*cells)):
            parts = [[cell] if text_width(cell) <= width else _wrapped(cell, width) for cell, width in zip(row, widths)]
            if text_width(parts[0][0]) > widths[0] or len(parts[0]) > 1:
                lines.append(row[0])
                parts[0] = [""]
            for pieces in zip_longest(*parts, fillvalue=""):
                padded = (self._padded(*each) for each in zip(pieces, widths, columns))
                lines.append(self._styled(gap.join(padded).rstrip(), "" if number else "title"))
        return lines

    def _padded(self, cell: str, width: int, column: GridColumn) -> str:
        padding = " " * (width - text_width(cell))
        cell = self._styled(cell, cell) if column.heading == "Verdict" else cell
        return padding + cell if column.is_numeric else cell + padding

    def _styled(self, text: str, style: str) -> str:
        return click.style(text, **_STYLES[style]) if self.colour and style in _STYLES else text

    def _plots(self, plots: list[Scatterplot]) -> list[str]:
        from uniplot import plot_to_string

        width = min(self.width, 120) // len(plots)
        drawn = [
            [
                plot.title,
                *plot_to_string(
                    plot.y, plot.x, width=width - 10, height=7, character_set="braille", color=False, x_gridlines=[]
                ).splitlines(),
            ]
            for plot in plots
        ]
        return ["".join(part[:width].ljust(width) for part in row) for row in zip_longest(*drawn, fillvalue="")]


def _aligned(column: GridColumn) -> list[str]:
    """Numbers are padded so that their decimal points line up."""
    if not column.is_numeric:
        return list(map(visible, column.cells))
    tails = [len(re.sub(r"^[-+<(]*[\d,]*", "", cell)) for cell in column.cells]
    longest = max(tails)
    return [cell + " " * (longest - tail) for cell, tail in zip(column.cells, tails)]


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) or [""]


def text_width(text: str) -> int:
    if text.isascii() or max(text) < "\u0300":
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)

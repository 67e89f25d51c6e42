"""Finding which of a file's first lines is the header, and what separates its names."""

import csv
import re
from collections.abc import Callable, Collection, Iterable
from itertools import islice
from typing import Any

from lmcli import limits
from lmcli.data.cells.looks import is_number_text
from lmcli.data.names import folded
from lmcli.data.omitted import END
from lmcli.data.source import ALIGNED, Source
from lmcli.data.streams.input import Input
from lmcli.data.text import aligned
from lmcli.data.text.tables import has_table_above, title_start
from lmcli.errors import DataError

_LINES_COMPARED = 12


def find_header(
    lines: list[str], skip: int, source: Source, hints: Collection[str], file: Input, place: Callable[[int], str]
) -> tuple[int, str]:
    """Its position among the lines, which follow `skip` others, and the delimiter."""
    csv.field_size_limit(2 * limits.RECORD_BYTES)
    top, usual = 0, "\t;|" + ("" if source.spelling.decimal == "," and not source.header else ",")
    delimiters = [source.delimiter] if source.delimiter else [*usual, " ", ALIGNED]
    if declared := re.fullmatch(r'"?sep=([ -~\t])"?\W*', "".join(lines[:1])):
        top, delimiters = 1, [source.delimiter or declared[1]]
    filler = ' \t\r\n"' + "".join(mark for mark in delimiters if mark != ALIGNED)
    filled = [index for index in range(top, len(lines)) if lines[index].strip(filler)]
    if not filled:
        after = " but for the lines left out" if skip or file.omitted.ranges else ""
        raise DataError(f"{file.name} is empty{after}", "It needs a header line and rows of data")

    wanted = {folded(hint) for hint in hints}
    top, delimiter = _likeliest(lines, filled, delimiters, source, wanted)
    above, mark = (list(map(aligned.squeezed_line, lines)), " ") if delimiter == ALIGNED else (lines, delimiter)
    if source.header and has_table_above(above, top, mark, wanted):
        first = skip + 1 + title_start(above, top, mark)
        raise DataError(
            f"{place(skip + top + 1)} is a header below rows of data, so a second table starts there",
            f"Read the second alone with --skip {skip + top} or the first with {file.omitted.option(first, END)}",
        )
    return top, delimiter


def split_lines(lines: Iterable[str], delimiter: str) -> Any:
    """A csv reader."""
    if delimiter == ALIGNED:
        # A header may follow a comment sign, or a caption such as `Data:`.
        squeezed = enumerate(map(aligned.squeezed_line, lines))
        return csv.reader((line if at else re.sub(r"^(#|\w+:) ", "", line) for at, line in squeezed), delimiter=" ")
    return csv.reader(lines, delimiter=delimiter)


def rows_in(lines: Iterable[str], delimiter: str) -> list[list[str]]:
    return [row for row in split_lines(lines, delimiter) if "".join(row).strip()]


def _likeliest(
    lines: list[str], filled: list[int], delimiters: list[str], source: Source, hints: set[str]
) -> tuple[int, str]:
    """The line and delimiter that show most of the names asked for; failing that, the plainest reading."""
    # With no header to find, `#1,2.5` must not be taken for a comment and lost.
    comment = "#" if source.header else ("# ", "#\n", "#\r", "##")
    usual = next((index for index in filled if not lines[index].startswith(comment)), filled[0])
    some_hints = sorted(sorted(hints), key=len)[:8] if source.header else []
    tops = [usual, *(at for at in filled if at != usual and any(map(lines[at].casefold().__contains__, some_hints)))]

    def start(top: int) -> list[str]:
        return list(islice(filter(str.strip, lines[top:]), _LINES_COMPARED))

    def names_found(top: int, delimiter: str) -> int:
        names = next(split_lines(islice(lines, top, None), delimiter)) or [""]
        names[0] = names[0].removeprefix("# ")
        return len(hints.intersection(map(folded, names)))

    def is_title(top: int, delimiter: str) -> bool:
        """Words between spaces are no header, unless rows like them follow."""
        if delimiter == " " != source.delimiter:
            return top != usual or _evenness(start(top), delimiter) < 1
        is_padded = top == usual and "  " in lines[top].strip()
        return delimiter == ALIGNED != source.delimiter and not is_padded and _evenness(start(top), delimiter) <= 1 / 2

    def plainness(choice: tuple[int, str]) -> tuple[bool, float, int]:
        top, delimiter = choice
        return not lines[top].startswith("#"), _evenness(start(top), delimiter), _precedence(start(top), delimiter)

    signs = {mark: " \t" if mark == ALIGNED else mark for mark in delimiters}
    choices = [(top, mark) for top in tops for mark in delimiters if any(sign in lines[top] for sign in signs[mark])]
    # A file of one column shows no delimiter.
    spellings = filter(None, [source.spelling, source.trained])
    lone = ";" if any("," in (each.decimal, each.thousands) for each in spellings) else ","
    choices += [(top, source.delimiter or lone) for top in tops]
    found = {choice: names_found(*choice) for choice in choices}
    most = next(found[choice] for choice in sorted(found, key=found.__getitem__, reverse=True) if not is_title(*choice))
    best = [choice for choice in found if found[choice] == most and not is_title(*choice)]
    return max(best, key=plainness) if len(best) > 1 else best[0]


def _evenness(lines: list[str], delimiter: str) -> float:
    """The share of lines that have as many cells as the first, or one more for a row's name or a closing separator."""
    header, *rows = map(len, rows_in(lines, delimiter) or [[""]])
    extra = (0,) if delimiter == ALIGNED and not aligned.has_row_names(lines[0], lines[1:4]) else (0, 1)
    return (header > 1) * (1 + sum(row - header in extra for row in rows)) / (1 + len(rows))


def _precedence(lines: list[str], delimiter: str) -> int:
    """Among readings that are as even. Empty cells that move from row to row are only padding."""
    if delimiter == ALIGNED:
        # Of a title and a header with as many words, the header is the one above numbers.
        return 1 + any(map(is_number_text, "".join(lines[1:2]).split()))
    rows = rows_in(lines, delimiter)
    gaps = {tuple(at for at, cell in enumerate(row) if not cell) for row in rows}
    is_padded = any(gaps) if delimiter == " " else delimiter == "\t" and len(gaps) > 1 and not all(rows[0][1:])
    return 0 if is_padded else 3

"""Finding the header, the delimiter and the width of rows from the start of a text file."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from lmcli import limits
from lmcli.data.cells import not_utf8
from lmcli.data.names import Header, folded
from lmcli.data.omitted import END
from lmcli.data.records import overlong
from lmcli.data.source import Source
from lmcli.data.streams import Input
from lmcli.data.tables import has_table_above, title_start
from lmcli.errors import DataError

_SAMPLE_LINES = 100
_SAMPLE_BYTES = 2**17
_FOREIGN = {
    b"PK\x03\x04": "a workbook or zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\xfd7zXZ": "an xz archive",
    b"%PDF-": "a PDF document",
    b"SQLite format": "a database",
}


@dataclass(frozen=True)
class Layout:
    header: Header
    delimiter: str
    # Fields in a row: more than the names where a separator ends each row.
    width: int
    start: int
    first_line: int
    sample: list[list[str]]
    row_bytes: float
    # The width, if quotes may be mere text. A writer that quotes the header quotes properly.
    plain_width: int


def find_layout(file: Input, source: Source, hints: Collection[str]) -> Layout:
    """`hints` are names that the header probably holds."""
    csv.field_size_limit(2 * limits.RECORD_BYTES)
    skip = file.omitted.skipped(source.skip)
    skipped, raw_lines = _first_lines(file, skip)
    lines = [line.decode(errors="surrogateescape") for line in raw_lines]
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    top = 0
    delimiters = source.delimiter or "\t;|" + ("" if source.spelling.decimal == "," and not source.header else ",")
    if declared := re.fullmatch(r'"?sep=([ -~\t])"?\W*', "".join(lines[top : top + 1])):
        top, delimiters = top + 1, source.delimiter or declared[1]
    filled = [index for index in range(top, len(lines)) if lines[index].strip(' \t\r\n"' + delimiters)]
    if not filled:
        after = " but for the lines left out" if skip or file.omitted.ranges else ""
        raise DataError(f"{file.name} is empty{after}", "It needs a header line and rows of data")

    wanted = {folded(hint) for hint in hints}
    top, delimiter = _find_header(lines, filled, delimiters, source, wanted)
    if source.header and has_table_above(lines, top, delimiter, wanted):
        first = skip + 1 + title_start(lines, top, delimiter)
        raise DataError(
            f"{file.name}, line {skip + top + 1} is a header below rows of data, so a second table starts there",
            f"Read the first alone with {file.omitted.option(first, END)} or the second with --skip {skip + top}",
        )
    reader = csv.reader(lines[top:], delimiter=delimiter)
    names = next(reader)
    body = top + (reader.line_num if source.header else 0)
    sample = _rows(lines[body:], delimiter)
    if source.header:
        names[0] = re.sub(r"^# (?=\S)", "", names[0])
    else:
        names = [f"V{number + 1}" for number in range(len(names)) if not _ends_every_row(number, len(names), sample)]
    if source.header and _has_row_names(names, sample, lines[body:], delimiter):
        names.insert(0, "")
    width = _row_width(names, sample)
    return Layout(
        Header(names[:width], file.name, skip + top + 1),
        delimiter,
        width,
        start=skipped + sum(map(len, raw_lines[:body])),
        first_line=skip + body + 1,
        sample=[row for row in sample if len(row) == width],
        row_bytes=sum(map(len, raw_lines[body:])) / max(len(sample), 1) or 1,
        plain_width=width if delimiter == "\t" and width > 1 and not lines[top].startswith('"') else 0,
    )


def _first_lines(file: Input, skip: int) -> tuple[int, list[bytes]]:
    """The bytes in the lines to skip, and some of the lines that follow."""
    skipped, left = 0, skip
    with file.text() as (stream, _):
        more = head = stream.read(_SAMPLE_BYTES)
        _check_is_text(file.name, head)
        while True:
            lines = head.splitlines(keepends=True)
            # Until the end, the last line may be cut short.
            whole = lines[:-1] if more else lines
            passed, whole = whole[:left], whole[left:]
            size = sum(map(len, passed))
            skipped, left, head = skipped + size, left - len(passed), head[size:]
            filled = list(islice((at for at, line in enumerate(whole) if not line.isspace()), _SAMPLE_LINES))
            if len(filled) == _SAMPLE_LINES:
                return skipped, whole[: filled[-1] + 1]
            if not more or (len(whole) >= 3 and len(head) >= _SAMPLE_BYTES):
                return skipped, whole
            if len(lines[-1]) > limits.RECORD_BYTES:
                raise overlong(file.name, skip - left + len(whole) + 1)
            more = stream.read(max(len(head), _SAMPLE_BYTES))
            head += more


def _check_is_text(name: str, head: bytes) -> None:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or re.match(rb"\0?(?:[^\0]\0){3}", head):
        raise not_utf8(f"{name}, line 1")
    foreign = next((kind for magic, kind in _FOREIGN.items() if head.startswith(magic)), None)
    if foreign or re.match(rb"[^\r\n]*[\0-\x08]", head):
        raise DataError(f"{name} is {foreign or 'a binary file'}, not delimited text", "Save it as CSV or Parquet")


def _find_header(
    lines: list[str], filled: list[int], delimiters: str, source: Source, hints: set[str]
) -> tuple[int, str]:
    """The line and delimiter that show most of the names asked for; failing that, the plainest reading."""
    # With no header to find, `#1,2.5` must not be taken for a comment and lost.
    comment = "#" if source.header else ("# ", "#\n", "#\r", "##")
    usual = next((index for index in filled if not lines[index].startswith(comment)), filled[0])
    some_hints = sorted(sorted(hints), key=len)[:8] if source.header else []
    tops = [usual, *(at for at in filled if at != usual and any(map(lines[at].casefold().__contains__, some_hints)))]
    if len(delimiters) > 1:
        delimiters += " "

    def names_found(top: int, delimiter: str) -> int:
        names = next(csv.reader(islice(lines, top, None), delimiter=delimiter))
        names[0] = names[0].removeprefix("# ")
        # Words of a title are no header.
        if delimiter == " " != source.delimiter and (top != usual or evenness(top, delimiter) < 1):
            return -1
        return len(hints.intersection(map(folded, names)))

    def evenness(top: int, delimiter: str) -> float:
        header, *rows = map(len, _rows(lines[top : top + 12], delimiter) or [[""]])
        return (header > 1) * (1 + sum(row - header in (0, 1) for row in rows)) / (1 + len(rows))

    choices = [(top, mark) for top in tops for mark in delimiters if mark in lines[top]]
    # A file of one column shows no delimiter.
    spellings = filter(None, [source.spelling, source.trained])
    lone = ";" if any("," in (each.decimal, each.thousands) for each in spellings) else ","
    choices += [(top, source.delimiter or lone) for top in tops]
    found = {choice: names_found(*choice) for choice in choices}
    most = max(found.values())
    return max(
        (choice for choice in found if found[choice] == most),
        key=lambda choice: (not lines[choice[0]].startswith("#"), evenness(*choice)),
    )


def _rows(lines: list[str], delimiter: str) -> list[list[str]]:
    return [row for row in csv.reader(lines, delimiter=delimiter) if "".join(row).strip()]


def _without_empty_end(fields: list[str]) -> list[str]:
    return fields[: max((at + 1 for at, field in enumerate(fields) if field.strip()), default=1)]


def _ends_every_row(position: int, width: int, sample: list[list[str]]) -> bool:
    """Whether a field is only what a closing separator leaves."""
    return 0 < position == width - 1 and not any("".join(row[position:]).strip() for row in sample)


def _row_width(names: list[str], sample: list[list[str]]) -> int:
    named = len(_without_empty_end(names))
    widths = Counter(len(row) for row in sample if len(row) >= named and not "".join(row[len(names) :]).strip())
    return widths.most_common(1)[0][0] if widths else len(names)


def _has_row_names(names: list[str], sample: list[list[str]], lines: list[str], delimiter: str) -> bool:
    """R's write.table puts a quoted name before each row and nothing above it."""
    first = next(filter(str.strip, lines), "")
    return (
        bool(sample)
        and all(len(row) == len(names) + 1 for row in sample)
        and any(row[-1].strip() for row in sample)
        and len({row[0] for row in sample}) == len(sample)
        and first.startswith('"')
        and first.count(f'{delimiter}"') < len(names)
    )

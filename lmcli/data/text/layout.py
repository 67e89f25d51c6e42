"""What the start of a text file shows: its names, its delimiter and the width of its rows."""

import codecs
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice

from lmcli import limits
from lmcli.data.cells.looks import not_utf8
from lmcli.data.names import Header
from lmcli.data.source import ALIGNED, Source
from lmcli.data.streams.input import Input
from lmcli.data.text import aligned
from lmcli.data.text.header_line import find_header, rows_in, split_lines
from lmcli.data.text.records import overlong
from lmcli.errors import DataError
from lmcli.frozen import Frozen

_SAMPLE_LINES = 100
_FIRST_BYTES = 2**15
_SAMPLE_BYTES = 2**17
_FOREIGN = {b"%PDF-": "a PDF document", b"SQLite format": "a database"}


class Layout(Frozen):
    header: Header
    delimiter: str
    is_aligned: bool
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
    skip = file.omitted.skipped(source.skip)
    skipped, raw_lines = _first_lines(file, skip)
    lines = [line.decode(errors="surrogateescape") for line in raw_lines]
    lines[:1] = [line.removeprefix("\ufeff") for line in lines[:1]]
    top, delimiter = find_header(lines, skip, source, hints, file, lambda line: f"{file.name}, line {line}")
    reader = split_lines(lines[top:], delimiter)
    names = next(reader)
    body = top + (reader.line_num if source.header else 0)
    sample = rows_in(lines[body:], delimiter)
    if source.header:
        names[0] = re.sub(r"^# (?=\S)", "", names[0])
    else:
        names = [f"V{number + 1}" for number in range(len(names)) if not _ends_every_row(number, len(names), sample)]
    if source.header and _has_row_names(names, sample, lines[top], lines[body:], delimiter):
        names.insert(0, "")
    width = _row_width(names, sample)
    return Layout(
        Header(names[:width], file.name, f"line {skip + top + 1}"),
        " " if delimiter == ALIGNED else delimiter,
        delimiter == ALIGNED,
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
        more = head = stream.read(_FIRST_BYTES)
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
            more = stream.read(max(len(head), _SAMPLE_BYTES - len(head)))
            head += more


def _check_is_text(name: str, head: bytes) -> None:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or re.match(rb"\0?(?:[^\0]\0){3}", head):
        raise not_utf8(f"{name}, line 1")
    foreign = next((kind for magic, kind in _FOREIGN.items() if head.startswith(magic)), None)
    if foreign or re.match(rb"[^\r\n]*[\0-\x08]", head):
        raise DataError(f"{name} is {foreign or 'a binary file'}, not delimited text", "Save it as CSV or Parquet")


def _without_empty_end(fields: list[str]) -> list[str]:
    return fields[: max((at + 1 for at, field in enumerate(fields) if field.strip()), default=1)]


def _ends_every_row(position: int, width: int, sample: list[list[str]]) -> bool:
    """Whether a field is only what a closing separator leaves."""
    return 0 < position == width - 1 and not any("".join(row[position:]).strip() for row in sample)


def _row_width(names: list[str], sample: list[list[str]]) -> int:
    named = len(_without_empty_end(names))
    widths = Counter(len(row) for row in sample if len(row) >= named and not "".join(row[len(names) :]).strip())
    return widths.most_common(1)[0][0] if widths else len(names)


def _has_row_names(names: list[str], sample: list[list[str]], header: str, lines: list[str], delimiter: str) -> bool:
    """R's write.table puts a quoted name before each row and nothing above it."""
    if delimiter == ALIGNED:
        return bool(sample) and len(sample[0]) == len(names) + 1 and aligned.has_row_names(header, lines[:3])
    first = next(filter(str.strip, lines), "")
    return (
        bool(sample)
        and all(len(row) == len(names) + 1 for row in sample)
        and any(row[-1].strip() for row in sample)
        and len({row[0] for row in sample}) == len(sample)
        and first.startswith('"')
        and first.count(f'{delimiter}"') < len(names)
    )
